import type { Command } from "commander";
import { FLEET } from "../engine/keys.ts";
import { type SiteFlags, siteCommand, siteOf } from "./flags.ts";
import type { Terminal } from "./terminal.ts";
import { printJson } from "./view.ts";

const subjectOf = (scope: string): string => (scope === FLEET ? "The fleet" : scope);

export function addPauseCommand(program: Command, terminal: Terminal): void {
  siteCommand(program, "pause", "Skip the scheduled runs of one project, or of all")
    .argument("[reason...]", "why, for whoever reads the status")
    .action(async (words: string[], flags: SiteFlags) => {
      const { pause } = await import("../features/operate/index.ts");
      const site = await siteOf(flags, terminal);
      const flag = await pause(site, words);
      const undo = `goblin resume${site.chosen ? ` --project ${site.chosen}` : ""}${site.flags}`;
      const news = `${subjectOf(flag.scope)} is paused: scheduled runs will skip, and actions will wait. Runs under way go on.`;
      if (flags.json) printJson(flag, terminal);
      else terminal.stdout.write(`${news}\nTo end it: ${undo}\n`);
    });
}

export function addResumeCommand(program: Command, terminal: Terminal): void {
  siteCommand(program, "resume", "End the pause of one project, or that of all").action(async (flags: SiteFlags) => {
    const { describeStillPaused, resume } = await import("../features/operate/index.ts");
    const site = await siteOf(flags, terminal);
    const resumed = await resume(site);
    const { scope, wasPaused, stillPaused } = resumed;
    const rest = stillPaused.length > 0 ? `${describeStillPaused(stillPaused, site.flags)}\n` : "";
    const news = wasPaused ? "is no longer paused" : rest ? "had no pause of its own" : "was not paused";
    if (flags.json) printJson(resumed, terminal);
    else terminal.stdout.write(`${subjectOf(scope)} ${news}.\n${rest}`);
  });
}
