import type { Command } from "commander";
import { aboutProject, orOnAws } from "./flags.ts";
import type { Terminal } from "./terminal.ts";

export function addReplayCommand(program: Command, terminal: Terminal): void {
  orOnAws(aboutProject(program.command("replay")))
    .description("Put a recorded run through today's gate, offline, and show what would differ")
    .argument("[run]", "a run's id, or its evidence such as 2026-12-25 (default: the latest)")
    .action(async (run, flags) => {
      const { replayCommand } = await import("./replay.ts");
      process.exitCode = await replayCommand(run, flags, terminal);
    });
}
