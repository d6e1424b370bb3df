import { plural } from "../base/text.ts";
import { POLLER } from "../config/config.ts";
import { FLEET } from "../engine/keys.ts";
import type { Site } from "../engine/site.ts";
import { listTroubles, rankOf, troubleSentences } from "../engine/troubles.ts";
import { type FleetStatus, type FormulaStatus, type ProjectStatus, readStatus } from "../features/operate/status.ts";
import { minuteOf } from "../features/operate/times.ts";
import { printJson, type SiteFlags, siteOf, warnOf } from "./site.ts";
import type { Terminal } from "./terminal.ts";
import { type Colors, colorsFor, paragraph } from "./terminal.ts";
import { cell, describeTroubles, money, outcomeWord, page, projectCell, span, table } from "./view.ts";

function lastCells({ formula, last, unfinished }: FormulaStatus, now: number, colors: Colors): string[] {
  const ago = (time: string): string => `${span(now - Date.parse(time))} ago`;
  if (unfinished) return [outcomeWord(unfinished.condition, colors), ago(unfinished.startedAt)];
  if (!last) return [colors.dim(formula === POLLER ? "nothing to do" : "none yet"), ""];
  return [
    last.dryRun && last.outcome === "passed"
      ? colors.yellow("dry run")
      : outcomeWord(last.outcome, colors) + (last.dryRun ? " (dry)" : ""),
    ago(last.finishedAt),
  ];
}

function nextCell({ schedule }: FormulaStatus, isPaused: boolean, colors: Colors): string {
  if (!schedule) return colors.dim("no schedule");
  if (isPaused || !schedule.enabled) return colors.yellow(isPaused ? "paused" : "disabled");
  if (!schedule.next) return "unknown";
  return (
    minuteOf(schedule.next) +
    (schedule.windowMinutes > 0 ? ` +${schedule.windowMinutes} min` : "") +
    (schedule.once ? " once" : "")
  );
}

function rowsOf(
  { project, pause, spentTodayUsd, formulas }: ProjectStatus,
  status: FleetStatus,
  colors: Colors,
): string[][] {
  const spent = project === FLEET ? "" : money(spentTodayUsd);
  if (formulas.length === 0)
    return [[projectCell(project), "", colors.dim("none yet"), "", colors.dim("no schedule"), spent]];
  return formulas.map((it, index) => [
    projectCell(project),
    cell(it.formula),
    ...lastCells(it, Date.parse(status.at), colors),
    nextCell(it, Boolean(pause ?? status.pause), colors),
    index === 0 ? spent : "",
  ]);
}

function describeStatus(status: FleetStatus, site: Site, { stdout, env }: Terminal): string {
  const colors = colorsFor(stdout, env);
  const withheld = status.projects.reduce((sum, project) => sum + project.withheld, 0);
  const waiting =
    withheld > 0 ? [`${plural(withheld, "withheld finding needs", "withheld findings need")} a decision.`] : [];
  const headline = [...troubleSentences(status.projects).map(({ text }) => text), ...waiting].join(" ");
  const rows = status.projects
    .toSorted((a, b) => rankOf(a.troubles[0]) - rankOf(b.troubles[0]))
    .flatMap((project) => rowsOf(project, status, colors));
  return page(
    `${colors.bold(site.label)}: ${plural(status.projects.filter(({ project }) => project !== FLEET).length, "project")}, ${money(status.spentTodayUsd)} spent today`,
    headline && colors.bold(paragraph(cell(headline, 400), stdout)),
    rows.length > 0 && table(["Project", "Formula", "Last run", "", "Next run (UTC)", "Today"], rows, colors),
    describeTroubles(listTroubles(status.projects), { stdout, env }),
    colors.dim(`This is about runs. To see which findings need a decision: goblin report${site.flags}`),
    site.needsCron && colors.dim('Here, a next run happens only if cron calls "goblin start --due".'),
  );
}

export async function statusCommand(flags: SiteFlags, terminal: Terminal): Promise<number> {
  const site = await siteOf(flags, terminal);
  const status = await readStatus(site);
  warnOf(status.faults, terminal);
  if (flags.json) printJson(status, terminal);
  else terminal.stdout.write(describeStatus(status, site, terminal));
  return 0;
}
