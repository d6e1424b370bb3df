import { resolve } from "node:path";
import { InputError, messageOf } from "../base/errors.ts";
import { environmentRedactor } from "../config/environment.ts";
import { DEFAULT_STATE_FOLDER } from "../config/home.ts";
import { PREDICTOR } from "../config/resolve.ts";
import { NO_USAGE, type Outcome, type RunResult } from "../engine/result.ts";
import type { LocalResult } from "../host/local/run.ts";
import { type RunOptions, run } from "../host/local/run.ts";
import { printFault } from "./faults.ts";
import { parseDollars } from "./flags.ts";
import { progressLog, stoppable } from "./progress.ts";
import { describeRun } from "./run-view.ts";
import type { Terminal } from "./terminal.ts";
import { printable } from "./terminal.ts";

export interface RunFlags extends Pick<RunOptions, "project" | "repo" | "config" | "state" | "dryRun" | "model"> {
  var?: string[];
  maxSpend?: string;
  json?: boolean;
}

export const EXIT_CODES: Readonly<Record<Outcome, number>> = { passed: 0, skipped: 0, failed: 1, error: 2 };

export function parseVars(assignments: readonly string[] = []): Record<string, string> {
  return Object.fromEntries(
    assignments.map((assignment) => {
      const equals = assignment.indexOf("=");
      if (equals < 1) throw new InputError("--var takes NAME=VALUE, such as --var focus=checkout.");
      return [assignment.slice(0, equals), assignment.slice(equals + 1)];
    }),
  );
}

/** Programs get a result of the usual shape even when no run began. */
function unbegun(reason: string, formula: string | undefined, flags: RunFlags): RunResult {
  const now = new Date().toISOString();
  const names = {
    runId: "",
    project: flags.project ?? "",
    formula: formula ?? PREDICTOR,
    dryRun: flags.dryRun === true,
  };
  const nothing = { analyst: null, steps: [], filed: [], rejected: [], evidence: [], usage: NO_USAGE };
  return { schemaVersion: 1, ...names, outcome: "error", reason, ...nothing, startedAt: now, finishedAt: now };
}

export function runCommand(formula: string | undefined, flags: RunFlags, terminal: Terminal): Promise<number> {
  const { env, cwd } = terminal;
  return stoppable(terminal, async (signal) => {
    const log = progressLog(terminal);
    const begin = async (): Promise<LocalResult> =>
      run({
        ...flags,
        formula,
        vars: parseVars(flags.var),
        maxSpend: parseDollars(flags.maxSpend),
        env,
        cwd,
        log,
        signal,
      });
    const result = await begin().catch((error: unknown) =>
      unbegun(environmentRedactor(env).redact(messageOf(error)), formula, flags),
    );
    log.stop();
    return conclude(result, flags, terminal);
  });
}

function conclude(result: LocalResult, flags: RunFlags, terminal: Terminal): number {
  const { cwd, stdout, stderr } = terminal;
  const locate = (project: string, evidence: string): string =>
    resolve(cwd, flags.state ?? DEFAULT_STATE_FOLDER, project, evidence);
  if (flags.json) stdout.write(`${JSON.stringify(result)}\n`);
  else if (result.outcome !== "error" || result.filed.length > 0 || result.analyst)
    stdout.write(describeRun(result, terminal, locate));
  for (const experiment of flags.json ? [] : (result.experiments ?? [])) {
    stdout.write(describeRun(experiment, terminal, locate));
    if (experiment.outcome === "error") stderr.write(`${experiment.formula}: ${printable(experiment.reason)}\n`);
  }
  if (result.outcome === "error") printFault(result.reason, terminal);
  return EXIT_CODES[result.outcome];
}
