import type { Command } from "commander";
import { addDoctorCommand } from "./doctor.ts";
import { addEvidenceCommand } from "./evidence.ts";
import { addInitCommand } from "./init.ts";
import { addPauseCommand, addResumeCommand } from "./pause.ts";
import { addRunsCommand } from "./runs.ts";
import { addShowCommand } from "./show.ts";
import { addRetryCommand, addStartCommand } from "./start.ts";
import { addStatusCommand } from "./status.ts";
import type { Terminal } from "./terminal.ts";
import { addDecideCommand, addWithheldCommand } from "./withheld.ts";

export function addOperateCommands(program: Command, terminal: Terminal): void {
  for (const add of [
    addInitCommand,
    addDoctorCommand,
    addStatusCommand,
    addStartCommand,
    addRunsCommand,
    addShowCommand,
    addEvidenceCommand,
    addWithheldCommand,
    addDecideCommand,
    addRetryCommand,
    addPauseCommand,
    addResumeCommand,
  ])
    add(program, terminal);
}
