import type { Clock } from "../base/clock.ts";
import { InputError } from "../base/errors.ts";
import type { ProjectOptions } from "../config/configured.ts";
import type { Site } from "../engine/site.ts";
import { DEFAULT_DEPLOYMENT_NAME } from "./aws/names.ts";

/** The flags that say where a command acts, and its surroundings. */
export interface SiteOptions extends ProjectOptions {
  /** A deployment's name, or true for the default one. */
  aws?: string | boolean | undefined;
  /** False uses the rules alone. */
  model?: boolean | undefined;
  /** Not even a cache is written. */
  readOnly?: boolean | undefined;
  clock?: Clock | undefined;
}

/** The deployment that `--aws` or GOBLIN_AWS names. Without either, AWS is never touched. */
export function deploymentNamed(options: Pick<SiteOptions, "aws" | "state" | "repo" | "env">): string | undefined {
  const { aws, state, repo, env } = options;
  const localFlag = state !== undefined ? "--state" : repo !== undefined ? "--repo" : undefined;
  if (aws !== undefined && localFlag) {
    throw new InputError(`${localFlag} is for this machine, and --aws for a deployment. Leave one of them out.`);
  }
  if (localFlag) return undefined;
  const name = String(aws ?? env.GOBLIN_AWS ?? "").trim();
  if (aws === undefined && /^(?:0|false|)$/i.test(name)) return undefined;
  return /^(?:1|true|)$/i.test(name) ? DEFAULT_DEPLOYMENT_NAME : name;
}

export async function openSite(options: SiteOptions): Promise<Site> {
  const name = deploymentNamed(options);
  if (name === undefined) return (await import("./local/site.ts")).localSite(options);
  return (await import("./aws/site.ts")).awsSite(name, options);
}
