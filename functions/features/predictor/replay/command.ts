import type { Store } from "../../../adapters/store/store.ts";
import { InputError } from "../../../base/errors.ts";
import { readConfigured } from "../../../config/configured.ts";
import { loadLocalDeployment } from "../../../config/deployment.ts";
import type { Environment } from "../../../config/environment.ts";
import type { SourceOptions } from "../../../config/sources.ts";
import { predictorSettings } from "../settings.ts";
import { chooseRun } from "./recorded-run.ts";
import { type ReplayResult, replayRun } from "./replay.ts";

interface ReplayRequest extends Pick<SourceOptions, "kinds" | "reliesOn"> {
  /** A run's id or the name of its evidence, alone or behind `PROJECT/`. The latest by default. */
  run: string | undefined;
  /** Whether the store is a deployment's, and not a state folder. */
  isDeployed: boolean;
  project?: string | undefined;
  repo?: string | undefined;
  config?: string | undefined;
  state?: string | undefined;
  env: Environment;
  cwd: string;
}

/** `goblin replay`: finds the run and its project's settings of today. It needs no token and no key, and writes nothing. */
export async function replay(
  site: { store: Store; projects: string[] },
  request: ReplayRequest,
): Promise<ReplayResult> {
  const { store, projects } = site;
  const { config: configFile, repo: repoFolder, state, env, cwd, kinds, reliesOn } = request;

  async function withTodaysSettings(name: string | undefined, run: string | undefined): Promise<ReplayResult> {
    const options = { configFile, repoFolder, project: name, state, env, cwd, kinds, reliesOn };
    const { project, deployment } = await loadLocalDeployment(options);
    return replayRun({
      store,
      project: project.name,
      run,
      settingsOf({ formula, id }) {
        const step = deployment.formulas.find((it) => it.name === formula)?.steps.find((it) => it.id === id);
        return step && predictorSettings.safeParse({ ...step.with, ...project.formulas[formula]?.with[step.id] }).data;
      },
    });
  }

  if (request.isDeployed) {
    if (projects.length === 1) return withTodaysSettings(projects[0], request.run);
    throw new InputError(`The deployment has ${projects.length} projects. Choose one with --project.`);
  }
  const configured = readConfigured(request).deployment.config.projects.map(({ name }) => name);
  const { project, run } = await chooseRun(site, { name: request.run, configured });
  // Nothing here says what the settings are of a project that was run with another --repo or --config.
  if (project !== undefined && !configured.includes(project)) return replayRun({ store, project, run });
  return withTodaysSettings(project, run);
}
