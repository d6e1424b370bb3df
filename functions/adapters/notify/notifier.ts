export interface NoticeLine {
  /** Plain text on one line. It may come from a repository or the model. */
  text: string;
  url?: string | undefined;
}

export interface Notice {
  /** The same each time that the same thing is said. */
  id: string;
  project: string;
  headline: string;
  lines: NoticeLine[];
  /** A run broke, or its gate failed. */
  isTrouble: boolean;
}

export interface Notifier {
  /** Whether only invited people can read it. False when that cannot be learnt. */
  isClosed(): Promise<boolean>;
  send(notice: Notice): Promise<void>;
}

export function plainText({ headline, lines }: Notice): string {
  return [headline, ...lines.map(({ text, url }) => `- ${text}${url ? ` ${url}` : ""}`)].join("\n");
}
