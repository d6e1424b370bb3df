import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { InputError } from "../../base/errors.ts";
import { explainIssue, quote } from "../../base/problem.ts";
import type { Project } from "../../config/config.ts";
import type { ProjectKeys } from "../../config/read.ts";
import { resolveProject } from "../../config/resolve.ts";
import { projectName } from "../../config/values.ts";
import { actionsForge } from "./actions.ts";
import { chooseProject } from "./all.ts";
import { type Environment, readEnvironment, tokenVariable } from "./env.ts";
import { DEFAULT_STATE_FOLDER, type Homed, projectOfFolder, projectOfRepo } from "./home.ts";
import { layersOf, type Sources } from "./sources.ts";

export interface ProjectChoice {
  project?: string | undefined;
  repoFolder?: string | undefined;
  /** The state folder, which knows the names that it has given to folders and repositories. */
  state?: string | undefined;
  env: Environment;
  cwd: string;
}

export interface ChosenProject {
  project: Project;
  /** Absolute. Undefined when the forge's archive is to be read. */
  repoFolder: string | undefined;
  /** For a run to keep, when the project is named after its folder or repository. */
  homed: Homed | undefined;
  warnings: string[];
}

/** Flags beat the environment, which beats the file. */
export function resolveChosenProject(sources: Sources, choice: ProjectChoice): ChosenProject {
  const { config, folder } = sources;
  const { env, cwd } = choice;
  const warnings: string[] = [];
  let environment = readEnvironment(env);
  const wanted = choice.project ?? environment.name;
  const listed = config.projects.size > 0 ? chooseProject(sources, wanted) : undefined;
  if (listed && environment.name && environment.name.toLowerCase() !== listed.toLowerCase()) {
    // Otherwise this project's findings would be filed in the other one's repository.
    warnings.push(
      `The environment describes ${quote(environment.name)}, so its forge, branch and folders are not used for ${quote(listed)}.`,
    );
    const { model } = environment.keys;
    environment = { name: undefined, repoFolder: undefined, opsFolder: undefined, keys: model ? { model } : {} };
  }

  const given = choice.repoFolder ?? environment.repoFolder;
  const repoFolder = resolve(cwd, given ?? ".");
  const own = listed === undefined ? undefined : config.projects.get(listed)?.keys;
  const stated: ProjectKeys = { ...config.defaults?.keys, ...own, ...environment.keys };
  // Among several projects, nothing says which one the workflow's repository is.
  const actions = config.projects.size > 1 ? undefined : actionsForge(env, stated);
  const overrides = { ...actions?.keys, ...environment.keys };
  // A folder at hand is read in place of the forge's archive, as for the project's own code.
  if (environment.opsFolder !== undefined) overrides.ops_repo = opsFolder(resolve(cwd, environment.opsFolder));
  const repo = overrides.repo ?? config.defaults?.keys.repo;
  const state = resolve(cwd, choice.state ?? DEFAULT_STATE_FOLDER);
  const homeOf = (): Homed => (repo ? projectOfRepo(repo, state) : projectOfFolder(repoFolder, state));
  const found = listed === undefined ? homeOf() : { name: listed };
  const name = listed ?? checkedName(wanted) ?? found.name;
  const homed = found.name === name ? found : undefined;
  const project = resolveProject({ name, layers: layersOf(config, name), overrides, folder });
  if (project.forge && actions?.apiUrl) project.forge.apiUrl = actions.apiUrl;
  if (project.forge) project.forge.token = tokenVariable(project.forge.token, env);
  else if (environment.keys.url) {
    throw new InputError("CODEBERG_API (or FORGE_API) is set, but no repository is. Set CODEBERG_REPO to owner/name.");
  }
  if (!project.forge && environment.keys.ops_repo && environment.opsFolder === undefined) {
    throw new InputError("FORGE_OPS_REPO is set, but the project is on no forge. Set FORGE_REPO, or OPS_REPO_ROOT.");
  }
  return { project, repoFolder: given === undefined && project.forge ? undefined : repoFolder, homed, warnings };
}

function opsFolder(folder: string): string {
  if (existsSync(folder)) return folder;
  throw new InputError(
    `OPS_REPO_ROOT is ${folder}, which does not exist. Point it at the ops repository, or unset it.`,
  );
}

function checkedName(name: string | undefined): string | undefined {
  const [issue] = projectName.optional().safeParse(name).error?.issues ?? [];
  if (!issue) return name;
  const { cause, fix } = explainIssue(issue, "--project", name);
  throw new InputError(`${cause} ${fix}`);
}
