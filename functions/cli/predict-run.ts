import { jsonLine } from "../features/forecast/envelope.ts";
import { questionSchema } from "../features/forecast/settings.ts";
import { runPrediction } from "../host/predict.ts";
import { printFault } from "./faults.ts";
import { parseDollars, parseNumber } from "./flags.ts";
import type { PredictFlags } from "./predict.ts";
import type { Terminal } from "./terminal.ts";
import { printable } from "./terminal.ts";

const FLAG_NAMES: Readonly<Record<PropertyKey, string>> = {
  model: "--model",
  question: "--question",
  options: "--option",
  maxTurns: "--max-turns",
  maxToolCalls: "--max-tool-calls",
  maxSpend: "--max-spend",
};

/** The exit code: 0 for an answer, 1 for an abstention, 2 when the flags, the key or the service are at fault. */
export async function predictCommand(flags: PredictFlags, terminal: Terminal, signal: AbortSignal): Promise<number> {
  const { env, cwd, stdout, stderr } = terminal;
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
    for (const fault of new Set(faults)) printFault(fault, terminal);
    return 2;
  }

  const asJson = flags.json !== false;
  const view = asJson && !flags.debug ? undefined : await import("./predict-view.ts");
  const { envelope, broken } = await runPrediction(asked.data, {
    env,
    cwd,
    signal,
    configFile: flags.config,
    log: { info: () => {}, warn: (message) => void stderr.write(`${printable(message)}\n`) },
    onProgress: view?.progressReporter(terminal, { ...asked.data, debug: flags.debug }),
  });
  if (broken) printFault(envelope.error, terminal);
  if (asJson) stdout.write(`${jsonLine(envelope)}\n`);
  else if (view && !broken) stdout.write(view.describeForecast(envelope, terminal));
  if (broken) return 2;
  return envelope.answer ? 0 : 1;
}
