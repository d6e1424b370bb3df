import * as z from "zod";
import { readJson, updateJson } from "../adapters/store/json.ts";
import type { Store } from "../adapters/store/store.ts";
import { SECOND } from "../base/clock.ts";
import { InputError } from "../base/errors.ts";
import { shortHash } from "../base/hash.ts";
import { type Run, type Runner, runnerSchema, sameAttempt } from "./identity.ts";
import { keys } from "./keys.ts";
import { MAX_WAIT_SECONDS } from "./protocol.ts";
import type { Machine, Runtime } from "./runtime.ts";
import { OvertakenError } from "./state.ts";

// Covers the delay before a retry, a cold start, and clocks that disagree.
const MARGIN_SECONDS = 120;

export const leaseSchema = z.object({
  schemaVersion: z.literal(1),
  holder: runnerSchema,
  expiresAt: z.string(),
  /** Earlier holders that never let go. They stay here until they have been finished. */
  dead: z.array(runnerSchema),
});
type Lease = z.infer<typeof leaseSchema>;

/** Every run takes its leases in this order, so that no two wait for each other. */
export function leaseKeys(runtime: Runtime, run: Run): string[] {
  const { name, exclusive } = run.formula;
  const own = keys.lease(run.project, name);
  return exclusive ? [own, keys.groupLease(runtime.groupScope(run.settings), exclusive)] : [own];
}

/** When a lease runs out if it is renewed by an invocation that ends at `deadline`. */
function leaseEnd(deadline: Date): string {
  return new Date(deadline.getTime() + (MAX_WAIT_SECONDS + MARGIN_SECONDS) * SECOND).toISOString();
}

export function isHeldBy(lease: Lease, runner: Runner): boolean {
  return sameAttempt(lease.holder.execution, runner.execution);
}

/** Takes or renews the lease if it can. Returns it as it then stands, whoever holds it. */
export async function takeLease(runtime: Runtime, key: string, runner: Runner, deadline: Date): Promise<Lease> {
  const { store, clock } = runtime;
  const { project, runId, execution } = runner;
  const machine = runtime.machine && (await followingResumers(store, runtime.machine));
  const holder = { project, runId, execution };
  const mine: Lease = { schemaVersion: 1, holder, expiresAt: leaseEnd(deadline), dead: [] };
  const lease = await updateJson(store, key, leaseSchema, (current) => {
    if (!current) return mine;
    const held = current.holder.execution;
    if (held.id === execution.id) return held.redrives > execution.redrives ? current : { ...mine, dead: current.dead };
    const isOver = new Date(current.expiresAt) <= clock.now() || machine?.hasEnded(held.id);
    return isOver ? { ...mine, dead: [...current.dead, current.holder] } : current;
  });
  return lease ?? mine;
}

/** Leaves alone a lease that someone else holds, and says whether it was the runner's. */
async function changeOwn(
  store: Store,
  key: string,
  runner: Runner,
  change: (lease: Lease) => Lease | null,
): Promise<boolean> {
  let own = false;
  await updateJson(store, key, leaseSchema, (current) => {
    own = current !== undefined && isHeldBy(current, runner);
    return current && own ? change(current) : current;
  });
  return own;
}

export async function renewLeases(runtime: Runtime, run: Run, deadline: Date): Promise<void> {
  for (const key of leaseKeys(runtime, run)) {
    const renewed = await changeOwn(runtime.store, key, run, (lease) => ({ ...lease, expiresAt: leaseEnd(deadline) }));
    if (!renewed) throw new OvertakenError();
  }
}

export async function forgetDead(store: Store, key: string, runner: Runner): Promise<void> {
  await changeOwn(store, key, runner, (lease) => ({ ...lease, dead: [] }));
}

/** Lets the next run in at once, while still naming this one, in case its `finish` never comes. */
export async function lapseLeases(runtime: Runtime, run: Run): Promise<void> {
  for (const key of leaseKeys(runtime, run)) await changeOwn(runtime.store, key, run, lapsed);
}

export async function releaseLease(store: Store, key: string, runner: Runner): Promise<void> {
  await changeOwn(store, key, runner, (lease) => (lease.dead.length > 0 ? lapsed(lease) : null));
}

function lapsed(lease: Lease): Lease {
  return { ...lease, expiresAt: new Date(0).toISOString() };
}

// A local run keeps its execution's id when it is retried, and that id names a process which has gone. Without a note
// of the process that has taken over, the next run would take it for dead and seize its lease.

const resumerSchema = z.object({ schemaVersion: z.literal(1), execution: z.string(), process: z.string() });

/** The machine, but an execution that was resumed lasts as long as the process that resumed it. */
export async function followingResumers(store: Store, machine: Machine): Promise<Machine> {
  const processes = new Map<string, string>();
  for (const { key } of await store.list(keys.resumers)) {
    const note = await readJson(store, key, resumerSchema);
    if (note) processes.set(note.execution, note.process);
  }
  return { ...machine, hasEnded: (id) => machine.hasEnded(processes.get(id) ?? id) };
}

/** Does `work` as the one process that carries on the runner's execution. `process` has the form of an execution's id. */
export async function asResumer<T>(
  { store, machine, runner, process }: { store: Store; machine: Machine; runner: Runner; process: string },
  work: () => Promise<T>,
): Promise<T> {
  const key = `${keys.resumers}${shortHash(runner.execution.id, 16)}.json`;
  await updateJson(store, key, resumerSchema, (current) => {
    if (current && !machine.hasEnded(current.process)) {
      throw new InputError(`${runner.runId} is being retried already. If it is not, remove ${store.locate(key)}.`);
    }
    return { schemaVersion: 1 as const, execution: runner.execution.id, process };
  });
  try {
    return await work();
  } finally {
    await store.delete(key);
  }
}
