import { oneLine, plural } from "../../../base/text.ts";
import type { Formula } from "../../../config/formula/formula.ts";
import { assignmentFault } from "../../../config/formula/variables.ts";
import type { Rejected } from "../../../engine/result.ts";
import { type Basis, logAudience, mayDisclose, placeFor } from "../../../issues/disclosure.ts";
import type { Finding } from "../../../issues/findings/finding.ts";
import { hasChanged, rememberCitation, type VerifiedFinding } from "../../../issues/findings/verified.ts";
import type { WithheldFinding, WithheldUpdate } from "../../../issues/findings/withheld.ts";
import { type History, isOwnWatch } from "../../../issues/history.ts";
import { KnownIssues, type Repeat } from "./known-issues.ts";
import { objectionTo, type PlacedVerdict, UNCHECKED } from "./objections.ts";
import { openWeaknesses, secrecyOf } from "./secrecy.ts";
import type { CheckedFinding } from "./verify.ts";

/** A test that may be dispatched as it stands. */
export interface Experiment {
  formula: Formula;
  focus: string;
  expect: string | undefined;
  vars: Record<string, string>;
}

export interface SelectionRules {
  runId: string;
  maxIssues: number;
  exploitProbability: number;
  /** The formulas that may be dispatched. */
  formulas: readonly Formula[];
  /** Whether the forge can hide one issue from strangers. */
  canConceal?: boolean;
  /** How many open predictions of earlier runs are unreviewed, and how many may be. */
  backlog?: { waiting: number; most: number } | undefined;
  /** The second opinion's, when there is one. */
  verdicts?: readonly PlacedVerdict[] | undefined;
  /** What earlier runs could not post. */
  withheld?: readonly WithheldFinding[] | undefined;
}

export interface Accepted extends VerifiedFinding {
  /** Its index in the plan. */
  place: number;
  /** When it has one, an action is filed beside the prediction. */
  experiment?: Experiment;
  /** Why the test that it proposed is not run. */
  notTested?: string;
  /** What restricts who may read it. */
  basis: Basis[];
  confidential?: boolean;
  /** The prediction, marked as watched, that this one replaces and closes. */
  supersedes?: number;
  /** The closed prediction whose cited code has changed, or which was another case of this. */
  revisits?: number;
}

export interface Decision {
  accepted: Accepted[];
  rejected: Rejected[];
  /** What became of each finding, in the plan's order. A string is the reason for a rejection. */
  fates: (Accepted | string)[];
  /** The issues that the decision rests on, which a replay will need. */
  consulted: Set<number>;
  /** Every finding that may not be posted in the open, whatever became of it. */
  withheld: (WithheldUpdate & { place: number })[];
}

const HOW = { key: "has the same root cause", passage: "cites the same passage", wording: "says the same" } as const;

/** The watch that a finding replaces and the predictions that that one replaced. It may repeat any of them. */
function lineageOf(watch: number | undefined, history: History): Set<number> {
  const lineage = new Set(watch === undefined ? [] : [watch]);
  for (const number of lineage) {
    const { supersedes, revisits } = history.entries.get(number)?.marker ?? {};
    for (const older of [supersedes, revisits]) if (older !== undefined) lineage.add(older);
  }
  return lineage;
}

/** True when the closed prediction is another case, or code that it cited has changed and that file is cited anew. */
function hasNewEvidence({ verified, otherCases }: VerifiedFinding, { entry }: Repeat): boolean {
  if (entry.issue.state === "closed" && otherCases?.includes(entry.issue.number)) return true;
  const cited = entry.marker?.citations ?? [];
  const fresh = verified.filter((citation) => !cited.some((old) => old.hash === rememberCitation(citation).hash));
  return entry.issue.state === "closed" && fresh.some((citation) => cited.some((old) => hasChanged(old, citation)));
}

function repeatReason({ entry: { issue }, status, by }: Repeat): string {
  if (issue.state === "open") return `Duplicate of #${issue.number}, which is open and ${HOW[by]}.`;
  const fate = status === "watching" ? "closed" : status;
  return `Duplicate of #${issue.number}, which ${HOW[by]} and was ${fate}. The evidence has not changed since.`;
}

/** Whether a withheld finding that this one repeats leaves nothing to do. */
function isStillKnown(
  { verified }: VerifiedFinding,
  known: WithheldFinding,
  { runId, canBeFiled }: { runId: string; canBeFiled: boolean },
): boolean {
  if (known.status === "noted" || known.status === "filed") return false;
  if (known.status === "waiting") return !canBeFiled && known.runId !== runId;
  const hasNewEvidence = verified.some((citation) => known.citations.some((old) => hasChanged(old, citation)));
  return known.status !== "actioned" || !hasNewEvidence;
}

function knownReason({ status, foundAt }: WithheldFinding): string {
  return `It was withheld on ${foundAt.slice(0, 10)}, and ${status === "waiting" ? "still waits for a decision" : `is marked ${status}`}.`;
}

const WITHHELD = "Withheld, since the repository is public and";

function withheldReason(basis: readonly Basis[]): string {
  return `${WITHHELD} ${basis.includes("sensitive") ? "it may help an attacker" : "it may rest on a private source"}.`;
}

/** The finding's test as an experiment, or why it cannot be one. */
function experimentFor(
  { test, probability }: Finding,
  { formulas, exploitProbability }: SelectionRules,
): Experiment | { whyNot: string } | undefined {
  if (!test) return undefined;
  if (probability < exploitProbability) return { whyNot: `its probability is under ${exploitProbability}` };
  const formula = formulas.find(({ name }) => name === test.formula.trim());
  if (!formula) return { whyNot: `${test.formula} cannot be dispatched for this project` };

  const focus = oneLine(test.focus);
  const vars = new Map(test.vars.map(({ name, value }) => [name, value]));
  if (focus !== "" && !vars.has("focus") && !assignmentFault(formula, "focus", focus)) vars.set("focus", focus);
  for (const name of new Set([...vars.keys(), ...Object.keys(formula.vars)])) {
    const fault = assignmentFault(formula, name, vars.get(name) ?? formula.vars[name]?.default ?? "");
    if (fault) return { whyNot: fault.cause };
  }
  return { formula, focus, expect: oneLine(test.expect ?? "") || undefined, vars: Object.fromEntries(vars) };
}

/** Decides what is filed. Pure: the same findings and history give the same decision, however often a step is run. */
export function selectFindings(checked: readonly CheckedFinding[], history: History, rules: SelectionRules): Decision {
  const { runId, verdicts, withheld = [] } = rules;
  const standing = checked.filter((item) => "verified" in item);
  const knownIssues = new KnownIssues(history, runId, new Set(standing.map(({ finding }) => finding.key)));
  const repeats = knownIssues.repeatsOf(standing);
  const secrecy = secrecyOf(checked, { knownIssues, repeats, withheld, verdicts });
  const tracker = { isPublic: history.isPublic, canConceal: rules.canConceal };
  const filed = [...history.entries.values()].flatMap(({ marker }) => (marker?.runId === runId ? [marker] : []));
  const isFiled = (type: string, key: string): boolean =>
    filed.some((marker) => marker.type === type && marker.key === key);

  const decision: Decision = { accepted: [], rejected: [], fates: [], consulted: new Set(), withheld: [] };
  /** The findings so far that repeat nothing, whether or not they were accepted. */
  const originals: VerifiedFinding[] = [];
  // An issue that this run filed before it was interrupted is counted here, and not again.
  let room = rules.maxIssues - filed.length;
  const { waiting = 0, most = Number.POSITIVE_INFINITY } = rules.backlog ?? {};
  let backlogRoom = most - waiting - filed.filter(({ type }) => type === "prediction").length;

  /** Why a finding that is true and new is not filed all the same. */
  function refusalOf(place: number): string | undefined {
    const objection = objectionTo(place, verdicts);
    if (objection) return objection;
    if (room <= 0) return `Over the limit of ${plural(rules.maxIssues, "issue")} a run.`;
    if (backlogRoom <= 0) return `Over the limit of ${plural(most, "unreviewed prediction")} (max_unreviewed).`;
    return verdicts && !verdicts.some((verdict) => verdict.place === place) ? UNCHECKED : undefined;
  }

  function judge(item: VerifiedFinding, place: number): Accepted | string {
    const { finding } = item;
    const { basis, known } = secrecy(item);
    const where = placeFor(basis, tracker);
    const wasFiled = isFiled("prediction", finding.key);
    const duplicate = originals.find((other) => knownIssues.isSameCause(item, other));
    if (duplicate) return `Duplicate of "${duplicate.finding.title}", earlier in this plan.`;

    const watch = finding.supersedes === null ? undefined : history.entries.get(finding.supersedes);
    const isFree = !decision.accepted.some(({ supersedes }) => supersedes === finding.supersedes);
    const supersedes = watch && isFree && isOwnWatch(watch) ? watch.issue.number : undefined;
    const lineage = lineageOf(supersedes, history);
    // A stranger's issue is left to the second opinion, or anyone could silence a finding by quoting its passage.
    const earlier = (repeats[standing.indexOf(item)] ?? []).filter(
      ({ entry, status }) => (entry.trusted || status) && !lineage.has(entry.issue.number),
    );
    const blocker = earlier.find((repeat) => !hasNewEvidence(item, repeat));
    const decisive = [blocker, earlier[0]].flatMap((repeat) => repeat?.entry.issue.number ?? []);
    for (const number of [...lineage, ...decisive]) decision.consulted.add(number);
    if (blocker && !wasFiled) return repeatReason(blocker);
    originals.push(item);
    const isKnown = known && isStillKnown(item, known, { runId, canBeFiled: where !== "withheld" });
    if (isKnown && !wasFiled) return knownReason(known);
    if (where === "withheld") return objectionTo(place, verdicts) ?? withheldReason(basis);
    if (!wasFiled) {
      const refusal = refusalOf(place);
      if (refusal) return refusal;
      room--;
      backlogRoom--;
    }

    const confidential = where === "confidential issue";
    const accepted = { ...item, place, basis, confidential, supersedes, revisits: earlier[0]?.entry.issue.number };
    const test = experimentFor(finding, rules);
    if (!test) return accepted;
    if (confidential) return { ...accepted, notTested: "its result would be posted where everyone can read it" };
    if ("whyNot" in test) return { ...accepted, notTested: test.whyNot };
    if (isFiled("action", finding.key) || room-- > 0) return { ...accepted, experiment: test };
    return { ...accepted, notTested: "the run had no room for another issue" };
  }

  const bases = [...checked.map(secrecy), ...openWeaknesses(withheld)].flatMap(({ basis }) => basis);
  for (const [place, item] of checked.entries()) {
    const fate = "fault" in item ? item.fault : judge(item, place);
    decision.fates.push(fate);
    const { basis, known } = secrecy(item);
    if (typeof fate === "string") {
      // The second opinion has read every finding, and the withheld ones, and may speak of one in its reason against another.
      const isObjection = fate === objectionTo(place, verdicts);
      const sensitive = !mayDisclose(isObjection ? bases : basis, logAudience(history.isPublic));
      decision.rejected.push({ title: item.finding.title, reason: fate, ...(sensitive && { sensitive }) });
    } else decision.accepted.push(fate);

    if (placeFor(basis, tracker) === "issue" && !known) continue;
    const as = typeof fate !== "string" ? "filed" : fate.startsWith(WITHHELD) ? "waiting" : known ? "known" : "noted";
    // An internal finding that was a repeat, or was refuted, must not stand in the way of a public one.
    if (as !== "noted" || basis.includes("sensitive"))
      decision.withheld.push({ item: { verified: [], ...item }, place, basis, as, repeats: known?.key });
  }
  return decision;
}

/** A finding that would be filed or withheld, were there no limit on issues. */
export type Candidate = VerifiedFinding & Pick<Accepted, "place" | "supersedes" | "revisits">;

/** The findings that only a second opinion or the limits on issues could still stop: those worth paying to examine. */
export function shortlistOf(checked: readonly CheckedFinding[], history: History, rules: SelectionRules): Candidate[] {
  if (rules.maxIssues === 0) return [];
  const unlimited = { ...rules, maxIssues: Number.POSITIVE_INFINITY, backlog: undefined };
  const { accepted, withheld } = selectFindings(checked, history, unlimited);
  return [...accepted, ...withheld.flatMap(({ item, place, as }) => (as === "waiting" ? [{ ...item, place }] : []))];
}
