import { InputError } from "../base/errors.ts";
import { listNames } from "../base/problem.ts";
import { FLEET } from "../engine/keys.ts";
import { pause, resume } from "../features/operate/pause.ts";
import { printJson, type SiteFlags, siteOf } from "./site.ts";
import type { Terminal } from "./terminal.ts";

const subjectOf = (scope: string): string => (scope === FLEET ? "The fleet" : scope);

export async function pauseCommand(words: string[], flags: SiteFlags, terminal: Terminal): Promise<number> {
  const site = await siteOf(flags, terminal);
  const meant = site.projects.find((name) => name.toLowerCase() === words[0]?.toLowerCase());
  if (site.chosen === undefined && site.projects.length > 1 && meant) {
    throw new InputError(
      `That would pause every project. For ${meant} alone: goblin pause --project ${meant}${site.flags}`,
    );
  }
  const flag = await pause(site, words.join(" "));
  const undo = `goblin resume${site.chosen ? ` --project ${site.chosen}` : ""}${site.flags}`;
  const news = `${subjectOf(flag.scope)} is paused: scheduled runs will skip, and actions will wait. Runs under way go on.`;
  if (flags.json) printJson(flag, terminal);
  else terminal.stdout.write(`${news}\nTo end it: ${undo}\n`);
  return 0;
}

export async function resumeCommand(flags: SiteFlags, terminal: Terminal): Promise<number> {
  const site = await siteOf(flags, terminal);
  const resumed = await resume(site);
  const { scope, wasPaused, stillPaused } = resumed;
  const lines = [
    wasPaused
      ? `${subjectOf(scope)} is no longer paused.`
      : `${subjectOf(scope)} ${stillPaused.length > 0 ? "had no pause of its own" : "was not paused"}.`,
  ];
  if (stillPaused.includes(FLEET))
    lines.push(`The whole fleet is still paused. To end that: goblin resume${site.flags}`);
  else if (stillPaused.length > 0) {
    lines.push(
      `Still paused: ${listNames(stillPaused)}. To end one: goblin resume --project ${stillPaused[0]}${site.flags}`,
    );
  }
  if (flags.json) printJson(resumed, terminal);
  else terminal.stdout.write(`${lines.join("\n")}\n`);
  return 0;
}
