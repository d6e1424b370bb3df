import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { addAttacksCommand } from "./attacks-command.ts";
import { addEvalCommand } from "./eval-command.ts";
import { aboutProject, collect } from "./flags.ts";
import { addOperateCommands } from "./operate-commands.ts";
import { addPredictCommand } from "./predict.ts";
import { addReplayCommand } from "./replay-command.ts";
import { addReportCommand, addResolveCommand, addScoreCommand } from "./score-command.ts";
import type { Terminal } from "./terminal.ts";

// Only the flags are declared here. Each command's code is imported when it is chosen, so that --help is instant.

const USAGE_ERROR = 2;

function addRunCommand(program: Command, terminal: Terminal): void {
  aboutProject(program.command("run"))
    .description("Run a formula on this machine")
    .argument("[formula]", "a name or a path (default: run-predictor)")
    .option("--var <name=value>", "set a variable of the formula; repeat it for each", collect)
    .option("--dry-run", "show the issues, and write nothing to the forge")
    .option("--no-model", "use the rules alone")
    .option("--max-spend <usd>", "the most that the run may spend (default: run_usd, or 2)")
    .action(async (formula, flags) => {
      const { runCommand } = await import("./run.ts");
      process.exitCode = await runCommand(formula, flags, terminal);
    });
}

function addValidateCommand(program: Command, terminal: Terminal): void {
  program
    .command("validate")
    .description("Check goblin.toml and formulas")
    .argument("[files...]", "default: goblin.toml and every formula that it can use")
    .option("--config <file>", "the configuration (default: goblin.toml)")
    .option("--json", "print the problems as JSON")
    .action(async (files, flags) => {
      const { validateCommand } = await import("./validate.ts");
      process.exitCode = await validateCommand(files, flags, terminal);
    });
}

function addAcceptCommand(program: Command, terminal: Terminal): void {
  program
    .command("accept")
    .description("Let a goblin.toml that came with a clone use your secrets and run commands")
    .option("--json", "print what was accepted as JSON")
    .action(async (flags) => (await import("./accept.ts")).acceptCommand(flags, terminal));
}

/** They use no secret that goblin.toml names, and run none of its commands. */
const ONLY_LOOK = "accept validate init status runs show evidence withheld decide pause resume".split(" ");
const ONLY_SPEND = ["predict", "eval"];

/** Asking is a courtesy to a person at a terminal. What refuses a file is the code that loads it. */
async function offerToAccept(chosen: Command, terminal: Terminal): Promise<void> {
  const { stdin, stderr, env } = terminal;
  const [name, parent] = [chosen.name(), chosen.parent?.name()];
  const { config, aws = env.GOBLIN_AWS } = chosen.opts();
  const isHarmless =
    ONLY_LOOK.includes(name) ||
    name === (parent === "attacks" ? "export" : "replay") ||
    (aws && ["start", "retry"].includes(name));
  if (isHarmless || config !== undefined || !stderr.isTTY || !stdin?.isTTY) return;
  const { askToAccept } = await import("./accept.ts");
  await askToAccept(ONLY_SPEND.includes(name) ? "spending" : "all", stdin, terminal);
}

function addVersionOption(program: Command, terminal: Terminal): void {
  program.option("-V, --version", "print the version").on("option:version", () => {
    terminal.stdout.write(`${createRequire(import.meta.url)("#package").version}\n`);
    throw new CommanderError(0, "commander.version", "");
  });
}

const ADDITIONS = [
  addVersionOption,
  addRunCommand,
  addValidateCommand,
  addAcceptCommand,
  addOperateCommands,
  addPredictCommand,
  addResolveCommand,
  addScoreCommand,
  addReportCommand,
  addReplayCommand,
  addEvalCommand,
  addAttacksCommand,
];

/** Sets `process.exitCode`: 0 passed or skipped, 1 a gate failed, 2 broken or misused. */
export async function runProgram(args: readonly string[], terminal: Terminal): Promise<void> {
  const program = new Command("goblin")
    .description("A scheduled adversary: it finds where a project is weakest, and files predictions.")
    .configureOutput({
      writeOut: (text) => terminal.stdout.write(text),
      writeErr: (text) => terminal.stderr.write(text),
    })
    .exitOverride();
  let wantsJson = false;
  program.hook("preAction", async (_program, chosen) => {
    wantsJson = chosen.opts().json === true;
    await offerToAccept(chosen, terminal);
  });
  for (const add of ADDITIONS) add(program, terminal);
  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : USAGE_ERROR;
    // Commander has printed its own errors already.
    if (error instanceof CommanderError) return;
    const message = (await import("./faults.ts")).printFault(error, terminal);
    if (wantsJson) terminal.stdout.write(`${JSON.stringify({ schemaVersion: 1, error: message })}\n`);
  }
}
