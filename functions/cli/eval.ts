import type { Command } from "commander";
import { dollars } from "../base/money.ts";
import { oneLine, plural } from "../base/text.ts";
import type { CaseResult, EvalOptions, EvalResult } from "../features/eval/eval.ts";
import type { Estimate } from "../features/scores/statistics.ts";
import { parseDollars } from "./flags.ts";
import { interruptibly } from "./interrupt.ts";
import { printable, type Screen, type Terminal } from "./terminal.ts";
import { openScreen } from "./view.ts";

interface EvalFlags extends Pick<EvalOptions, "model" | "formula" | "config"> {
  maxSpend?: string;
  json?: boolean;
}

export function addEvalCommand(program: Command, terminal: Terminal): void {
  program
    .command("eval")
    .description("Measure a model and prompt on projects with a planted weakness, and their healthy versions")
    .argument("[folder]", "your own cases (default: the packaged suite)")
    .option("-m, --model <model>", "the model to measure (default: the formula's)")
    .option("--no-model", "measure the rules alone")
    .option("--formula <formula>", "a name or a path (default: run-predictor)")
    .option("--config <file>", "for its formulas and prices (default: goblin.toml)")
    .option("--max-spend <usd>", "the most that the whole suite may spend (default: 10)")
    .option("--json", "print the result as JSON")
    .action(async (folder, flags) => {
      process.exitCode = await evalCommand(folder, flags, await openScreen(terminal));
    });
}

/** The exit code is 2 when a run gave no result. */
async function evalCommand(folder: string | undefined, flags: EvalFlags, screen: Screen): Promise<number> {
  const { env, cwd, stdout } = screen;
  const { evaluate } = await import("../features/eval/eval.ts");
  const { evalNeeds } = await import("../host/eval.ts");
  const maxSpend = parseDollars(flags.maxSpend);
  const log = screen.progressLog();
  const result = await interruptibly((signal) =>
    evaluate({ ...flags, folder, maxSpend, env, cwd, log, signal }, evalNeeds),
  ).finally(() => log.stop());
  stdout.write(flags.json ? `${JSON.stringify(result)}\n` : describeEval(result, screen));
  if (result.unfinished === 0) return 0;
  const reasons = new Set(
    result.cases.flatMap(({ weak, healthy }) => [weak.unfinished ?? [], healthy.unfinished ?? []].flat()),
  );
  const message = `${plural(result.unfinished, "run")} gave no result. ${[...reasons].slice(0, 3).join(" ")}`;
  screen.printFault(oneLine(message));
  return 2;
}

function shareText({ n, value, interval }: Estimate): string {
  if (value === null || interval === null) return "not measured";
  const [percent, low, high] = [value, ...interval].map((share) => Math.round(share * 100));
  return `${Math.round(value * n)} of ${n} (${percent}%, 95% interval ${low}% to ${high}%)`;
}

function caseLines({ name, weak, healthy }: CaseResult, width: number): string[] {
  const isFound = weak.findings.some(({ atWeakness }) => atWeakness);
  const found = weak.unfinished ? "no result" : isFound ? "found" : "missed";
  const alarm = healthy.unfinished ? "no result" : healthy.findings.length > 0 ? "false alarm" : "quiet";
  return [
    `${name.padEnd(width)}  ${found.padEnd(9)}  ${alarm}`,
    ...weak.findings.filter(({ atWeakness }) => !atWeakness).map(({ title }) => `  stray: ${title}`),
    ...healthy.findings.map(({ title }) => `  false alarm: ${title}`),
  ].map(printable);
}

function describeEval(result: EvalResult, { colors }: Screen): string {
  const { bold, dim } = colors;
  const { cases, analyst, prompt, labels, usage } = result;
  const width = Math.max("Case".length, ...cases.map(({ name }) => name.length));
  const about = [
    plural(cases.length, labels ? `${labels} case` : "case"),
    `analyst ${analyst ?? "none"}`,
    `prompt ${prompt}`,
  ];
  return [
    dim(`${"Case".padEnd(width)}  Weakness   Healthy version`),
    ...cases.flatMap((each) => caseLines(each, width)),
    "",
    bold(`Recall        ${shareText(result.recall)}`),
    bold(`False alarms  ${shareText(result.falseAlarms)}`),
    `Strays        ${result.strays}`,
    `Cost          ${usage.costUsd === null ? "unknown" : dollars(usage.costUsd)}`,
    dim(printable(about.join(", "))),
    "",
  ].join("\n");
}
