import { groupBy } from "../base/lists.ts";
import { testedBy } from "./action.ts";
import { type Entry, type History, isLastChange } from "./history.ts";
import { hasLabel, LABELS } from "./labels.ts";
import { DUPLICATE_COMMENT } from "./triage.ts";
import { RESULT_COMMENT, STARTED_COMMENT } from "./verdict.ts";

/** Issues with equal identities are copies of each other. */
type Identity = (entry: Entry) => unknown[] | undefined;

/** One write that landed twice, whatever has become of either copy. */
function sameWrite({ issue, marker }: Entry): unknown[] | undefined {
  return marker && [marker.type, marker.runId, marker.key, issue.author];
}

/** Two runs' open issues for one cause. */
function sameKey({ issue, marker }: Entry): unknown[] | undefined {
  if (!marker || issue.state !== "open") return undefined;
  const { type, key, prediction, supersedes, revisits } = marker;
  return [type, key, prediction, supersedes, revisits, issue.author];
}

/** Two runs may give one cause two keys. The predictor's check would have dropped the second for the lines that it blames. */
function sameDefect({ issue, marker }: Entry): unknown[] | undefined {
  const [defect] = marker?.citations ?? [];
  if (marker?.type !== "prediction" || defect?.source !== "file" || issue.state !== "open") return undefined;
  return [defect.ref, defect.hash, marker.supersedes, marker.revisits, issue.author];
}

function hasComment({ comments }: Entry, type: string): boolean {
  return comments.some(({ marker }) => marker?.type === type);
}

/** Goblin has said that it filed this twice. */
export function isDuplicate(entry: Entry): boolean {
  return hasComment(entry, DUPLICATE_COMMENT);
}

function actionsOf({ issue }: Entry, { entries }: History): Entry[] {
  return [...entries.values()].filter(({ marker }) => marker?.prediction === issue.number);
}

/** Nobody but Goblin has written on it, relabelled it, reopened it or asked for a test of it. */
function isUntouched(entry: Entry, history: History): boolean {
  const { issue, comments } = entry;
  const isAsFiled = issue.state === "open" && (hasLabel(issue, LABELS.unreviewed) || hasLabel(issue, LABELS.action));
  const notice = comments.findLast(({ marker }) => marker?.type === DUPLICATE_COMMENT);
  if (!isAsFiled || comments.some(({ marker }) => !marker) || (notice && !isLastChange(notice, entry))) return false;
  return ![...history.entries.values()].some(
    (other) =>
      !other.marker &&
      hasLabel(other.issue, LABELS.action) &&
      testedBy(other, history)?.prediction.issue.number === issue.number,
  );
}

/** What closing it would lose: a result counts most, then an experiment, then a person's word. */
function worthOf(entry: Entry, history: History): number {
  const hasRun = hasComment(entry, RESULT_COMMENT) || hasComment(entry, STARTED_COMMENT);
  return 4 * Number(hasRun) + 2 * Number(actionsOf(entry, history).length > 0) + Number(!isUntouched(entry, history));
}

/** Never one that a person has closed, perhaps as the duplicate: that would leave no copy open. The oldest wins a tie. */
function keptOf(copies: readonly Entry[], history: History): Entry | undefined {
  return copies
    .filter((copy) => !isDuplicate(copy) && (copy.issue.state === "open" || hasComment(copy, STARTED_COMMENT)))
    .sort((a, b) => worthOf(b, history) - worthOf(a, history))[0];
}

/** Of the issues that match, the one that is not a duplicate. */
export function standingCopy(history: History, matches: (entry: Entry) => boolean): Entry | undefined {
  const copies = [...history.entries.values()].filter(matches);
  return (copies.length > 1 && keptOf(copies, history)) || copies[0];
}

function copiesBy(entries: readonly Entry[], identityOf: Identity): Entry[][] {
  const groups = groupBy(entries.filter(identityOf), (entry) => JSON.stringify(identityOf(entry)));
  return [...groups.values()].filter((copies) => copies.length > 1);
}

/**
 * Open issues that Goblin filed twice, because a create that seemed lost arrived late, or because two runs could not
 * see each other. People's work is left alone, and so is an action that has been started.
 */
export function findDuplicates(history: History): { duplicate: Entry; kept: Entry }[] {
  const mayClose = (entry: Entry): boolean => isUntouched(entry, history) && !hasComment(entry, STARTED_COMMENT);
  const duplicates = new Map<Entry, Entry>();
  for (const identity of [sameWrite, sameKey, sameDefect]) {
    const standing = [...history.entries.values()].filter((entry) => !duplicates.has(entry));
    for (const copies of copiesBy(standing, identity)) {
      const kept = keptOf(copies, history);
      for (const duplicate of copies)
        if (kept && duplicate !== kept && mayClose(duplicate)) duplicates.set(duplicate, kept);
    }
  }
  const actions = new Map<Entry, Entry>();
  for (const [duplicate, kept] of duplicates) {
    const keptAction = actionsOf(kept, history).find((action) => !duplicates.has(action) && !isDuplicate(action));
    for (const action of actionsOf(duplicate, history))
      if (keptAction && mayClose(action)) actions.set(action, keptAction);
  }
  // Actions first: once a prediction is closed, nothing shows that its action is a duplicate.
  return [...new Map([...actions, ...duplicates])].map(([duplicate, kept]) => ({ duplicate, kept }));
}
