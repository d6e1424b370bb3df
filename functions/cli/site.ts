import type { Command } from "commander";
import { InputError } from "../base/errors.ts";
import type { Site } from "../engine/site.ts";
import { aboutProject, orOnAws, type ProjectFlags } from "./flags.ts";
import type { Terminal } from "./terminal.ts";

// The flags of the commands that act on a site: a state folder, or a deployment on AWS.

const DEFAULT_LIMIT = 20;
const MAX_LIMIT = 5000;

export const RUN_ARGUMENT = [
  "[run]",
  "a run's id or the start of it, alone or as PROJECT/ID (default: the latest)",
] as const;
export const LIMIT_OPTION = ["--limit <count>", `how many to list (default: ${DEFAULT_LIMIT})`] as const;

export interface SiteFlags extends ProjectFlags {
  aws?: string | boolean | undefined;
  model?: boolean | undefined;
}

export function siteCommand(program: Command, name: string, description: string): Command {
  return orOnAws(aboutProject(program.command(name))).description(description);
}

export async function siteOf(flags: SiteFlags, { env, cwd }: Terminal): Promise<Site> {
  const { openSite } = await import("../host/site.ts");
  return openSite({ ...flags, env, cwd });
}

export function parseLimit(flag: string | undefined): number {
  const limit = flag === undefined ? DEFAULT_LIMIT : Number(flag);
  if (Number.isInteger(limit) && limit >= 1 && limit <= MAX_LIMIT) return limit;
  throw new InputError(`--limit takes a whole number from 1 to ${MAX_LIMIT}.`);
}
