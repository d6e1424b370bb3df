import { InputError } from "../base/errors.ts";
import { plural } from "../base/text.ts";
import { addUsage, NO_USAGE, type Outcome, outcomeSchema } from "../engine/result.ts";
import { findRuns, findUnrecorded, nothingHasRun } from "../features/operate/runs.ts";
import { minuteOf } from "../features/operate/times.ts";
import { parseLimit, printJson, type SiteFlags, siteOf, warnOf } from "./site.ts";
import type { Terminal } from "./terminal.ts";
import { colorsFor } from "./terminal.ts";
import { cell, money, outcomeWord, page, span, table } from "./view.ts";

type RunsFlags = SiteFlags & Partial<Record<"formula" | "outcome" | "limit", string>>;

function parseOutcome(flag: string | undefined): Outcome | undefined {
  const parsed = outcomeSchema.optional().safeParse(flag?.toLowerCase().replace(/^broken$/, "error"));
  if (!parsed.success) throw new InputError("--outcome takes passed, failed, skipped or error.");
  return parsed.data;
}

export async function runsCommand(flags: RunsFlags, terminal: Terminal): Promise<number> {
  const query = { formula: flags.formula, outcome: parseOutcome(flags.outcome), limit: parseLimit(flags.limit) };
  const site = await siteOf(flags, terminal);
  const unrecorded = await findUnrecorded(site);
  const { runs, ...found } = await findRuns(site, query, unrecorded);
  const unfinished = unrecorded.unfinished.filter(
    ({ formula }) => !query.outcome && formula === (query.formula ?? formula),
  );
  warnOf(found.faults, terminal);
  if (flags.json) {
    printJson({ unfinished, runs, more: found.more, faults: found.faults }, terminal);
    return 0;
  }
  const colors = colorsFor(terminal.stdout, terminal.env);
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
  const { costUsd } = runs.reduce((sum, { usage }) => addUsage(sum, usage), NO_USAGE);
  const total = `${plural(rows.length, "run")}, cost ${money(costUsd)}.${found.more ? " For earlier ones, raise --limit." : ""}`;
  const none = (query.formula ?? query.outcome) ? "No run matches." : nothingHasRun(site);
  const head = ["Run", "Started (UTC)", "Took", "Outcome", "Filed", "Cost"];
  terminal.stdout.write(rows.length === 0 ? page(none) : page(table(head, rows, colors), colors.dim(total)));
  return 0;
}
