import type { Clock } from "../base/clock.ts";
import { unique } from "../base/lists.ts";
import type { Log } from "../base/log.ts";
import { describeProblem, warningsOrThrow } from "../base/problem.ts";
import type { Project } from "../config/config.ts";
import { type Environment, readEnvironment, tokenVariable } from "../config/environment.ts";
import { resolveAllProjects, resolveChosenProject } from "../config/projects.ts";
import { type ConfigSources, readSources } from "../config/sources.ts";
import type { StatusSource } from "../features/operate/status.ts";
import { readFacts, type Scores, scoreProjects } from "../features/scores/scores.ts";
import type { Clients } from "./clients.ts";
import { localClients, prepareStateFolder } from "./local/clients.ts";
import { localSite, projectsIn } from "./local/site.ts";
import { deploymentNamed } from "./site.ts";

/** The flags of `goblin score`, and where it reads its surroundings. */
export interface ScoreOptions {
  /** Every project of goblin.toml by default. */
  project?: string | undefined;
  repo?: string | undefined;
  config?: string | undefined;
  state?: string | undefined;
  /** A deployment's name, or true for the default one. */
  aws?: string | boolean | undefined;
  /** Asks neither the forge nor a market. */
  offline?: boolean | undefined;
  /** `process.env` by default. */
  env?: Environment | undefined;
  cwd?: string | undefined;
  log?: Log | undefined;
  clock?: Clock | undefined;
}

interface Published {
  file: string;
  url: string;
  linkMinutes: number;
}

export interface Opened {
  host: Clients;
  /** The same projects, as `goblin status` sees them. */
  site(): StatusSource;
  warnings: string[];
  offline: boolean | undefined;
  /** For a deployment: puts the page in its bucket. */
  publish?(html: string): Promise<Published>;
}

/** A fault in one project's formulas stops its runs, but is no reason to hide the scores. */
function wholeFleet(sources: ConfigSources, env: Environment): { projects: Project[]; warnings: string[] } {
  const projects = resolveAllProjects(sources, readEnvironment(env));
  for (const { forge } of projects) if (forge) forge.token = tokenVariable(forge.token, env);
  return { projects, warnings: unique(sources.problems.map(describeProblem)) };
}

/** This machine, or a deployment, as the host of the project that is named or else of the whole fleet. */
export async function openProjects(options: ScoreOptions): Promise<Opened> {
  const { env = process.env, cwd = process.cwd(), project, offline, log, clock } = options;
  const deployed = deploymentNamed({ ...options, env });
  if (deployed !== undefined)
    return (await import("./aws/projects.ts")).openDeployed(deployed, { ...options, env, cwd });
  const sources = readSources({ configFile: options.config, cwd, env });
  warningsOrThrow(sources.problems);
  const isNamed = (project ?? readEnvironment(env).name) !== undefined;
  const chosen =
    isNamed || sources.config.projects.size < 2
      ? resolveChosenProject(sources, { project, repoFolder: options.repo, state: options.state, env, cwd })
      : undefined;
  const { projects, warnings } = chosen
    ? { projects: [chosen.project], warnings: [...chosen.warnings, ...warningsOrThrow(sources.problems)] }
    : wholeFleet(sources, env);
  for (const warning of warnings) log?.warn(warning);
  const stateFolder = await prepareStateFolder(options.state, cwd);
  const isImplied = chosen && !isNamed && !options.repo && !chosen.project.forge && sources.config.projects.size === 0;
  // Nothing names a project, so it is whichever have been run here with `--repo`.
  const ran = isImplied ? projectsIn(stateFolder).map((name) => ({ ...chosen.project, name })) : [];
  const config = { projects: ran.length > 0 ? ran : projects, prices: {} };
  const loaded = { deployment: { config, formulas: [] }, repoFolder: undefined };
  const site = (): StatusSource => ({
    ...localSite({ ...options, env, cwd }),
    projects: config.projects.map(({ name }) => name),
  });
  return { host: localClients({ loaded, stateFolder, useModel: false, env, log, clock }), site, warnings, offline };
}

export async function score(options: ScoreOptions = {}): Promise<Scores> {
  const { host, offline } = await openProjects(options);
  return scoreProjects(await readFacts(host, { offline }));
}
