import { evidenceOf, trailIn } from "../features/operate/evidence.ts";
import { type FoundRun, findRun } from "../features/operate/runs.ts";
import { minuteOf } from "../features/operate/times.ts";
import { checksBlock, trailBlock } from "./evidence.ts";
import { describeRun } from "./run-view.ts";
import { printJson, type SiteFlags, siteOf } from "./site.ts";
import type { Terminal } from "./terminal.ts";
import { type Colors, colorsFor, paragraph, printable } from "./terminal.ts";
import { cell, outcomeWord, page, span } from "./view.ts";

function stepsBlock({ result: { steps }, condition }: FoundRun, colors: Colors): string {
  const stop = steps.findIndex(({ outcome }) => outcome === "error");
  const width = Math.max(0, ...steps.map(({ id }) => cell(id).length));
  const lines = steps.map(({ id, outcome }, index) => {
    const word = outcomeWord(index === stop && condition !== "ended" ? condition : outcome, colors);
    return `   ${cell(id).padEnd(width)}  ${stop >= 0 && index > stop ? colors.dim("not reached") : word}`;
  });
  return [colors.bold("Steps"), ...lines].join("\n");
}

export async function showCommand(name: string | undefined, flags: SiteFlags, terminal: Terminal): Promise<number> {
  const { stdout, env } = terminal;
  const site = await siteOf(flags, terminal);
  const found = await findRun(site, name);
  const { result, condition, state } = found;
  const evidence = await evidenceOf(site.store, result);
  const trail = evidence.flatMap(trailIn);
  const checks = evidence.flatMap((piece) => piece.checks);
  const isRunning = condition === "running";
  if (flags.json) {
    const steps = isRunning ? state?.steps.map(({ id, outcome = null }) => ({ id, outcome })) : result.steps;
    printJson(
      { ...result, ...(isRunning && { outcome: null, finishedAt: null }), steps, condition, checks, trail },
      terminal,
    );
    return 0;
  }
  const colors = colorsFor(stdout, env);
  const fullName = cell(`${result.project}/${result.runId}`);
  const took = span(
    (isRunning ? site.clock.now().getTime() : Date.parse(result.finishedAt)) - Date.parse(result.startedAt),
  );
  const isBroken = !isRunning && result.outcome === "error";
  stdout.write(
    page(
      `${colors.bold(fullName)}\n${colors.dim(`Started ${minuteOf(result.startedAt)} UTC, ${isRunning ? `${took} ago` : `took ${took}`}`)}`,
      stepsBlock(found, colors),
      trailBlock(trail, terminal),
      checksBlock(checks, terminal),
      isRunning
        ? "It is still running."
        : describeRun(result, terminal, (project, file) => site.store.locate(`${project}/${file}`)).trim(),
      isBroken && paragraph(printable(result.reason), stdout),
      isBroken && state && `Once that is put right: goblin retry ${fullName}${site.flags}`,
    ),
  );
  return 0;
}
