import { readJson, writeJson } from "../adapters/store/json.ts";
import { MINUTE } from "../base/clock.ts";
import { InputError, messageOf } from "../base/errors.ts";
import { isDryRun, type Run, type Runner, resolveRun, runnerOf, sameAttempt } from "./identity.ts";
import { keys } from "./keys.ts";
import { leaseKeys, releaseLease } from "./lease.ts";
import { postNews, takeNews } from "./news.ts";
import type { Ending, Execution } from "./protocol.ts";
import { noteLatest } from "./records.ts";
import { type RunResult, runResultSchema } from "./result.ts";
import { kindOf, type Runtime, runLog, stepContext } from "./runtime.ts";
import { closeState, freshState, type RunState, readState, stateKey, summarise } from "./state.ts";

const CLEANUP_MINUTES = 5;

const ENDINGS: Record<Ending["status"], string> = {
  succeeded: "The execution ended before its last step.",
  failed: "The execution failed.",
  aborted: "The run was stopped.",
  "timed-out": "The run took longer than its timeout_minutes.",
};

/** Follows every execution, however it ended. */
export async function finish(runtime: Runtime, execution: Execution, ending: Ending): Promise<RunResult | undefined> {
  const runner = unlessMisconfigured(() => runnerOf(runtime, execution));
  if (!runner) return undefined;
  const result = await finishRunner(runtime, runner, ending);
  await tellListeners(runtime, runner);
  return result;
}

/** Cleans up, writes the record and lets go of the leases. The next holder of a lease does this for a run that died. */
export async function finishRunner(runtime: Runtime, runner: Runner, ending: Ending): Promise<RunResult | undefined> {
  const { store } = runtime;
  const run = unlessMisconfigured(() => resolveRun(runtime, runner));
  const state = await closeState(store, runner);
  let result: RunResult | undefined;
  if (!state) {
    result = await recordUnbegun(runtime, runner, run, ending);
  } else if (
    sameAttempt(state.execution, runner.execution) ||
    (state.result && state.execution.id === runner.execution.id)
  ) {
    // A redrive that finds the result made takes no lease, so the lease still names the attempt before it.
    if (run && !state.result) await cleanUp(runtime, run, state, ending);
    // A clean-up may have added evidence or a verdict.
    result = state.result ?? brokenResult(runtime, (await readState(store, runner)) ?? state, ending);
    if (!state.idle) await writeJson(store, keys.record(runner.project, runner.runId), result);
  }
  if (result) await announce(runtime, runner, result, state?.idle === true);
  const held = run ? leaseKeys(runtime, run) : [keys.lease(runner.project, runner.execution.formula)];
  for (const key of held) await releaseLease(store, key, runner);
  // A broken run keeps its checkpoints for a redrive.
  if (state?.result && result) {
    for (const { key } of await store.list(keys.work(runner.project, runner.runId))) await store.delete(key);
  }
  return result;
}

function unlessMisconfigured<T>(lookUp: () => T): T | undefined {
  try {
    return lookUp();
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

/** A failed clean-up is logged and no more: it must not keep the lease from the next run. */
async function cleanUp(runtime: Runtime, run: Run, state: RunState, ending: Ending): Promise<void> {
  const deadline = new Date(runtime.clock.now().getTime() + CLEANUP_MINUTES * MINUTE);
  const signal = AbortSignal.timeout(CLEANUP_MINUTES * MINUTE);
  const fault = ending.status === "failed" && state.fault?.isPermanent ? state.fault.message : undefined;
  for (const step of run.formula.steps) {
    const progress = state.steps.find(({ id }) => id === step.id);
    if (!progress || progress.outcome) continue;
    const context = { ...stepContext(runtime, { run, state, step, deadline, signal }), fault };
    try {
      const kind = kindOf(runtime, step);
      if (progress.begun || kind.cleansUpAfterEarlierFaults)
        await (await kind.load()).cleanup?.(context, runtime.ports(context));
    } catch (error) {
      context.log.warn(`Could not clean up after step ${step.id} of ${run.runId}: ${messageOf(error)}`);
    }
  }
}

function brokenResult(runtime: Runtime, state: RunState, ending: Ending): RunResult {
  const cause =
    (ending.status === "failed" ? state.fault?.message : undefined) ?? ending.cause ?? ENDINGS[ending.status];
  return summarise(state, runtime.clock.now(), { outcome: "error", reason: runtime.redactor.redact(cause) });
}

/** A run that never began: its input was refused, or it was stopped first. */
async function recordUnbegun(
  runtime: Runtime,
  runner: Runner,
  run: Run | undefined,
  ending: Ending,
): Promise<RunResult | undefined> {
  const key = keys.record(runner.project, runner.runId);
  if (ending.status === "succeeded") return undefined;
  const formula = runtime.formulas.find(({ name }) => name === runner.execution.formula);
  const stepIds = formula?.steps.map((step) => step.id) ?? [];
  const dryRun = run ? isDryRun(run) : runner.execution.input.dryRun === true;
  const state = freshState(runner, { dryRun, stepIds });
  const result = brokenResult(runtime, state, ending);
  if (!(await writeJson(runtime.store, key, result, { ifAbsent: true }))) {
    return readJson(runtime.store, key, runResultSchema);
  }
  // A redrive needs a state to resume from, or it would take the record for another execution's.
  await writeJson(runtime.store, stateKey(runner), { ...state, finished: true }, { ifAbsent: true });
  return result;
}

async function announce(runtime: Runtime, runner: Runner, result: RunResult, idle: boolean): Promise<void> {
  const { store, listeners } = runtime;
  await noteLatest(store, result, { idle }).catch(warning(runtime, runner, "note the run for the status"));
  if (!listeners || idle) return;
  await postNews(store, runner.execution, result).catch(warning(runtime, runner, "keep the run's news"));
}

async function tellListeners(runtime: Runtime, runner: Runner): Promise<void> {
  const { store, listeners } = runtime;
  if (!listeners) return;
  const warn = warning(runtime, runner, "send a notification");
  for (const news of (await takeNews(store, runner.project).catch(warn)) ?? []) {
    for (const listener of listeners) await Promise.resolve(news).then(listener).catch(warn);
  }
}

/** What follows a run's record must not fail the run or keep its lease, so its faults are only logged. */
function warning(runtime: Runtime, runner: Runner, what: string): (error: unknown) => undefined {
  return (error) => void runLog(runtime, runner).warn(`Could not ${what}: ${messageOf(error)}`);
}
