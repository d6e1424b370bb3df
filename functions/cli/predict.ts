import type { Command } from "commander";
import { interruptibly } from "./progress.ts";
import type { Terminal } from "./terminal.ts";

export interface PredictFlags {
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
    .option("--option <pick>", "a possible pick; repeat it for each", (pick, picks: string[] = []) => [...picks, pick])
    .option("--max-turns <n>", "requests to the model (default: 8)")
    .option("--max-tool-calls <n>", "research calls (default: 6)")
    .option("--max-spend <usd>", "the most to spend (default: 2, if the model has a price)")
    .option("--json", "print the envelope as one line (the default)")
    .option("--no-json", "show progress and the forecast for a person")
    .option("--config <file>", "where [prices] are (default: goblin.toml)")
    .option("--debug", "report each call and the usage on stderr")
    .action(async (flags: PredictFlags) => {
      // Listening starts before the slow imports, so that an early Ctrl-C gets its envelope too.
      process.exitCode = await interruptibly(async (signal) => {
        const { predictCommand } = await import("./predict-run.ts");
        return predictCommand(flags, terminal, signal);
      });
    });
}
