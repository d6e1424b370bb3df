import { posix } from "node:path";
import type { Repo } from "../../../adapters/repo/repo.ts";
import { InputError } from "../../../base/errors.ts";
import { shortHash } from "../../../base/hash.ts";
import { REDACTED } from "../../../base/redact.ts";
import { escapePattern } from "../../../base/text.ts";
import { loosen, squeeze } from "../../../issues/findings/quotable.ts";
import { isInOps } from "../../../issues/findings/verified.ts";
import type { RememberedCitation } from "../../../issues/marker.ts";
import { locateRef, type Sources } from "../sources.ts";
import { findPresent, findUnlisted, searchBothWays } from "./citations.ts";

/** Each may read the whole repository. Once they are spent, what needs one stays unknown. */
const MAX_SEARCHES = 30;
const MIN_DISTINCTIVE_LENGTH = 16;
const CLUE_CHARACTERS = 12;
const MAX_CANDIDATES = 20;

export type Change =
  | { how: "edited" | "removed" }
  /** A path that was missing now exists, or a search that found nothing now matches. */
  | { how: "exists" | "matches"; at: string };

/** Whether a citation that was true when it was filed is true today. Any doubt is `unknown`. */
export type Recheck = (old: RememberedCitation) => Promise<Change | "holds" | "unknown">;

function standsIn(text: string, { passage = "", length, whole }: RememberedCitation): boolean {
  if (length === undefined && squeeze(text).includes(passage)) return true;
  // A passage may have been cut in the middle of a run of dashes.
  const [loose, start] = [loosen(text), loosen(passage).replace(/-$/, "")];
  if (!whole || start === "") return loose.includes(start);
  for (let at = loose.indexOf(start); at >= 0; at = loose.indexOf(start, at + 1)) {
    if (shortHash(loose.slice(at, at + whole.length)) === whole.hash) return true;
  }
  return false;
}

/** A search sees one line at a time, so it looks for the passage's start, middle or end, spaced in any way. */
function cluesOf(passage: string): string {
  const characters = [...passage];
  const last = Math.max(0, characters.length - CLUE_CHARACTERS);
  return [0, Math.floor(last / 2), last]
    .map((from) =>
      characters
        .slice(from, from + CLUE_CHARACTERS)
        .map(escapePattern)
        .join("\\s*"),
    )
    .join("|");
}

/** A file that has moved to where it cannot be read may still hold the passage. */
async function hasUnreadNamesake(repo: Repo, path: string): Promise<boolean> {
  const readable = new Set(repo.files.map((file) => file.path));
  const name = posix.basename(path);
  return (await repo.paths()).some((other) => posix.basename(other) === name && !readable.has(other));
}

export function rechecker(sources: Sources): Recheck {
  let searches = MAX_SEARCHES;
  const holdsIn = (text: string, old: RememberedCitation): boolean =>
    standsIn(text, old) || standsIn(sources.redactor.redact(text), old);

  async function hasMoved(repo: Repo, old: RememberedCitation, passage: string): Promise<boolean> {
    const { matches } = await repo.search({ pattern: cluesOf(passage), limit: 10 * MAX_CANDIDATES });
    for (const path of [...new Set(matches.map((match) => match.path))].slice(0, MAX_CANDIDATES)) {
      const file = await repo.read(path);
      if (file.status === "text" && holdsIn(file.text, old)) return true;
    }
    return false;
  }

  async function recheckFile(old: RememberedCitation, repo: Repo, path: string): ReturnType<Recheck> {
    const { passage } = old;
    if (!passage) return "unknown";
    const file = await repo.read(path);
    if (file.status === "text" && holdsIn(file.text, old)) return "holds";
    if (file.status === "withheld" || passage.includes(REDACTED)) return "unknown";
    if (file.status === "missing" && (await hasUnreadNamesake(repo, path))) return "unknown";
    // A short quote is found elsewhere by chance, unless its whole file has gone and may have been renamed.
    if (passage.length >= MIN_DISTINCTIVE_LENGTH || file.status === "missing") {
      if (searches-- <= 0) return "unknown";
      if (await hasMoved(repo, old, passage)) return "holds";
    }
    return { how: file.status === "missing" ? "removed" : "edited" };
  }

  async function recheck(old: RememberedCitation): ReturnType<Recheck> {
    if (isInOps(old) && !sources.ops) return "unknown";
    const { repo, path, prefix } = locateRef(sources, old.ref);
    if (old.source === "file") return recheckFile(old, repo, path);
    if (old.source === "absent") {
      const present = await findPresent(repo, path);
      if (present) return { how: "exists", at: prefix + present };
      return findUnlisted(repo, path).length > 0 ? "unknown" : "holds";
    }
    if (old.source !== "search" || !old.pattern || searches-- <= 0) return "unknown";
    const { matches, unsearched } = await searchBothWays(repo, old.pattern, path);
    const [match] = matches;
    if (match) return { how: "matches", at: `${prefix}${match.path}:${match.line}` };
    return unsearched.length > 0 ? "unknown" : "holds";
  }

  // A marker can be edited by hand, so its path or pattern may be invalid.
  return (old) =>
    recheck(old).catch((error: unknown) => {
      if (error instanceof InputError) return "unknown";
      throw error;
    });
}
