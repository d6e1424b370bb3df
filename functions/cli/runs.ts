import type { Command } from "commander";
import { minuteOf } from "../base/clock.ts";
import { plural } from "../base/text.ts";
import type { Site } from "../engine/site.ts";
import type { RunList } from "../features/operate/index.ts";
import { LIMIT_OPTION, parseLimit, type SiteFlags, siteCommand, siteOf } from "./flags.ts";
import type { Screen, Terminal } from "./terminal.ts";
import { cell, money, openScreen, outcomeWord, page, printJson, span, table, warnOf } from "./view.ts";

type RunsFlags = SiteFlags & Partial<Record<"formula" | "outcome" | "limit", string>>;

export function addRunsCommand(program: Command, terminal: Terminal): void {
  siteCommand(program, "runs", "List runs, newest first")
    .option("--formula <name>", "only this formula's")
    .option("--outcome <outcome>", "only passed, failed, skipped or error")
    .option(...LIMIT_OPTION)
    .action(async (flags) => runRuns(flags, await openScreen(terminal)));
}

async function runRuns(flags: RunsFlags, screen: Screen): Promise<void> {
  const { listRuns, nothingHasRun, parseOutcome } = await import("../features/operate/index.ts");
  const query = { formula: flags.formula, outcome: parseOutcome(flags.outcome), limit: parseLimit(flags.limit) };
  const site = await siteOf(flags, screen);
  const list = await listRuns(site, query);
  const { unfinished, runs, more, faults } = list;
  warnOf(faults, screen);
  if (flags.json) printJson({ unfinished, runs, more, faults }, screen);
  else if (unfinished.length + runs.length > 0) screen.stdout.write(describeRuns(list, site, screen));
  else screen.stdout.write(page((query.formula ?? query.outcome) ? "No run matches." : nothingHasRun(site)));
}

function describeRuns({ unfinished, runs, more, costUsd }: RunList, site: Site, screen: Screen): string {
  const { colors } = screen;
  const nameOf = ({ project, runId }: { project: string; runId: string }): string =>
    cell(site.projects.length === 1 && site.projects[0] === project ? runId : `${project}/${runId}`);
  const rows = [
    ...unfinished.map((run) => [nameOf(run), minuteOf(run.startedAt), "", outcomeWord(run.condition, colors), "", ""]),
    ...runs.map((run) => [
      nameOf(run),
      minuteOf(run.startedAt),
      span(Date.parse(run.finishedAt) - Date.parse(run.startedAt)),
      outcomeWord(run.outcome, colors),
      run.dryRun ? `${run.drafts?.length ?? 0} (dry)` : String(run.filed.length),
      money(run.usage.costUsd),
    ]),
  ];
  return page(
    table(["Run", "Started (UTC)", "Took", "Outcome", "Filed", "Cost"], rows, screen),
    colors.dim(
      `${plural(rows.length, "run")}, cost ${money(costUsd)}.${more ? " For earlier ones, raise --limit." : ""}`,
    ),
  );
}
