import type { Command } from "commander";
import { aboutProject, orOnAws } from "./flags.ts";
import type { Terminal } from "./terminal.ts";

const OFFLINE = ["--offline", "use the issues as they were last read, and ask no market"] as const;

export function addScoreCommand(program: Command, terminal: Terminal): void {
  orOnAws(aboutProject(program.command("score")))
    .description("Show how useful and how true the predictions were, for one project or all")
    .option(...OFFLINE)
    .action(async (flags) => {
      const { scoreCommand } = await import("./score.ts");
      process.exitCode = await scoreCommand(flags, terminal);
    });
}

export function addReportCommand(program: Command, terminal: Terminal): void {
  orOnAws(aboutProject(program.command("report")))
    .description("Write one self-contained page about one project or all")
    .option("--out <file>", "where to write it (default: report.html in the state folder, or the bucket)")
    .option(...OFFLINE)
    .action(async (flags) => {
      const { reportCommand } = await import("./report.ts");
      process.exitCode = await reportCommand(flags, terminal);
    });
}

export function addResolveCommand(program: Command, terminal: Terminal): void {
  orOnAws(aboutProject(program.command("resolve")))
    .description("List forecasts, or say how one turned out")
    .argument("[id]", "a forecast's id, from the list")
    .argument("[outcome]", "what happened, such as Yes")
    .option("--market <market>", "let a market decide: polymarket:SLUG, kalshi:TICKER or manifold:SLUG")
    .option("--void", "the question cannot be judged")
    .option("--other", "the outcome is none of those that the forecast knew")
    .option("--correct", "replace an earlier resolution")
    .action(async (id, outcome, flags) => {
      const { resolveCommand } = await import("./resolve.ts");
      process.exitCode = await resolveCommand({ ...flags, id, outcome }, terminal);
    });
}
