import type { Store } from "../../adapters/store/store.ts";
import { type Clock, DAY, MINUTE, minuteOf } from "../../base/clock.ts";
import { InputError, messageOf } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import type { Deployment } from "../../config/config.ts";
import type { KindSpec } from "../../config/formula/formula.ts";
import { runnerOf } from "../../engine/identity.ts";
import { FLEET, keys } from "../../engine/keys.ts";
import { describePause, pauseOver } from "../../engine/pause.ts";
import type { Execution } from "../../engine/protocol.ts";
import type {
  DueRuns,
  EndedRun,
  PendingRun,
  ReadOnlySite,
  Site,
  StartRequest,
  Timing,
  Watcher,
} from "../../engine/site.ts";
import { type RunState, readState } from "../../engine/state.ts";
import { findRun, listStates, loadState } from "./runs.ts";
import { lastFiring } from "./times.ts";

/** A start that was missed, as while the machine was off, is made up for within this time. */
const CATCH_UP_MS = DAY;

/** A pause holds back only what is scheduled, so here it is no more than a warning. */
export async function startRun(
  site: Site,
  { at, ...rest }: Omit<StartRequest, "project"> & { at: Date | undefined },
  watcher: Watcher,
): Promise<EndedRun | PendingRun> {
  const pause = await pauseOver(site.store, (site.projects.length === 1 && site.projects[0]) || FLEET);
  if (pause) watcher.log.warn(describePause(pause));
  const request = { project: site.chosen, ...rest };
  return at ? site.startAt(request, at, watcher) : site.start(request, watcher);
}

export async function waitUntil(at: Date, clock: Clock, { log, signal }: Watcher): Promise<void> {
  log.info(`Waiting until ${minuteOf(at)} UTC. Without AWS, this command has to keep running.`);
  // In short sleeps, since a timer stands still while a laptop does.
  for (let left = 1; left > 0; left = at.getTime() - clock.now().getTime()) {
    await clock.sleep(Math.min(left, MINUTE), signal).catch(() => {
      throw new InputError("Stopped before the time came. Nothing was started.");
    });
  }
}

interface DueNeeds {
  store: Store;
  clock: Clock;
  deployment: Deployment;
  kinds: readonly KindSpec[];
  newExecutionId(): string;
  drive(execution: Execution): Promise<EndedRun>;
  signal: AbortSignal | undefined;
}

/**
 * Does for this machine what the Scheduler does on AWS: runs, one at a time, whatever has come due and has not begun.
 * A run's id is its scheduled time, so any number of calls start it once. One that cannot begin stops no other.
 */
export async function startDue(timings: readonly Timing[], needs: DueNeeds): Promise<DueRuns> {
  const { store, clock, deployment, kinds, signal } = needs;
  const { projects } = deployment.config;
  const onlyProject = projects.length === 1 ? projects[0]?.name : undefined;
  const now = clock.now();
  const runs: EndedRun[] = [];
  const faults: string[] = [];
  for (const { project: scope, formula, cron } of timings) {
    const due = lastFiring(cron, now);
    if (signal?.aborted || now.getTime() - due.getTime() >= CATCH_UP_MS) continue;
    const input = { project: scope === FLEET ? onlyProject : scope, scheduledTime: due.toISOString() };
    const execution = { id: needs.newExecutionId(), redrives: 0, formula, input, startedAt: clock.now().toISOString() };
    try {
      const runner = runnerOf({ ...deployment, kinds }, execution);
      if ((await store.get(keys.record(runner.project, runner.runId))) ?? (await readState(store, runner))) continue;
      runs.push(await needs.drive(execution));
    } catch (error) {
      faults.push(`${scope}, ${formula}: ${messageOf(error)}`);
    }
  }
  return { runs, faults };
}

/** The state that a retry resumes from. Throws the reason when there is none. */
export async function findResumable(site: ReadOnlySite, name: string | undefined): Promise<RunState> {
  const { result, condition, state } = await findRun(site, name);
  const { project, runId, formula, outcome } = result;
  const again = `goblin start ${formula}${project === FLEET ? "" : ` --project ${project}`}${site.flags}`;
  if (condition === "running")
    throw new InputError(`${project}/${runId} is still running, so there is nothing to retry.`);
  if (condition === "ended" && outcome !== "error") {
    const how = { passed: "it passed", failed: "its gate failed", skipped: "it was skipped" }[outcome];
    throw new InputError(`${project}/${runId} is not broken: ${how}. For a new run: ${again}`);
  }
  if (!state) throw new InputError(`The checkpoints of ${project}/${runId} are gone. For a new run: ${again}`);
  return state;
}

function newsOf({ steps, waits, fault }: RunState): string[] {
  return [
    ...(waits > 0 ? ["Waiting for another run to end."] : []),
    ...steps.flatMap(({ id, begun, outcome, report }) => [
      ...(begun ? [`${id}: started`] : []),
      ...(outcome ? [`${id}: ${outcome}. ${report.reason ?? ""}`.trim()] : []),
    ]),
    ...(fault && !fault.isPermanent ? [`Trying again after: ${fault.message}`] : []),
  ];
}

/** Follows a run that is elsewhere. Each call tells what has happened since the last, and returns the run's state. */
export function progressOf(
  store: Store,
  { project = FLEET, execution, log }: { project: string | undefined; execution: string; log: Log },
): () => Promise<RunState | undefined> {
  const others = new Set<string>();
  const told = new Set<string>();
  let known: RunState | undefined;

  async function find(): Promise<RunState | undefined> {
    for (const key of await listStates(store, [project])) {
      const state = others.has(key.runId) ? undefined : await loadState(store, key);
      if (state?.execution.id === execution) return state;
      others.add(key.runId);
    }
    return undefined;
  }

  return async () => {
    known = (await (known ? loadState(store, known) : find())) ?? known;
    for (const line of known ? newsOf(known) : []) {
      if (!told.has(line)) log.info(line);
      told.add(line);
    }
    return known;
  };
}
