import { InputError } from "../base/errors.ts";
import type { Site } from "../engine/site.ts";
import { openSite } from "../host/site.ts";
import type { ProjectFlags } from "./flags.ts";
import type { Terminal } from "./terminal.ts";
import { printable } from "./terminal.ts";

// What the operating commands share.

const DEFAULT_LIMIT = 20;
export const MAX_LIMIT = 5000;

export interface SiteFlags extends ProjectFlags {
  aws?: string | boolean | undefined;
  model?: boolean | undefined;
}

export function siteOf(flags: SiteFlags, { env, cwd }: Terminal): Promise<Site> {
  return openSite({ ...flags, env, cwd });
}

export function printJson(value: object, { stdout }: Terminal): void {
  stdout.write(`${JSON.stringify({ schemaVersion: 1, ...value })}\n`);
}

export function warnOf(faults: readonly string[], { stderr }: Terminal): void {
  for (const fault of new Set(faults)) stderr.write(`warning: ${printable(fault)}\n`);
}

export function parseLimit(flag: string | undefined): number {
  const limit = flag === undefined ? DEFAULT_LIMIT : Number(flag);
  if (Number.isInteger(limit) && limit >= 1 && limit <= MAX_LIMIT) return limit;
  throw new InputError(`--limit takes a whole number from 1 to ${MAX_LIMIT}.`);
}
