import type { Command } from "commander";
import type { Progress } from "../agent/loop.ts";
import { dollars } from "../base/money.ts";
import { clip, oneLine, plural } from "../base/text.ts";
import type { Usage } from "../engine/result.ts";
import type { Answer } from "../features/forecast/answer.ts";
import type { Envelope } from "../features/forecast/envelope.ts";
import { collect, parseDollars, parseNumber } from "./flags.ts";
import { interruptibly } from "./interrupt.ts";
import { type Colors, colorsFor, printable, type Screen, type Terminal } from "./terminal.ts";
import { openScreen } from "./view.ts";

const BAR_WIDTH = 20;
const PROGRESS_WIDTH = 100;
const SHOWN_SOURCES = 8;

const FLAG_NAMES: Readonly<Record<PropertyKey, string>> = {
  model: "--model",
  question: "--question",
  options: "--option",
  maxTurns: "--max-turns",
  maxToolCalls: "--max-tool-calls",
  maxSpend: "--max-spend",
};

interface PredictFlags {
  model: string;
  question: string;
  option?: string[];
  maxTurns?: string;
  maxToolCalls?: string;
  maxSpend?: string;
  json?: boolean;
  config?: string;
  debug?: boolean;
}

export function addPredictCommand(program: Command, terminal: Terminal): void {
  program
    .command("predict")
    .description("Forecast one real-world event with one model")
    .requiredOption("-m, --model <model>", "sonnet, opus, haiku or a model id")
    .requiredOption("-q, --question <text>", "the event, with its deadline")
    .option("--option <pick>", "a possible pick; repeat it for each", collect)
    .option("--max-turns <n>", "requests to the model (default: 8)")
    .option("--max-tool-calls <n>", "research calls (default: 6)")
    .option("--max-spend <usd>", "the most to spend (default: 2, if the model has a price)")
    .option("--json", "print the envelope as one line (the default)")
    .option("--no-json", "show progress and the forecast for a person")
    .option("--config <file>", "where [prices] are (default: goblin.toml)")
    .option("--debug", "report each call and the usage on stderr")
    .action(async (flags: PredictFlags) => {
      // Listening starts before the slow imports, so that an early Ctrl-C gets its envelope too.
      process.exitCode = await interruptibly(async (signal) => predict(flags, await openScreen(terminal), signal));
    });
}

/** The exit code: 0 for an answer, 1 for an abstention, 2 when the flags, the key or the service are at fault. */
async function predict(flags: PredictFlags, screen: Screen, signal: AbortSignal): Promise<number> {
  const { env, cwd, stdout, stderr } = screen;
  const { runPrediction } = await import("../host/predict.ts");
  const { jsonLine, questionSchema, traceName } = await import("../features/forecast/index.ts");
  const asked = questionSchema.safeParse({
    model: flags.model,
    question: flags.question,
    options: flags.option,
    maxTurns: parseNumber(flags.maxTurns),
    maxToolCalls: parseNumber(flags.maxToolCalls),
    maxSpend: parseDollars(flags.maxSpend),
  });
  if (!asked.success) {
    const faults = asked.error.issues.map(({ path, message }) => `Invalid ${FLAG_NAMES[path[0] ?? ""]}: ${message}.`);
    for (const fault of new Set(faults)) screen.printFault(fault);
    return 2;
  }

  const asJson = flags.json !== false;
  const { debug } = flags;
  const { envelope, broken } = await runPrediction(asked.data, {
    env,
    cwd,
    signal,
    configFile: flags.config,
    log: { info: () => {}, warn: (message) => void stderr.write(`${printable(message)}\n`) },
    onProgress: asJson && !debug ? undefined : progressReporter(screen, { model: asked.data.model, debug, traceName }),
  });
  if (broken) screen.printFault(envelope.error);
  if (asJson) stdout.write(`${jsonLine(envelope)}\n`);
  else if (!broken) stdout.write(describeForecast(envelope, screen));
  if (broken) return 2;
  return envelope.answer ? 0 : 1;
}

function plain(text: string): string {
  return oneLine(printable(text));
}

function describeUsage({ inputTokens, outputTokens, costUsd }: Usage): string {
  const cost = costUsd === null ? "cost unknown" : dollars(costUsd);
  return `${plural(inputTokens + outputTokens, "token")}, ${cost}`;
}

/** Says on stderr that the work has begun, then shows each call as it starts, and each one that fails. */
function progressReporter(
  screen: Screen,
  { model, debug, traceName }: { model: string; debug: boolean | undefined; traceName(tool: string): string },
): (progress: Progress) => void {
  const colors = colorsFor(screen.stderr, screen.env);
  const say = (line: string): void => void screen.stderr.write(`${line}\n`);
  let shown = { turns: 0, calls: 0 };
  say(colors.dim(`Asking ${plain(model)}…`));
  return ({ turns, trail, calling, usage }) => {
    for (const { tool, output } of trail.slice(shown.calls).filter(({ isError }) => isError)) {
      say(colors.yellow(`  ✗ ${plain(traceName(tool))} ${clip(plain(output), PROGRESS_WIDTH)}`));
    }
    if (turns > shown.turns) {
      if (debug) say(colors.dim(`Turn ${turns}: ${describeUsage(usage)} so far`));
      for (const { tool, input } of calling) {
        const values = Object.values(input ?? {}).flat();
        const words = values.map((value) => (typeof value === "string" ? value : JSON.stringify(value))).join(", ");
        say(`  · ${plain(traceName(tool))} ${colors.dim(clip(plain(words), PROGRESS_WIDTH))}`);
      }
    }
    shown = { turns, calls: trail.length };
  };
}

function describeForecast(envelope: Envelope, screen: Screen): string {
  const { answer, sources, unseen, trace, usage } = envelope;
  const { colors } = screen;
  const wrap = (text: string): string => screen.paragraph(plain(text));
  const more = sources.length > SHOWN_SOURCES ? [`  and ${sources.length - SHOWN_SOURCES} more`] : [];
  const parts = [
    wrap(envelope.question),
    answer ? bars(answer, colors) : colors.yellow(wrap(`No forecast (${envelope.turnReason}). ${envelope.error}`)),
    answer && wrap(answer.rationale),
    answer && wrap(answer.analysis),
    unseen && colors.yellow(wrap(`Not seen in the research: ${[...unseen.odds, ...unseen.links].join(", ")}`)),
    sources.length > 0 &&
      ["Sources", ...sources.slice(0, SHOWN_SOURCES).map((url) => `  ${plain(url)}`), ...more].join("\n"),
    colors.dim(`${plain(envelope.model)}: ${plural(trace.length, "tool call")}, ${describeUsage(usage)}`),
  ];
  return `\n${parts.filter(Boolean).join("\n\n")}\n`;
}

/** The pick first, with the market beside it, then any other options. */
function bars({ pick, confidence, marketOdds, probabilities }: Answer, colors: Colors): string {
  const others = Object.entries(probabilities ?? {}).filter(([option]) => option !== pick);
  const row = (option: string, probability: number, paint: (text: string) => string): string => {
    const filled = Math.round(probability * BAR_WIDTH);
    const bar = paint("█".repeat(filled)) + colors.dim("░".repeat(BAR_WIDTH - filled));
    const percent = `${Number((probability * 100).toFixed(1))}%`;
    return `  ${bar} ${percent.padStart(5)}  ${paint(plain(option))}`;
  };
  return [
    `${row(pick, confidence, (text) => colors.bold(colors.green(text)))}   (market: ${plain(marketOdds)})`,
    ...others.sort(([, a], [, b]) => b - a).map(([option, probability]) => row(option, probability, String)),
  ].join("\n");
}
