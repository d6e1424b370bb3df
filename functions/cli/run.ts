import { resolve } from "node:path";
import type { Command } from "commander";
import { InputError } from "../base/errors.ts";
import type { Outcome } from "../engine/result.ts";
import type { LocalResult } from "../host/local/run.ts";
import { aboutProject, collect, type ProjectFlags, parseDollars } from "./flags.ts";
import { progressLog, stoppable } from "./progress.ts";
import { describeRun } from "./run-view.ts";
import { printable, type Terminal } from "./terminal.ts";

export const EXIT_CODES: Readonly<Record<Outcome, number>> = { passed: 0, skipped: 0, failed: 1, error: 2 };

interface RunFlags extends ProjectFlags {
  var?: string[];
  dryRun?: boolean;
  model?: boolean;
  maxSpend?: string;
}

export function addRunCommand(program: Command, terminal: Terminal): void {
  aboutProject(program.command("run"))
    .description("Run a formula on this machine")
    .argument("[formula]", "a name or a path (default: run-predictor)")
    .option("--var <name=value>", "set a variable of the formula; repeat it for each", collect)
    .option("--dry-run", "show the issues, and write nothing to the forge")
    .option("--no-model", "use the rules alone")
    .option("--max-spend <usd>", "the most that the run may spend (default: run_usd, or 2)")
    .action(async (formula, flags) => {
      process.exitCode = await runCommand(formula, flags, terminal);
    });
}

export function parseVars(assignments: readonly string[] = []): Record<string, string> {
  return Object.fromEntries(
    assignments.map((assignment) => {
      const equals = assignment.indexOf("=");
      if (equals < 1) throw new InputError("--var takes NAME=VALUE, such as --var focus=checkout.");
      return [assignment.slice(0, equals), assignment.slice(equals + 1)];
    }),
  );
}

async function runCommand(formula: string | undefined, flags: RunFlags, terminal: Terminal): Promise<number> {
  const { env, cwd } = terminal;
  const [{ run, unbegunResult }, { DEFAULT_STATE_FOLDER }, { printFault }] = await Promise.all([
    import("../host/local/run.ts"),
    import("../config/home.ts"),
    import("./faults.ts"),
  ]);
  return stoppable(terminal, async (signal) => {
    const log = progressLog(terminal);
    const options = { ...flags, formula, maxSpend: parseDollars(flags.maxSpend), env, cwd, log, signal };
    let result: LocalResult;
    try {
      result = await run({ ...options, vars: parseVars(flags.var) });
    } catch (error) {
      result = unbegunResult(error, options);
    }
    log.stop();

    if (flags.json) terminal.stdout.write(`${JSON.stringify(result)}\n`);
    else showRuns(result, resolve(cwd, flags.state ?? DEFAULT_STATE_FOLDER), terminal);
    if (result.outcome === "error") printFault(result.reason, terminal);
    return EXIT_CODES[result.outcome];
  });
}

/** The run, unless it broke before it did anything, and then the experiments that it led to. */
function showRuns(result: LocalResult, stateFolder: string, terminal: Terminal): void {
  const { stdout, stderr } = terminal;
  const locate = (project: string, evidence: string): string => resolve(stateFolder, project, evidence);
  if (result.outcome !== "error" || result.filed.length > 0 || result.analyst) {
    stdout.write(describeRun(result, terminal, locate));
  }
  for (const experiment of result.experiments ?? []) {
    stdout.write(describeRun(experiment, terminal, locate));
    if (experiment.outcome === "error") stderr.write(`${experiment.formula}: ${printable(experiment.reason)}\n`);
  }
}
