import type { Command } from "commander";
import { aboutProject, collect, orOnAws } from "./flags.ts";
import type { Terminal } from "./terminal.ts";

const RUN = ["[run]", "a run's id or the start of it, alone or as PROJECT/ID (default: the latest)"] as const;
const LIMIT = ["--limit <count>", "how many to list (default: 20)"] as const;
const NO_MODEL = ["--no-model", "on this machine, use the rules alone"] as const;
const DETACH = ["--detach", "on AWS, do not wait for the end"] as const;

async function run(command: () => Promise<number>): Promise<void> {
  process.exitCode = await command();
}

/** Each command's code is imported when it is chosen. */
export function addOperateCommands(program: Command, terminal: Terminal): void {
  const add = (name: string, description: string): Command =>
    orOnAws(aboutProject(program.command(name))).description(description);

  program
    .command("init")
    .description("Write a goblin.toml for this checkout, or for a whole organisation")
    .option("--org <name>", "add every repository of an organisation or GitLab group")
    .option("--forge <forge>", "gitea, forgejo, codeberg, github or gitlab (default: from the git remote)")
    .option("--url <url>", "the forge's address (default: from the git remote)")
    .option("--token <name>", "the name of the variable that holds the forge's token")
    .option("--project <name>", "what to call the project (default: as its repository)")
    .option("--repo <dir>", "the checkout whose remote is read (default: this folder)")
    .option("--config <file>", "the file to write (default: goblin.toml)")
    .option("--json", "print the result as JSON")
    .action((flags) => run(async () => (await import("./init.ts")).initCommand(flags, terminal)));

  add("doctor", "Check the configuration, tokens, labels, model key and deployment")
    .option("--no-model", "do not ask for a model key")
    .action((flags) => run(async () => (await import("./doctor.ts")).doctorCommand(flags, terminal)));

  add("status", "Show each project's last outcome, next run and spend").action((flags) =>
    run(async () => (await import("./status.ts")).statusCommand(flags, terminal)),
  );

  add("start", "Start a run and follow it, now or later")
    .argument("[formula]", "default: run-predictor")
    .option("--var <name=value>", "set a variable of the formula; repeat it for each", collect)
    .option("--dry-run", "show the issues, and write nothing to the forge")
    .option("--at <time>", "such as 18:30, 2027-01-04T09:00 (both UTC) or +2h")
    .option("--due", "on this machine, run all that the schedules have made due")
    .option(...NO_MODEL)
    .option(...DETACH)
    .action((formula, flags) => run(async () => (await import("./start.ts")).startCommand(formula, flags, terminal)));

  add("runs", "List runs, newest first")
    .option("--formula <name>", "only this formula's")
    .option("--outcome <outcome>", "only passed, failed, skipped or error")
    .option(...LIMIT)
    .action((flags) => run(async () => (await import("./runs.ts")).runsCommand(flags, terminal)));

  add("show", "Show a run: its steps, what it filed and rejected, and the model's trail")
    .argument(...RUN)
    .action((id, flags) => run(async () => (await import("./show.ts")).showCommand(id, flags, terminal)));

  add("evidence", "List evidence, or show one piece")
    .argument("[name]", "a category to list, or a piece such as predictor/2026-12-25")
    .option(...LIMIT)
    .action((name, flags) => run(async () => (await import("./evidence.ts")).evidenceCommand(name, flags, terminal)));

  add("withheld", "Show the findings that could not be posted in public")
    .option("--all", "also those that have been decided")
    .action((flags) => run(async () => (await import("./withheld.ts")).withheldCommand(flags, terminal)));

  add("decide", "Record a decision on a withheld finding")
    .argument("<key>", "as goblin withheld gives it")
    .argument("<decision>", "dismiss, watch or actioned")
    .argument("[reason...]")
    .action((key, decision, reason, flags) =>
      run(async () => (await import("./withheld.ts")).decideCommand({ key, decision, reason }, flags, terminal)),
    );

  add("retry", "Resume a broken or killed run at the step where it stopped")
    .argument(...RUN)
    .option(...NO_MODEL)
    .option(...DETACH)
    .action((id, flags) => run(async () => (await import("./start.ts")).retryCommand(id, flags, terminal)));

  add("pause", "Skip the scheduled runs of one project, or of all")
    .argument("[reason...]", "why, for whoever reads the status")
    .action((words, flags) => run(async () => (await import("./pause.ts")).pauseCommand(words, flags, terminal)));

  add("resume", "End the pause of one project, or that of all").action((flags) =>
    run(async () => (await import("./pause.ts")).resumeCommand(flags, terminal)),
  );
}
