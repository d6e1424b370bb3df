import * as z from "zod";
import { handlingSchema, type Issue, type LabelChange, type Tracker } from "../adapters/forge/forge.ts";
import { MINUTE } from "../base/clock.ts";
import { hasPredictionLabel, LABELS } from "./labels.ts";
import { readMarker } from "./marker.ts";

// A forge's list of issues does not say who labelled or closed them. That costs requests, so the answers are kept.

export const handledSchema = handlingSchema.extend({
  /** What the issue was like when the forge was asked. */
  asOf: z.string(),
  updatedAt: z.string(),
});
export type Handled = z.infer<typeof handledSchema>;

export const isPredictionLabel = (name: string): boolean => hasPredictionLabel({ labels: [name] });

/** On a closed issue any label may be a verdict, as `wontfix` is. */
export function mayDecide(label: string, { state }: Issue): boolean {
  return state === "closed" || isPredictionLabel(label);
}

function triageLabels(issue: Issue): string[] {
  return [...new Set(issue.labels.filter((name) => mayDecide(name, issue)).map((name) => name.toLowerCase()))].sort();
}

function stateOf(issue: Issue): string {
  return [issue.state, issue.closedAt, issue.closedAs, ...triageLabels(issue)].filter(Boolean).join(" ");
}

export function changesOf({ labels }: Handled, name: string): LabelChange[] {
  return labels.filter((change) => change.name.toLowerCase() === name.toLowerCase());
}

export interface Act {
  by: string;
  at: string;
  /** Anyone may be able to label an issue while opening it, and to close their own. This was neither. */
  tookRights: boolean;
}

/** Each change of a prediction's labels, and its closing. */
export function actsIn({ issues, handled = [] }: { issues: readonly Issue[]; handled?: readonly Handled[] }): Act[] {
  const labelled = new Map(handled.map(({ number, labels }) => [number, labels]));
  return issues.flatMap(({ number, author, createdAt, closedBy, closedAt }) => {
    const labels = labelled.get(number);
    if (!labels) return [];
    const isLater = (at: string): boolean => Date.parse(at) - Date.parse(createdAt) > MINUTE;
    const acts = labels.map(({ by, at, added }) => ({ by, at, tookRights: by !== author || !added || isLater(at) }));
    return closedBy && closedAt ? [...acts, { by: closedBy, at: closedAt, tookRights: closedBy !== author }] : acts;
  });
}

/** When each person last used the right to triage. */
export function triagersIn(mirror: Parameters<typeof actsIn>[0]): Map<string, string> {
  const acts = actsIn(mirror).filter(({ tookRights }) => tookRights);
  return new Map(acts.sort((a, b) => a.at.localeCompare(b.at)).map(({ by, at }) => [by, at]));
}

/** A writer may do again what someone else did, which leaves the issue looking the same. And a forge's record may lag. */
function isOpenToDoubt(issue: Issue, known: Handled, writes: (login: string) => boolean): boolean {
  const labellers = triageLabels(issue).map((name) => changesOf(known, name).at(-1)?.by);
  const isUnsigned = issue.state === "closed" && known.closedBy === undefined;
  return isUnsigned || labellers.some((login) => login === undefined || !writes(login));
}

function isWorthAsking(issue: Issue, known: Handled | undefined, writes: (login: string) => boolean): boolean {
  if (known) {
    return (
      known.asOf !== stateOf(issue) || (known.updatedAt !== issue.updatedAt && isOpenToDoubt(issue, known, writes))
    );
  }
  if (readMarker(issue.body)?.type !== "prediction") return hasPredictionLabel(issue);
  const isAsFiled = writes(issue.author) && stateOf(issue) === `open ${LABELS.unreviewed}`;
  return !isAsFiled;
}

/** Asks about each prediction whose labels or state have changed since `old`, and writes the closings into the issues. */
export async function askAboutHandling(
  tracker: Pick<Tracker, "handling">,
  issues: readonly Issue[],
  { old, writes }: { old: readonly Handled[]; writes(login: string): boolean },
): Promise<{ issues: Issue[]; handled: Handled[] }> {
  const known = new Map(old.map((handled) => [handled.number, handled]));
  const asked = issues.filter((issue) => isWorthAsking(issue, known.get(issue.number), writes));
  const answers = new Map((await tracker.handling?.(asked))?.map((answer) => [answer.number, answer]));
  for (const issue of asked) {
    const { number, updatedAt } = issue;
    known.set(number, { number, labels: [], ...answers.get(number), asOf: stateOf(issue), updatedAt });
  }
  return {
    issues: issues.map((issue) => {
      const { closedBy, closedByCommit } = known.get(issue.number) ?? {};
      return closedBy ? { ...issue, closedBy, ...(closedByCommit && { closedByCommit }) } : issue;
    }),
    handled: issues.flatMap(({ number }) => known.get(number) ?? []),
  };
}
