import type { Command } from "commander";
import { minuteOf } from "../base/clock.ts";
import { InputError } from "../base/errors.ts";
import type { RunResult } from "../engine/result.ts";
import type { DueRuns, EndedRun, PendingRun, Site, Watcher } from "../engine/site.ts";
import { collect } from "./flags.ts";
import { progressLog, stoppable } from "./progress.ts";
import { EXIT_CODES, parseVars } from "./run.ts";
import { describeRun } from "./run-view.ts";
import { RUN_ARGUMENT, type SiteFlags, siteCommand, siteOf } from "./site.ts";
import { printable, type Terminal } from "./terminal.ts";
import { printJson } from "./view.ts";

const NO_MODEL_OPTION = ["--no-model", "on this machine, use the rules alone"] as const;
const DETACH_OPTION = ["--detach", "on AWS, do not wait for the end"] as const;

interface StartFlags extends SiteFlags {
  var?: string[] | undefined;
  dryRun?: boolean | undefined;
  at?: string | undefined;
  due?: boolean | undefined;
  detach?: boolean | undefined;
}

export function addStartCommand(program: Command, terminal: Terminal): void {
  siteCommand(program, "start", "Start a run and follow it, now or later")
    .argument("[formula]", "default: run-predictor")
    .option("--var <name=value>", "set a variable of the formula; repeat it for each", collect)
    .option("--dry-run", "show the issues, and write nothing to the forge")
    .option("--at <time>", "such as 18:30, 2027-01-04T09:00 (both UTC) or +2h")
    .option("--due", "on this machine, run all that the schedules have made due")
    .option(...NO_MODEL_OPTION)
    .option(...DETACH_OPTION)
    .action(async (formula, flags) => {
      process.exitCode = await runStart(formula, flags, terminal);
    });
}

export function addRetryCommand(program: Command, terminal: Terminal): void {
  siteCommand(program, "retry", "Resume a broken or killed run at the step where it stopped")
    .argument(...RUN_ARGUMENT)
    .option(...NO_MODEL_OPTION)
    .option(...DETACH_OPTION)
    .action(async (name, flags) => {
      process.exitCode = await runRetry(name, flags, terminal);
    });
}

async function runStart(formula: string | undefined, flags: StartFlags, terminal: Terminal): Promise<number> {
  const { parseAt, startRun } = await import("../features/operate/index.ts");
  await checkFlags(flags, terminal);
  const vars = parseVars(flags.var);
  const at = flags.at === undefined ? undefined : parseAt(flags.at, new Date());
  const site = await siteOf(flags, terminal);
  const { startDue } = site;
  if (flags.due && startDue) {
    return withProgress(flags, terminal, {
      work: ({ log, signal }) =>
        startDue(formula, { signal, log: terminal.stderr.isTTY ? log : { ...log, info: () => {} } }),
      tell: (due) => concludeDue(due, site, flags, terminal),
    });
  }
  return withProgress(flags, terminal, {
    work: (watcher) => startRun(site, { formula, vars, dryRun: flags.dryRun, at }, watcher),
    tell: (outcome) => conclude(outcome, site, flags, terminal),
  });
}

async function runRetry(name: string | undefined, flags: StartFlags, terminal: Terminal): Promise<number> {
  const { findResumable } = await import("../features/operate/index.ts");
  await checkFlags(flags, terminal);
  const site = await siteOf(flags, terminal);
  const state = await findResumable(site, name);
  return withProgress(flags, terminal, {
    work: (watcher) => site.retry(state, watcher),
    tell: (outcome) => conclude(outcome, site, flags, terminal),
  });
}

async function checkFlags(flags: StartFlags, { env }: Terminal): Promise<void> {
  const { deploymentNamed } = await import("../host/site.ts");
  const onAws = deploymentNamed({ ...flags, env }) !== undefined;
  const slips: [unknown, string][] = [
    [onAws && flags.due, "--due is for this machine. On AWS the schedules start runs themselves."],
    [onAws && flags.model === false, "--no-model is for this machine. A run on AWS always uses the model."],
    [!onAws && flags.detach, "--detach needs --aws. On this machine a run lasts only as long as its command."],
    [
      flags.due && (flags.at ?? flags.var ?? flags.dryRun),
      "--due runs what goblin.toml schedules. Leave out --at, --var and --dry-run.",
    ],
  ];
  const [, message] = slips.find(([applies]) => applies) ?? [];
  if (message) throw new InputError(message);
}

/** Shows the progress of `work`, and then has `tell` print its outcome and choose the exit code. */
function withProgress<T>(
  { detach }: StartFlags,
  terminal: Terminal,
  { work, tell }: { work(watcher: Watcher): Promise<T>; tell(outcome: T): Promise<number> },
): Promise<number> {
  const log = progressLog(terminal);
  return stoppable(terminal, async (signal) => tell(await work({ log, signal, detach }).finally(() => log.stop())));
}

async function conclude(
  outcome: EndedRun | PendingRun,
  site: Site,
  flags: StartFlags,
  terminal: Terminal,
): Promise<number> {
  if (flags.json) printJson(outcome, terminal);
  if (!("arn" in outcome)) {
    for (const run of [outcome, ...(outcome.experiments ?? [])]) await printRun(run, site, flags, terminal);
    return EXIT_CODES[outcome.outcome];
  }
  const news = outcome.at
    ? `Scheduled for ${minuteOf(outcome.at)} UTC. The schedule deletes itself once it has fired.`
    : `The run goes on in AWS. To see how it is doing: goblin runs${site.flags}`;
  if (!flags.json) terminal.stdout.write(`${news}\n${outcome.arn}\n`);
  // Whoever broke off the watching has no outcome to rely on.
  return outcome.at || flags.detach ? 0 : EXIT_CODES.error;
}

/** Says nothing when nothing happened, since cron mails whatever a command prints. */
async function concludeDue(
  { runs, faults }: DueRuns,
  site: Site,
  flags: StartFlags,
  terminal: Terminal,
): Promise<number> {
  const { stderr } = terminal;
  const { printFault } = await import("./faults.ts");
  if (flags.json) printJson({ runs, faults }, terminal);
  const all = runs.flatMap((run) => [run, ...(run.experiments ?? [])]);
  for (const run of all) if (run.outcome !== "skipped" || stderr.isTTY) await printRun(run, site, flags, terminal);
  for (const fault of faults) printFault(fault, terminal);
  if (stderr.isTTY && all.length + faults.length === 0) stderr.write("Nothing is due.\n");
  return Math.max(faults.length > 0 ? EXIT_CODES.error : 0, ...all.map(({ outcome }) => EXIT_CODES[outcome]));
}

async function printRun(run: RunResult, site: Site, { json }: StartFlags, terminal: Terminal): Promise<void> {
  const { stdout } = terminal;
  if (!json) stdout.write(describeRun(run, terminal, (project, file) => site.store.locate(`${project}/${file}`)));
  if (run.outcome !== "error") return;
  const { printFault } = await import("./faults.ts");
  printFault(run.reason, terminal);
  if (!json)
    stdout.write(`Once that is put right: goblin retry ${printable(`${run.project}/${run.runId}`)}${site.flags}\n`);
}
