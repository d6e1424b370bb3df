export type Output = NodeJS.WritableStream & { isTTY?: boolean; columns?: number };

/** All that a command knows of the process that runs it. */
export interface Terminal {
  env: Readonly<Record<string, string | undefined>>;
  cwd: string;
  /** Read only to ask a person, and only if it is a terminal. */
  stdin?: (NodeJS.ReadableStream & { isTTY?: boolean }) | undefined;
  stdout: Output;
  stderr: Output;
}
