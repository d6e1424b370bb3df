import type { Progress } from "../agent/loop.ts";
import { percent } from "../agent/research/fields.ts";
import { dollars } from "../base/money.ts";
import { clip, oneLine, plural } from "../base/text.ts";
import type { Usage } from "../engine/result.ts";
import type { Answer } from "../features/forecast/answer.ts";
import { type Envelope, traceName } from "../features/forecast/envelope.ts";
import type { Terminal } from "./terminal.ts";
import { type Colors, colorsFor, paragraph, printable } from "./terminal.ts";

const BAR_WIDTH = 20;
const PROGRESS_WIDTH = 100;
const SHOWN_SOURCES = 8;

function plain(text: string): string {
  return oneLine(printable(text));
}

function describeUsage({ inputTokens, outputTokens, costUsd }: Usage): string {
  const cost = costUsd === null ? "cost unknown" : dollars(costUsd);
  return `${plural(inputTokens + outputTokens, "token")}, ${cost}`;
}

/** Says on stderr that the work has begun, then shows each call as it starts, and each one that fails. */
export function progressReporter(
  terminal: Terminal,
  { model, debug }: { model: string; debug: boolean | undefined },
): (progress: Progress) => void {
  const colors = colorsFor(terminal.stderr, terminal.env);
  const say = (line: string): void => void terminal.stderr.write(`${line}\n`);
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

export function describeForecast(envelope: Envelope, terminal: Terminal): string {
  const { answer, sources, unseen, trace, usage } = envelope;
  const colors = colorsFor(terminal.stdout, terminal.env);
  const wrap = (text: string): string => paragraph(plain(text), terminal.stdout);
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
    return `  ${bar} ${percent(probability).padStart(5)}  ${paint(plain(option))}`;
  };
  return [
    `${row(pick, confidence, (text) => colors.bold(colors.green(text)))}   (market: ${plain(marketOdds)})`,
    ...others.sort(([, a], [, b]) => b - a).map(([option, probability]) => row(option, probability, String)),
  ].join("\n");
}
