import { InputError } from "../base/errors.ts";
import type { LaunchQueue } from "../launcher/queue.ts";
import { driveLocally } from "../run/local-driver.ts";
import type { Execution } from "../run/protocol.ts";
import type { RunResult } from "../run/result.ts";
import { createEngine } from "./engine.ts";
import type { Host } from "./host.ts";
import { localExecutionId } from "./machine.ts";

export interface LocalResult extends RunResult {
  /** The runs that it dispatched, which have been carried out too. */
  experiments?: RunResult[];
}

export function newExecution({ clock }: Host, formula: string, input: Execution["input"]): Execution {
  return { id: localExecutionId(), redrives: 0, formula, input, startedAt: clock.now().toISOString() };
}

/** Drives an execution to its end, and then whatever it dispatched, one at a time. */
export async function carryOut(
  host: Host & { launches: LaunchQueue },
  first: Execution,
  signal: AbortSignal | undefined,
): Promise<LocalResult> {
  const engine = createEngine(host);
  function drive(execution: Execution): Promise<RunResult> {
    const formula = host.deployment.formulas.find(({ name }) => name === execution.formula);
    if (!formula) throw new InputError(`There is no formula called "${execution.formula}" any more.`);
    const { repoFolder, useModel, jobKeys = [] } = host.local ?? {};
    const local = { repoFolder, noModel: !useModel && jobKeys.length === 0 };
    return driveLocally({
      engine,
      execution: { ...execution, local },
      formula,
      clock: host.clock,
      log: host.log,
      signal,
    });
  }

  const result = await drive(first);
  const experiments: RunResult[] = [];
  for (const { formula, input } of host.launches.drain()) {
    // Their claims name this process, so the poller starts them again once it has gone.
    if (signal?.aborted) break;
    experiments.push(await drive(newExecution(host, formula, input)));
  }
  return experiments.length > 0 ? { ...result, experiments } : result;
}
