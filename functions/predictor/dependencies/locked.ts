import { escapePattern } from "../leads/read.ts";

/** A release from a registry. Workspace, path and git packages are left out: a namesake's advisories are not theirs. */
export interface Locked {
  name: string;
  /** Empty when the file asks for the package and names no exact release. */
  version: string;
  /** Whether only development needs it. Undefined where the format does not say. */
  dev?: boolean | undefined;
  /** Text on the line where the lock file introduces it. */
  anchor: string;
}

/** Throws when the text is not of its format. */
export type LockReader = (text: string, path: string) => Iterable<Locked>;

/** Everything that `roots` need, directly or not, and the roots themselves. */
export function reachable(roots: string[], needs: (id: string) => string[]): Set<string> {
  const found = new Set(roots);
  for (const id of found) for (const needed of needs(id)) found.add(needed);
  return found;
}

const MAX_QUOTE_LINES = 3;
const MAX_QUOTE_LENGTH = 300;

/** The exact passage that shows a package: its line, and on to its version when that follows closely. */
export function passageOf(text: string, { anchor, version }: Locked): { line: number; quote: string } | undefined {
  const lines = text.split("\n");
  const shown = new RegExp(`${escapePattern(version)}(?![\\d.])`);
  let best: { line: number; quote: string; rank: number } | undefined;
  for (const [index, line] of lines.entries()) {
    if (!line.includes(anchor) || /^\s*(?:#|\/\/)/.test(line)) continue;
    const near = lines.slice(index, index + MAX_QUOTE_LINES);
    const last = near.findIndex((each) => shown.test(each));
    const opensLine = /^\s*['"]?$/.test(line.slice(0, line.indexOf(anchor)));
    const rank = (last >= 0 ? 2 : 0) + (opensLine ? 1 : 0);
    if (best && rank <= best.rank) continue;
    const quote = near.slice(0, Math.max(last, 0) + 1).join("\n");
    best = { line: index + 1, quote: quote.trim(), rank };
  }
  return best && { line: best.line, quote: best.quote.length > MAX_QUOTE_LENGTH ? anchor : best.quote };
}
