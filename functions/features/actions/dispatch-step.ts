import pMap from "p-map";
import type { Delivery } from "../../adapters/forge/delivery.ts";
import type { Issue, Tracker } from "../../adapters/forge/forge.ts";
import type { Launcher } from "../../adapters/launcher/launcher.ts";
import { utcDay } from "../../base/clock.ts";
import { messageOf, PermanentError } from "../../base/errors.ts";
import { shortHash } from "../../base/hash.ts";
import { clip, plural } from "../../base/text.ts";
import type { Formula } from "../../config/formula/formula.ts";
import { actionRunId, attemptOf } from "../../engine/identity.ts";
import { describePause, pausedScopes, pauseOver } from "../../engine/pause.ts";
import type { Dispatched, RunResult } from "../../engine/result.ts";
import type { StepContext, StepOutcome } from "../../engine/step.ts";
import type { Member, Ports } from "../../host/ports.ts";
import { basisOfAction } from "../../issues/action.ts";
import { noteRefusal, progressOf, readClaim } from "../../issues/claims.ts";
import { type Audience, logAudience, mayDisclose } from "../../issues/disclosure.ts";
import { admitAction, type Dispatcher, refuseAction, startAction } from "../../issues/dispatch.ts";
import { findDuplicates } from "../../issues/duplicates.ts";
import { type Entry, isLastChange } from "../../issues/history.ts";
import { code } from "../../issues/inert.ts";
import { hasLabel, LABELS } from "../../issues/labels.ts";
import { Ledger } from "../../issues/ledger.ts";
import { describeFault, postResult, type ResultText } from "../../issues/results.ts";
import { RESULT_COMMENT, STARTED_COMMENT } from "../../issues/verdict.ts";

/** Starts of one action in a row that may end without a result. */
export const MAX_ATTEMPTS = 3;
/** For each project, each poll. The rest wait for the next. */
export const MAX_ACTIONS = 10;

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
    const fate = claim?.start && (await progressOf(context, claim.start, launcher));
    if (claim?.refused === fingerprint || fate?.is === "running") continue;
    const lastAttempt = claim?.start?.attempt ?? 0;
    idle.push({ number, fingerprint, lastAttempt, record: fate?.record });
    if (idle.length === MAX_ACTIONS) break;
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
  dispatcher: Dispatcher & { formulas: readonly Formula[] },
  forge: Polled["forge"],
  idle: Idle,
): Promise<Dispatched | string | undefined> {
  const { context, ledger, formulas } = dispatcher;
  const { number, record } = idle;
  let entry = ledger.history.entries.get(number);
  if (entry?.issue.state !== "open") return undefined;
  // The predictor closes twins. If both did, each could say so.
  if (findDuplicates(ledger.history).some(({ duplicate }) => duplicate === entry)) return undefined;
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
  if (starts.sinceResult === 0 || (!hasEnded && starts.sinceResult < MAX_ATTEMPTS)) {
    return startAction(dispatcher, { ...admitted, entry, attempt: lastAttempt + 1, after: idle.lastAttempt });
  }
  const name = code(admitted.formula.name);
  const undelivered = `The formula has no \`deliver\` step, so its evidence is only in Goblin's store.`;
  const describe = (audience: Audience): ResultText =>
    hasEnded
      ? { text: `${name} ${record.outcome}. ${undelivered}`, basis: [], hasResults: true }
      : describeFault(`${name} was started ${MAX_ATTEMPTS} times and never finished.`, record?.reason ?? "", audience);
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

const PROJECTS_AT_ONCE = 4;
const MAX_REASON_LENGTH = 2000;

/** The poller: one run looks at the actions of every project. A broken project does not stop the rest. */
export async function run(context: StepContext, ports: Pick<Ports, "fleet" | "launcher">): Promise<StepOutcome> {
  const pause = await pauseOver(context.store, context.project.name);
  if (pause) return { status: "skip", reason: describePause(pause), idle: true };
  const paused = await pausedScopes(context.store);
  const launcher = await ports.launcher();
  const dispatched: Dispatched[] = [];
  const notes: string[] = [];
  const faults: string[] = [];

  async function poll({ project, ports }: Member): Promise<void> {
    try {
      const done = await pollProject({
        context: { ...context, project },
        tracker: await ports.tracker(),
        forge: (await ports.forges())?.main,
        formulas: await ports.experiments(),
        launcher,
      });
      dispatched.push(...done.filter((item) => typeof item !== "string"));
      notes.push(...done.filter((item) => typeof item === "string").map((note) => `${project.name}: ${note}`));
    } catch (error) {
      context.signal.throwIfAborted();
      faults.push(`${project.name}: ${messageOf(error)}`);
    }
  }
  const members = (await ports.fleet()).filter(({ project }) => !paused.includes(project.name));
  await pMap(members, poll, { concurrency: PROJECTS_AT_ONCE });

  if (dispatched.length + notes.length + faults.length === 0)
    return { status: "skip", reason: "No action is waiting.", idle: true };
  const reason = clip([`Started ${plural(dispatched.length, "action")}.`, ...notes].join(" "), MAX_REASON_LENGTH);
  await context.report({ reason, dispatched });
  // The next poll is the retry.
  if (faults.length > 0) throw new PermanentError(clip(faults.join("\n"), MAX_REASON_LENGTH));
  return { status: "done" };
}
