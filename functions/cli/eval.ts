import { dollars } from "../base/money.ts";
import { oneLine, plural } from "../base/text.ts";
import { type EvalOptions, type EvalResult, evaluate } from "../features/eval/eval.ts";
import { type CaseResult, isFound } from "../features/eval/marks.ts";
import type { Estimate } from "../features/scores/statistics.ts";
import { printFault } from "./faults.ts";
import { parseDollars } from "./flags.ts";
import { interruptibly, progressLog } from "./progress.ts";
import type { Terminal } from "./terminal.ts";
import { colorsFor, printable } from "./terminal.ts";

export interface EvalFlags extends Pick<EvalOptions, "model" | "formula" | "config"> {
  maxSpend?: string;
  json?: boolean;
}

const UNFINISHED = 2;

function shareText({ n, value, interval }: Estimate): string {
  if (value === null || interval === null) return "not measured";
  const [percent, low, high] = [value, ...interval].map((share) => Math.round(share * 100));
  return `${Math.round(value * n)} of ${n} (${percent}%, 95% interval ${low}% to ${high}%)`;
}

function caseLines({ name, weak, healthy }: CaseResult, width: number): string[] {
  const found = weak.unfinished ? "no result" : isFound(weak) ? "found" : "missed";
  const twin = healthy.unfinished ? "no result" : healthy.findings.length > 0 ? "false alarm" : "quiet";
  return [
    `${name.padEnd(width)}  ${found.padEnd(9)}  ${twin}`,
    ...weak.findings.filter(({ atWeakness }) => !atWeakness).map(({ title }) => `  stray: ${title}`),
    ...healthy.findings.map(({ title }) => `  false alarm: ${title}`),
  ].map(printable);
}

function describeEval(result: EvalResult, { stdout, env }: Terminal): string {
  const { bold, dim } = colorsFor(stdout, env);
  const { cases, analyst, prompt, labels, usage } = result;
  const width = Math.max("Case".length, ...cases.map(({ name }) => name.length));
  const about = [
    plural(cases.length, labels ? `${labels} case` : "case"),
    `analyst ${analyst ?? "none"}`,
    `prompt ${prompt}`,
  ];
  return [
    dim(`${"Case".padEnd(width)}  Weakness   Healthy twin`),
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

export async function evalCommand(folder: string | undefined, flags: EvalFlags, terminal: Terminal): Promise<number> {
  const { env, cwd, stdout } = terminal;
  const maxSpend = parseDollars(flags.maxSpend);
  const log = progressLog(terminal);
  const result = await interruptibly((signal) =>
    evaluate({ ...flags, folder, maxSpend, env, cwd, log, signal }),
  ).finally(() => log.stop());
  stdout.write(flags.json ? `${JSON.stringify(result)}\n` : describeEval(result, terminal));
  if (result.unfinished === 0) return 0;
  const reasons = new Set(
    result.cases.flatMap(({ weak, healthy }) => [weak.unfinished ?? [], healthy.unfinished ?? []].flat()),
  );
  const message = `${plural(result.unfinished, "run")} gave no result. ${[...reasons].slice(0, 3).join(" ")}`;
  printFault(oneLine(message), terminal);
  return UNFINISHED;
}
