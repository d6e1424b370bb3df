import type { Issue } from "../../adapters/forge/forge.ts";
import { unique } from "../../base/lists.ts";
import { clip, plural, withUnixLineEnds } from "../../base/text.ts";
import type { Finding } from "../../issues/findings/finding.ts";
import { code, fileCitation, type LeadRule, lead, listed, slug } from "./lead.ts";

interface Objective {
  name: string;
  /** The objective's own issues, from its heading. */
  issues: number[];
  prerequisites: { text: string; met: boolean }[];
  /** Undefined when it has no status line. */
  isDone?: boolean;
  /** The section as written, from its heading to its status line. */
  claim: string;
}

/** What a line means shows in its start, and these expressions are slow on a very long one. */
const MAX_TREE_LINE_LENGTH = 2000;

const HEADING = /^ {0,3}(#{1,6})\s+(.*)$/;
const OBJECTIVE = /^(?:\d+[.)]\s*)?objective(?:\s+[\w.]{1,6})?\s*(?:[:：—–]|\s-\s)\s*(.+)$/i;
const CHECKBOX = /^\s*(?:[-*+]|\d+[.)])\s+\[([ xX✓✔]?)\]\s+(.+)$/;
const STATUS = /^(?:[-+>]\s*)?status\s*[:：]\s*(.*)$/i;
/** The word must stand alone: "DONE — shipped" is a claim, "Done when the writer lands" is not. */
const DONE = /^[^\p{L}]*(done|completed?)\s*($|[^\p{L}\s?]|(in|on|as of|since|via)\b)/iu;
const FENCE = /^\s*(```|~~~)/;

/** Reads a planner's prerequisite tree. Lines that are not part of an objective are passed over. */
export function parseTree(text: string): Objective[] {
  const lines = withUnixLineEnds(text.replace(/^\uFEFF/, "")).split("\n");
  const objectives: Objective[] = [];
  let open: { objective: Objective; level: number; start: number } | undefined;
  let fenced = false;
  let commented = false;

  for (const [index, line] of lines.entries()) {
    if (FENCE.test(line)) fenced = !fenced;
    if (line.trimStart().startsWith("<!--")) commented = true;
    const hidden = fenced || commented;
    if (line.includes("-->")) commented = false;
    if (hidden) continue;

    const start = line.slice(0, MAX_TREE_LINE_LENGTH);
    const [, hashes, title] = HEADING.exec(start) ?? [];
    if (hashes && title !== undefined) {
      const objective = objectiveOf(line, title);
      if (objective) {
        objectives.push(objective);
        open = { objective, level: hashes.length, start: index };
      } else if (open && (hashes.length <= open.level || !/prerequisite|status/i.test(title))) open = undefined;
      continue;
    }
    if (!open) continue;

    const [, mark, item] = CHECKBOX.exec(start) ?? [];
    const status = STATUS.exec(plain(start))?.[1];
    if (item !== undefined) {
      // A struck-out prerequisite was dropped, which is not the same as unmet.
      if (!item.startsWith("~~")) open.objective.prerequisites.push({ text: plain(item), met: !!mark?.trim() });
    } else if (status !== undefined && open.objective.isDone === undefined) {
      open.objective.isDone = DONE.test(status);
      open.objective.claim = lines.slice(open.start, index + 1).join("\n");
    }
  }
  return objectives;
}

function objectiveOf(heading: string, title: string): Objective | undefined {
  const label = OBJECTIVE.exec(plain(title))?.[1];
  if (label === undefined) return undefined;
  const numbers = /\(\s*(#\d+(?:\s*,\s*#\d+)*)\s*\)/.exec(label);
  const issues = (numbers?.[1]?.match(/\d+/g) ?? []).map(Number);
  const name = (numbers ? label.replace(numbers[0], "") : label).replace(/\s+/g, " ").trim();
  return { name, issues, prerequisites: [], claim: heading };
}

/** Without emphasis, code marks or link targets. */
function plain(markdown: string): string {
  return markdown
    .replace(/\[([^[\]]*)\]\([^()]*\)/g, "$1")
    .replace(/[*`]|__/g, "")
    .trim();
}

const MAX_OBJECTIVES = 1000;

/** An objective marked done with an unmet prerequisite, or whose issue is still open. */
export const doneObjectives: LeadRule = async ({ documents, issues }) => {
  const openIssues = new Map(issues.filter(({ state }) => state === "open").map((issue) => [issue.number, issue]));
  const findings: Finding[] = [];
  for (const { ref, text } of documents.filter(({ role }) => role === "tree")) {
    for (const objective of parseTree(text).filter(({ isDone }) => isDone)) {
      const open = unique(objective.issues).flatMap((number) => openIssues.get(number) ?? []);
      if (findings.push(...challenge(ref, objective, open)) === MAX_OBJECTIVES) return findings;
    }
  }
  return findings;
};

function challenge(ref: string, objective: Objective, open: readonly Issue[]): Finding[] {
  const unmet = objective.prerequisites.filter((prerequisite) => !prerequisite.met);
  if (unmet.length === 0 && open.length === 0) return [];

  const numbers = listed(open.map((issue) => `#${issue.number}`));
  const name = `"${clip(objective.name, 60)}"`;
  const facts = [
    unmet.length > 0 &&
      `leaves ${plural(unmet.length, "prerequisite")} unticked: ${listed(unmet.map(({ text }) => code(text)))}`,
    open.length > 0 && `ties it to ${numbers}, which ${open.length === 1 ? "is" : "are"} still open`,
  ].filter(Boolean);
  const cures = [unmet.length > 0 && "tick what has been met", open.length > 0 && `close ${numbers}`].filter(Boolean);
  return [
    lead({
      key: `objective-not-done-${slug(objective.name)}`,
      kind: "challenge",
      title:
        unmet.length > 0
          ? `${name} is marked done with ${unmet.length === 1 ? "an unmet prerequisite" : "unmet prerequisites"}`
          : `${name} is marked done while its issue is still open`,
      observation: `${code(ref)} marks the objective ${code(objective.name)} as done, but ${facts.join(", and ")}.`,
      theory: `${name} was called done before its work was finished, so whatever is planned on top of it starts too early.`,
      // Often the work is finished and only the record lags, more often still when all that is left is an open issue.
      probability: unmet.length === 0 ? 0.5 : open.length === 0 ? 0.65 : 0.8,
      suggestedAction: `If the work is finished, ${cures.join(" and ")}. If it is not, take the status of ${name} back from done.`,
      citations: [
        // The whole section, since a prerequisite's line or a status line may also stand under another objective.
        fileCitation(ref, objective.claim),
        ...open.map((issue) => ({ source: "issue" as const, ref: `#${issue.number}`, quote: issue.title })),
      ],
    }),
  ];
}
