import type { Store } from "../adapters/store/store.ts";
import { InputError } from "../base/errors.ts";
import { listNames, quote } from "../base/problem.ts";
import { readConfigured } from "../config/configured.ts";
import { type LocalDeployment, loadLocalDeployment } from "../config/deployment.ts";
import type { Site } from "../engine/site.ts";
import { projectsHolding } from "../features/predictor/replay/recorded-run.ts";
import { type ReplayResult, replayRun } from "../features/predictor/replay/replay.ts";
import { predictorSettings } from "../features/predictor/settings.ts";
import type { RunOptions } from "./local/run.ts";
import { deploymentNamed, openSite } from "./site.ts";

export interface ReplayRequest extends Pick<RunOptions, "project" | "repo" | "config" | "state" | "env" | "cwd"> {
  /** A run's id or the name of its evidence, alone or behind `PROJECT/`. The latest by default. */
  run?: string | undefined;
  /** A deployment's name, or true for the default one. */
  aws?: string | boolean | undefined;
}

/** Replays a run in `store` under the project's settings of today. */
function replayIn(
  store: Store,
  { project, deployment, run }: Pick<LocalDeployment, "project" | "deployment"> & Pick<ReplayRequest, "run">,
): Promise<ReplayResult> {
  return replayRun({
    store,
    project: project.name,
    run,
    settingsOf({ formula, id }) {
      const step = deployment.formulas.find(({ name }) => name === formula)?.steps.find((known) => known.id === id);
      return step && predictorSettings.safeParse({ ...step.with, ...project.formulas[formula]?.with[step.id] }).data;
    },
  });
}

/** Among all that have run here. A configured project comes first, since only its settings can be tried. */
async function chooseRun(
  { store, projects }: Site,
  { name, configured }: { name: string | undefined; configured: string[] },
): Promise<{ project: string | undefined; run: string | undefined }> {
  const named = projects.find((project) => name?.toLowerCase().startsWith(`${project.toLowerCase()}/`));
  if (named) return { project: named, run: name?.slice(named.length + 1) };
  const holding = projects.length > 1 ? await projectsHolding(projects, { store, run: name }) : projects;
  const [own, ...others] = holding.filter((project) => configured.includes(project));
  if (name === undefined || holding.length === 1) return { project: own ?? holding[0], run: name };
  if (holding.length === 0) {
    throw new InputError(
      `There is no recorded run ${quote(name)} in ${listNames(projects)}. To list them: goblin runs`,
    );
  }
  if (own && others.length === 0) return { project: own, run: name };
  throw new InputError(`${listNames(holding)} each have a run ${quote(name)}. Choose one with --project.`);
}

/** Replays a run of this machine or of a deployment. It needs no token and no key, and does not even make the state folder. */
export async function replay(request: ReplayRequest = {}): Promise<ReplayResult> {
  const { env = process.env, cwd = process.cwd(), config: configFile, repo: repoFolder, state } = request;
  const reliesOn = "nothing";
  const options = { ...request, env, cwd, reliesOn } as const;
  const site = await openSite(options);
  const { store, projects } = site;
  if (deploymentNamed(options) !== undefined) {
    if (projects.length !== 1)
      throw new InputError(`The deployment has ${projects.length} projects. Choose one with --project.`);
    const loaded = await loadLocalDeployment({ configFile, project: projects[0], env, cwd, reliesOn });
    return replayIn(store, { ...loaded, run: request.run });
  }
  const configured = readConfigured(options).deployment.config.projects.map(({ name }) => name);
  const { project, run } = await chooseRun(site, { name: request.run, configured });
  // Nothing here says what the settings are of a project that was run with another --repo or --config.
  if (project !== undefined && !configured.includes(project)) return replayRun({ store, project, run });
  return replayIn(store, {
    ...(await loadLocalDeployment({ configFile, repoFolder, project, state, env, cwd, reliesOn })),
    run,
  });
}
