import { z } from "zod";
import { MINUTE } from "../../functions/base/clock.ts";
import { silentLog } from "../../functions/base/log.ts";
import { Redactor } from "../../functions/base/redact.ts";
import type { Project } from "../../functions/config/config.ts";
import type { Formula, Step } from "../../functions/config/formula/formula.ts";
import { finish } from "../../functions/engine/finish.ts";
import { invoke } from "../../functions/engine/invoke.ts";
import { driveLocally } from "../../functions/engine/local-driver.ts";
import type { Engine, Execution } from "../../functions/engine/protocol.ts";
import type { Runtime } from "../../functions/engine/runtime.ts";
import type { StepCode, StepOutcome } from "../../functions/engine/step.ts";
import { fakeClock } from "../support/clock.ts";
import { memoryStore } from "../support/memory-store.ts";

export const done = async (): Promise<StepOutcome> => ({ status: "done" });

type StepSeed = StepCode<object>["run"] | (StepCode<object> & Pick<Step, "when">);

export interface Setup {
  formula?: Partial<Formula>;
  project?: Partial<Project>;
  runtime?: Partial<Runtime<object>>;
}

/** An engine for formulas `job` and `other`, whose steps are the given functions. */
export function engineWith(seeds: Record<string, StepSeed>, setup: Setup = {}) {
  const codes = Object.entries(seeds).map(([id, seed]) => ({
    id,
    ...(typeof seed === "function" ? { run: seed } : seed),
  }));
  const steps = codes.map(({ id, when }) => ({ id, title: id, description: "", uses: id, with: {}, when }));
  const base = { description: "", dispatchable: false, contextFiles: [], vars: {}, steps };
  const formula: Formula = { name: "job", ...base, ...setup.formula };
  const project = {
    name: "shop",
    trusted: [],
    dispatch: true,
    dryRun: false,
    runUsd: 2,
    formulas: {},
    ...setup.project,
  };
  const store = memoryStore();
  const clock = fakeClock();
  const lambda = { memoryMb: 128, timeoutSeconds: 900 };
  const runtime: Runtime<object> = {
    config: { projects: [project], prices: {} },
    formulas: [formula, { ...formula, name: "other" }],
    kinds: codes.map((code) => ({
      name: code.id,
      settings: z.strictObject({}),
      ports: [],
      secrets: [],
      lambda,
      load: async () => code,
    })),
    store,
    clock,
    log: silentLog,
    redactor: new Redactor(),
    ports: () => ({}),
    groupScope: ({ name }) => name,
    ...setup.runtime,
  };
  const engine: Engine = {
    invoke: (invocation) => invoke(runtime, invocation),
    finish: (execution, ending) => finish(runtime, execution, ending),
  };
  let executions = 0;
  const execution = (changes: Partial<Execution> = {}): Execution => ({
    id: `execution-${++executions}`,
    redrives: 0,
    formula: "job",
    input: {},
    startedAt: clock.now().toISOString(),
    ...changes,
  });
  return {
    store,
    clock,
    runtime,
    execution,
    finish: engine.finish,
    step: (execution: Execution, stepId: string) =>
      engine.invoke({ execution, stepId, deadline: new Date(clock.now().getTime() + 15 * MINUTE) }),
    drive: (given = execution(), signal?: AbortSignal) =>
      driveLocally({ engine, execution: given, formula, clock, log: silentLog, signal }),
  };
}
