import type { DocLine } from "./living-docs.ts";

const MAX_LIST_LINES = 30;
const ITEM = /^\s*(?:[-*+] |\d+[.)] |\|)/;
/** The word, with the one before it and the one after. */
const REPOSITORY = /(?<=(\S{0,100}) )repo(?:s|sitory|sitories)?\b(?=(?:'s|:)?[ -]?(\S{0,100}))/g;
/** Any other word before it says which repository is meant: "the ops repo", "a separate repository". */
const SAYS_NO_OTHER = /^\W*(?:this|the|a|our|current|same|git|whole|entire|local|project|in|of|from|to|at|and|or|)$/;
const PART_OF_THIS_ONE = /^(?:root|layout|structure|map|overview|wide|guidelines)\b/;
const OWNER_AND_NAME = /^\[?[\w-]+\/[\w-]+(?![\w/-]|\.\w)/;
const ELSEWHERE =
  /\b(?:upstream|submodule|ops[-_]repo)|(?:github\.com|gitlab\.com|codeberg\.org)\/[\w.-]+\/[\w.-]+\/?(?![\w./-])/;

/** Whether a line's sentence, list or section speaks of another repository, so a path in it need not exist here. */
export function isAboutAnotherRepository(lines: readonly DocLine[], index: number): boolean {
  // A title such as "The shop repository" is about this one.
  const section = lines[index]?.headings.replace(/^# .*?(?= ##|$)/, "");
  const text = ` ${section} . ${passageAround(lines, index)}`.toLowerCase().replace(/[`*]/g, "").replace(/\s+/g, " ");
  return (
    ELSEWHERE.test(text) ||
    [...text.matchAll(REPOSITORY)].some(
      ([, before = "", after = ""]) =>
        OWNER_AND_NAME.test(after) || !(SAYS_NO_OTHER.test(before) || PART_OF_THIS_ONE.test(after)),
    )
  );
}

/** The line, its neighbours where a sentence runs over, and the line that introduces its list or block of code. */
function passageAround(lines: readonly DocLine[], index: number): string {
  const textAt = (at: number): string => lines[at]?.text.trimEnd() ?? "";
  const runsOn = (at: number): boolean =>
    /[^.!?|]$/.test(textAt(at)) && !textAt(at).startsWith("#") && !ITEM.test(textAt(at + 1));
  const isInside = (at: number): boolean => lines[at]?.fenced || ITEM.test(textAt(at)) || !/^\S/.test(textAt(at));
  let opening = index;
  while (opening > Math.max(0, index - MAX_LIST_LINES) && isInside(opening)) opening--;
  return [
    /:\*{0,2}$/.test(textAt(opening)) ? textAt(opening) : "",
    runsOn(index - 1) ? textAt(index - 1) : "",
    textAt(index),
    runsOn(index) ? textAt(index + 1) : "",
  ].join(" ");
}
