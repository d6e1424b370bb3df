import type { Comment, Issue } from "../forge/forge.ts";
import { hasPredictionLabel } from "./labels.ts";
import { type Marker, readMarker } from "./marker.ts";
import type { Mirror } from "./mirror.ts";

export interface Remark extends Comment {
  trusted: boolean;
  /** Only on a trusted comment. */
  marker: Marker | undefined;
}

/** An issue, with what Goblin may believe about it. */
export interface Entry {
  issue: Issue;
  trusted: boolean;
  /** Only on a trusted issue. */
  marker: Marker | undefined;
  comments: Remark[];
}

export interface Entries {
  /** Every issue, by number, oldest first. */
  entries: ReadonlyMap<number, Entry>;
  trusts(login: string): boolean;
}

/** Reads a mirror with the rules of trust: writers, the bot and `alsoTrusted` are believed, and nobody else. */
export function readEntries(mirror: Mirror, alsoTrusted: readonly string[]): Entries {
  const unlisted = mirror.unlisted?.flatMap(({ login, mayWrite }) => (mayWrite ? login : [])) ?? [];
  const logins = new Set(
    [...mirror.writers, ...unlisted, ...mirror.bots, ...alsoTrusted].map((login) => login.toLowerCase()),
  );
  const trusts = (login: string): boolean => logins.has(login.toLowerCase());

  const entries = new Map<number, Entry>();
  for (const issue of mirror.issues) {
    // Only writers can label.
    const trusted = trusts(issue.author) || hasPredictionLabel(issue);
    entries.set(issue.number, { issue, trusted, marker: trusted ? readMarker(issue.body) : undefined, comments: [] });
  }
  for (const comment of mirror.comments) {
    const entry = entries.get(comment.issue);
    if (!entry) continue;
    const marker = readMarker(comment.body);
    // A bot account that has since been replaced still speaks for the issues that it filed.
    const trusted = trusts(comment.author) || Boolean(marker && entry.marker && comment.author === entry.issue.author);
    entry.comments.push({ ...comment, trusted, marker: trusted ? marker : undefined });
  }
  return { entries, trusts };
}
