import { utcDay } from "../base/clock.ts";
import { shortHash } from "../base/hash.ts";
import type { Delivery } from "../forge/delivery.ts";
import type { Issue, Tracker } from "../forge/forge.ts";
import type { Formula } from "../formula/formula.ts";
import type { Launcher } from "../launcher/launcher.ts";
import { basisOfAction } from "../ledger/action.ts";
import { type Audience, logAudience, mayDisclose } from "../ledger/disclosure.ts";
import { type Entry, isLastChange } from "../ledger/history.ts";
import { code } from "../ledger/inert.ts";
import { hasLabel, LABELS } from "../ledger/labels.ts";
import { Ledger } from "../ledger/ledger.ts";
import { type Account, describeFault, postResult } from "../ledger/results.ts";
import { findTwins } from "../ledger/twins.ts";
import { RESULT_COMMENT, STARTED_COMMENT } from "../ledger/verdict.ts";
import { actionRunId, attemptOf } from "../run/identity.ts";
import type { Dispatched, RunResult } from "../run/result.ts";
import type { StepContext } from "../run/step.ts";
import { admitAction } from "./admit.ts";
import { fateOf, noteRefusal, readClaim } from "./claim.ts";
import { type Dispatcher, refuseAction, startAction } from "./dispatch.ts";

/** Starts of one action in a row that may end without a result. */
export const MOST_ATTEMPTS = 3;
/** For each project, each poll. The rest wait for the next. */
export const MOST_ACTIONS = 10;

export interface Polled {
  context: StepContext;
  tracker: Tracker;
  /** Undefined when issues are kept in a folder. */
  forge: Pick<Delivery, "openIssuesLabelled" | "editors"> | undefined;
  launcher: Launcher;
  formulas: readonly Formula[];
}

/** An open action that nothing is running for. */
interface Idle {
  number: number;
  fingerprint: string;
  lastAttempt: number;
  record: RunResult | undefined;
}

async function openActions({ tracker, forge }: Polled): Promise<Issue[]> {
  if (forge) return forge.openIssuesLabelled(LABELS.action);
  return (await tracker.issues()).filter((issue) => issue.state === "open" && hasLabel(issue, LABELS.action));
}

/** Reads one list from the forge when there is nothing to do, which is nearly always. */
async function findIdle(polled: Polled): Promise<Idle[]> {
  const { context, launcher, formulas } = polled;
  const idle: Idle[] = [];
  for (const { number, title, body } of await openActions(polled)) {
    // With the day in it, since who has write access can change too.
    const fingerprint = shortHash(
      JSON.stringify([title, body, formulas, context.project.trusted, utcDay(context.clock.now())]),
    );
    const claim = await readClaim(context, number);
    const fate = claim?.start && (await fateOf(context, claim.start, launcher));
    if (claim?.refused === fingerprint || fate?.is === "running") continue;
    const lastAttempt = claim?.start?.attempt ?? 0;
    idle.push({ number, fingerprint, lastAttempt, record: fate?.record });
    if (idle.length === MOST_ACTIONS) break;
  }
  return idle;
}

/** The forge remembers every start, also when the store has been deleted. A result begins a new count. */
function startsOf({ comments }: Entry): { latest: number; sinceResult: number } {
  const markers = comments.flatMap(({ marker }) => marker ?? []);
  const starts = markers.filter(({ type }) => type === STARTED_COMMENT);
  const answered = new Set(markers.filter(({ type }) => type === RESULT_COMMENT).map(({ key }) => key));
  return {
    latest: Math.max(0, ...starts.map(({ runId }) => attemptOf(runId))),
    sinceResult: starts.filter(({ key }) => !answered.has(key)).length,
  };
}

async function attend(
  dispatcher: Dispatcher,
  forge: Polled["forge"],
  idle: Idle,
): Promise<Dispatched | string | undefined> {
  const { context, ledger, formulas } = dispatcher;
  const { number, record } = idle;
  let entry = ledger.history.entries.get(number);
  if (entry?.issue.state !== "open") return undefined;
  // The predictor closes twins. If both did, each could say so.
  if (findTwins(ledger.history).some(({ twin }) => twin === entry)) return undefined;
  const editors = (await forge?.editors(number))?.known ?? [];
  await ledger.recheck([entry.issue.author, ...editors]);
  // Whether its marker counts may just have changed.
  entry = ledger.history.entries.get(number) ?? entry;
  const admitted = admitAction(entry, { history: ledger.history, editors, formulas });
  if ("fault" in admitted) {
    const isNews = !entry.comments.some(({ marker }) => marker?.type === "refused");
    await refuseAction(dispatcher, number, admitted.fault);
    await noteRefusal(context, number, idle.fingerprint);
    const mayTell = mayDisclose(basisOfAction(entry, ledger.history), logAudience(ledger.history.isPublic));
    const why = mayTell ? admitted.fault : "see the issue.";
    return isNews ? `Refused #${number}: ${why}` : undefined;
  }

  const starts = startsOf(entry);
  const lastAttempt = Math.max(idle.lastAttempt, starts.latest);
  const runId = actionRunId(context.project.name, number, lastAttempt);
  const hasEnded = record?.outcome === "passed" || record?.outcome === "failed";
  // An announcement that lands after the result counts as part of it, and not as a reopening.
  const result = entry.comments.findLast(
    ({ marker }) => marker?.type === RESULT_COMMENT || marker?.type === STARTED_COMMENT,
  );
  if (result && starts.sinceResult === 0 && !hasEnded && isLastChange(result, entry)) {
    await ledger.close(number);
    return `Closed #${number}, whose run had reported and then died.`;
  }
  // With no start since its last result, it is new, or a person has reopened it to have it run again.
  if (starts.sinceResult === 0 || (!hasEnded && starts.sinceResult < MOST_ATTEMPTS)) {
    return startAction(dispatcher, { ...admitted, entry, attempt: lastAttempt + 1, after: idle.lastAttempt });
  }
  const name = code(admitted.formula.name);
  const undelivered = `The formula has no \`deliver\` step, so its evidence is only in Goblin's store.`;
  const describe = (audience: Audience): Account =>
    hasEnded
      ? { text: `${name} ${record.outcome}. ${undelivered}`, basis: [], hasResults: true }
      : describeFault(`${name} was started ${MOST_ATTEMPTS} times and never finished.`, record?.reason ?? "", audience);
  const judge = async (): Promise<{ verdict: "inconclusive"; why: string }> => ({
    verdict: "inconclusive",
    why: hasEnded
      ? "No result was judged. To settle it, give the formula a `deliver` step and reopen the action."
      : "No result was judged. To settle it, mend what stops the run and reopen the action.",
  });
  await postResult(ledger, { action: number, runId: `${runId}-closed`, describe, judge, provisional: !hasEnded });
  return `Closed #${number} without a verdict.`;
}

/** Starts, restarts, refuses or gives up on a project's open actions. Returns what it did. */
export async function pollProject(polled: Polled): Promise<(Dispatched | string)[]> {
  const { context, tracker, forge, launcher, formulas } = polled;
  const waiting = await findIdle(polled);
  if (waiting.length === 0) return [];
  if (context.dryRun) return waiting.map(({ number }) => `Would attend to #${number}.`);
  const ledger = await Ledger.current(context, tracker);
  const done: (Dispatched | string)[] = [];
  for (const idle of waiting) {
    const outcome = await attend({ context, ledger, launcher, formulas }, forge, idle);
    if (outcome) done.push(outcome);
  }
  return done;
}
