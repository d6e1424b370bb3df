import { warningsOrThrow } from "../../base/problem.ts";
import { resolveAllProjects } from "../deployment/all.ts";
import { readEnvironment, tokenVariable } from "../deployment/env.ts";
import { resolveChosenProject } from "../deployment/project.ts";
import { readSources } from "../deployment/sources.ts";
import type { Deployment } from "../host.ts";
import type { SiteOptions } from "./operate.ts";

export interface Configured {
  /** The chosen project, or else all. */
  deployment: Deployment;
  chosen: string | undefined;
  /** Nothing names a project, so the one in `deployment` is the current folder. */
  isImplied: boolean;
}

/** What goblin.toml and the environment describe, as `goblin run` would see it. */
export function readConfigured({ config, project, repo, state, reliesOn, env, cwd }: SiteOptions): Configured {
  const sources = readSources({ configFile: config, cwd, env, reliesOn });
  warningsOrThrow(sources.problems);
  const isNamed = (project ?? readEnvironment(env).name) !== undefined;
  const projects =
    isNamed || sources.config.projects.size < 2
      ? [resolveChosenProject(sources, { project, repoFolder: repo, state, env, cwd }).project]
      : resolveAllProjects(sources, readEnvironment(env));
  for (const { forge } of projects) if (forge) forge.token = tokenVariable(forge.token, env);
  const { fleetDayUsd, prices } = sources.config;
  const formulas = [...sources.catalogue.values()].flatMap(({ formula }) => formula ?? []);
  return {
    deployment: { config: { projects, fleetDayUsd, prices }, formulas },
    chosen: isNamed ? projects[0]?.name : undefined,
    isImplied: !isNamed && !repo && !projects[0]?.forge && sources.config.projects.size === 0,
  };
}
