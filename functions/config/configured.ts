import { unique } from "../base/lists.ts";
import { describeProblem, isError, warningsOrThrow } from "../base/problem.ts";
import { MAX_PROBLEMS_PER_FILE } from "../base/toml.ts";
import type { Deployment } from "./config.ts";
import { toDeployment } from "./deployment.ts";
import { type Environment, readEnvironment, tokenVariable } from "./environment.ts";
import { checkFormulaNames, checkProject, resolveAllProjects, resolveChosenProject } from "./projects.ts";
import { inspectSources, layersOf, readSources, type SourceOptions } from "./sources.ts";

/** The flags that say which projects a command is about, and its surroundings. */
export interface ProjectOptions extends Pick<SourceOptions, "reliesOn"> {
  project?: string | undefined;
  repo?: string | undefined;
  config?: string | undefined;
  state?: string | undefined;
  env: Environment;
  cwd: string;
}

type Options = ProjectOptions & Pick<SourceOptions, "kinds">;

interface ConfiguredProjects {
  /** The chosen project, or else all. */
  deployment: Deployment;
  chosen: string | undefined;
  /** Nothing names a project, so the one in `deployment` is the current folder. */
  isImplied: boolean;
}

/** What goblin.toml and the environment describe, as `goblin run` would see it. */
export function readConfigured(options: Options): ConfiguredProjects {
  const { project, repo, state, env, cwd } = options;
  const sources = readSources({ ...options, configFile: options.config });
  warningsOrThrow(sources.problems);
  const isNamed = (project ?? readEnvironment(env).name) !== undefined;
  const projects =
    isNamed || sources.config.projects.size < 2
      ? [resolveChosenProject(sources, { project, repoFolder: repo, state, env, cwd }).project]
      : resolveAllProjects(sources, readEnvironment(env));
  for (const { forge } of projects) if (forge) forge.token = tokenVariable(forge.token, env);
  return {
    deployment: toDeployment(sources, projects),
    chosen: isNamed ? projects[0]?.name : undefined,
    isImplied: !isNamed && !repo && !projects[0]?.forge && sources.config.projects.size === 0,
  };
}

/** By project, the errors that `goblin validate` finds in its part of goblin.toml and in the formulas that it uses. */
export function invalidSettings(names: readonly string[], options: Options): Map<string, string[]> {
  const { state, env, cwd } = options;
  const sources = inspectSources({ ...options, configFile: options.config });
  const { problems, catalogue } = sources;

  function errorsOf(name: string): string[] {
    // Past its limit the file reports no more, and its last error says so.
    const known = problems.filter(isError);
    if (known.length > MAX_PROBLEMS_PER_FILE) return known.slice(-1).map(describeProblem);
    const before = problems.length;
    const { project } = resolveChosenProject(sources, { project: name, state, env, cwd });
    checkFormulaNames(layersOf(sources.config, name), [...catalogue.keys()], "error");
    checkProject(project, sources);
    const used = Object.entries(project.formulas).filter(([, { enabled }]) => enabled);
    const ofFormulas = used.flatMap(([formula]) => catalogue.get(formula)?.problems ?? []);
    return unique([...problems.slice(before), ...ofFormulas].filter(isError).map(describeProblem));
  }

  return new Map(names.map((name) => [name, errorsOf(name)]));
}
