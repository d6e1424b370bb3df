import type { Command } from "commander";
import { minuteOf } from "../base/clock.ts";
import type { Site } from "../engine/site.ts";
import type { RunDetails } from "../features/operate/index.ts";
import { checksBlock, trailBlock } from "./evidence.ts";
import { describeRun } from "./run-view.ts";
import { RUN_ARGUMENT, type SiteFlags, siteCommand, siteOf } from "./site.ts";
import { type Colors, colorsFor, paragraph, printable, type Terminal } from "./terminal.ts";
import { cell, outcomeWord, page, printJson, span } from "./view.ts";

export function addShowCommand(program: Command, terminal: Terminal): void {
  siteCommand(program, "show", "Show a run: its steps, what it filed and rejected, and the model's trail")
    .argument(...RUN_ARGUMENT)
    .action(async (name, flags) => {
      process.exitCode = await runShow(name, flags, terminal);
    });
}

async function runShow(name: string | undefined, flags: SiteFlags, terminal: Terminal): Promise<number> {
  const { readRunDetails } = await import("../features/operate/index.ts");
  const site = await siteOf(flags, terminal);
  const run = await readRunDetails(site, name);
  if (flags.json) printJson(jsonOf(run), terminal);
  else terminal.stdout.write(describeDetails(run, site, terminal));
  return 0;
}

function jsonOf({ result, condition, state, checks, trail }: RunDetails): object {
  if (condition !== "running") return { ...result, condition, checks, trail };
  const steps = state?.steps.map(({ id, outcome = null }) => ({ id, outcome }));
  return { ...result, outcome: null, finishedAt: null, steps, condition, checks, trail };
}

function describeDetails(run: RunDetails, site: Site, terminal: Terminal): string {
  const { stdout, env } = terminal;
  const { result, condition, state, checks, trail } = run;
  const isRunning = condition === "running";
  const colors = colorsFor(stdout, env);
  const fullName = cell(`${result.project}/${result.runId}`);
  const took = span(
    (isRunning ? site.clock.now().getTime() : Date.parse(result.finishedAt)) - Date.parse(result.startedAt),
  );
  const isBroken = !isRunning && result.outcome === "error";
  return page(
    `${colors.bold(fullName)}\n${colors.dim(`Started ${minuteOf(result.startedAt)} UTC, ${isRunning ? `${took} ago` : `took ${took}`}`)}`,
    stepsBlock(run, colors),
    trailBlock(trail, terminal),
    checksBlock(checks, terminal),
    isRunning
      ? "It is still running."
      : describeRun(result, terminal, (project, file) => site.store.locate(`${project}/${file}`)).trim(),
    isBroken && paragraph(printable(result.reason), stdout),
    isBroken && state && `Once that is put right: goblin retry ${fullName}${site.flags}`,
  );
}

function stepsBlock({ result: { steps }, condition }: RunDetails, colors: Colors): string {
  const stop = steps.findIndex(({ outcome }) => outcome === "error");
  const width = Math.max(0, ...steps.map(({ id }) => cell(id).length));
  const lines = steps.map(({ id, outcome }, index) => {
    const word = outcomeWord(index === stop && condition !== "ended" ? condition : outcome, colors);
    return `   ${cell(id).padEnd(width)}  ${stop >= 0 && index > stop ? colors.dim("not reached") : word}`;
  });
  return [colors.bold("Steps"), ...lines].join("\n");
}
