import { InputError } from "../base/errors.ts";
import { FLEET } from "../engine/keys.ts";
import { describePause, pauseOver } from "../engine/pause.ts";
import type { RunResult } from "../engine/result.ts";
import type { EndedRun, PendingRun, Site, Watcher } from "../engine/site.ts";
import { findRun, resumable } from "../features/operate/runs.ts";
import { minuteOf, parseAt } from "../features/operate/times.ts";
import { deploymentNamed } from "../host/site.ts";
import { printFault } from "./faults.ts";
import { progressLog, stoppable } from "./progress.ts";
import { EXIT_CODES, parseVars } from "./run.ts";
import { describeRun } from "./run-view.ts";
import { printJson, type SiteFlags, siteOf } from "./site.ts";
import type { Terminal } from "./terminal.ts";
import { printable } from "./terminal.ts";

interface StartFlags extends SiteFlags {
  var?: string[] | undefined;
  dryRun?: boolean | undefined;
  at?: string | undefined;
  due?: boolean | undefined;
  detach?: boolean | undefined;
}

function checkFlags(flags: StartFlags, { env }: Terminal): void {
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
function watched<T>(
  { detach }: StartFlags,
  terminal: Terminal,
  { work, tell }: { work(watcher: Watcher): Promise<T>; tell(outcome: T): number },
): Promise<number> {
  const log = progressLog(terminal);
  return stoppable(terminal, async (signal) => tell(await work({ log, signal, detach }).finally(() => log.stop())));
}

function printRun(run: RunResult, site: Site, { json }: StartFlags, terminal: Terminal): void {
  const { stdout } = terminal;
  if (!json) stdout.write(describeRun(run, terminal, (project, file) => site.store.locate(`${project}/${file}`)));
  if (run.outcome !== "error") return;
  printFault(run.reason, terminal);
  if (!json)
    stdout.write(`Once that is put right: goblin retry ${printable(`${run.project}/${run.runId}`)}${site.flags}\n`);
}

function conclude(outcome: EndedRun | PendingRun, site: Site, flags: StartFlags, terminal: Terminal): number {
  if (flags.json) printJson(outcome, terminal);
  if (!("arn" in outcome)) {
    for (const run of [outcome, ...(outcome.experiments ?? [])]) printRun(run, site, flags, terminal);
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
function concludeDue(
  { runs, faults }: { runs: EndedRun[]; faults: string[] },
  site: Site,
  flags: StartFlags,
  terminal: Terminal,
): number {
  const { stderr } = terminal;
  if (flags.json) printJson({ runs, faults }, terminal);
  const all = runs.flatMap((run) => [run, ...(run.experiments ?? [])]);
  for (const run of all) if (run.outcome !== "skipped" || stderr.isTTY) printRun(run, site, flags, terminal);
  for (const fault of faults) printFault(fault, terminal);
  if (stderr.isTTY && all.length + faults.length === 0) stderr.write("Nothing is due.\n");
  return Math.max(faults.length > 0 ? EXIT_CODES.error : 0, ...all.map(({ outcome }) => EXIT_CODES[outcome]));
}

async function startAllDue(
  formula: string | undefined,
  site: Site,
  flags: StartFlags,
  terminal: Terminal,
): Promise<number> {
  const { env, cwd, stderr } = terminal;
  const { startDue } = await import("../features/operate/start.ts");
  return watched(flags, terminal, {
    work: ({ log, signal }) =>
      startDue({ ...flags, formula, env, cwd }, { signal, log: stderr.isTTY ? log : { ...log, info: () => {} } }),
    tell: (due) => concludeDue(due, site, flags, terminal),
  });
}

export async function startCommand(
  formula: string | undefined,
  flags: StartFlags,
  terminal: Terminal,
): Promise<number> {
  checkFlags(flags, terminal);
  const vars = parseVars(flags.var);
  const at = flags.at === undefined ? undefined : parseAt(flags.at, new Date());
  const site = await siteOf(flags, terminal);
  if (flags.due) return startAllDue(formula, site, flags, terminal);
  const pause = await pauseOver(site.store, (site.projects.length === 1 && site.projects[0]) || FLEET);
  const start = { project: site.chosen, formula, vars, dryRun: flags.dryRun };
  return watched(flags, terminal, {
    work: async (watcher) => {
      if (pause) watcher.log.warn(describePause(pause));
      return at ? site.startAt(start, at, watcher) : site.start(start, watcher);
    },
    tell: (outcome) => conclude(outcome, site, flags, terminal),
  });
}

export async function retryCommand(name: string | undefined, flags: StartFlags, terminal: Terminal): Promise<number> {
  checkFlags(flags, terminal);
  const site = await siteOf(flags, terminal);
  const state = resumable(site, await findRun(site, name));
  return watched(flags, terminal, {
    work: (watcher) => site.retry(state, watcher),
    tell: (outcome) => conclude(outcome, site, flags, terminal),
  });
}
