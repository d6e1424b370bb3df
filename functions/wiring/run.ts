import type { Clock } from "../base/clock.ts";
import { InputError } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import { checkMaxSpend } from "../base/money.ts";
import { POLLER } from "../config/polled.ts";
import { bindFormula } from "../formula/bind.ts";
import { registry } from "../steps/registry.ts";
import { type LocalDeployment, loadDeployment, loadLocalDeployment } from "./deployment/deployment.ts";
import type { Environment } from "./deployment/env.ts";
import { keepHome } from "./deployment/home.ts";
import { localHost, prepareStateFolder } from "./local.ts";
import { carryOut, type LocalResult, newExecution } from "./local-runs.ts";
import { chooseAnalyst } from "./run-analyst.ts";

/** The flags of `goblin run`, and where it reads its surroundings. */
export interface RunOptions {
  /** A name or a path. `run-predictor` by default. */
  formula?: string | undefined;
  project?: string | undefined;
  repo?: string | undefined;
  config?: string | undefined;
  state?: string | undefined;
  vars?: Record<string, string> | undefined;
  dryRun?: boolean | undefined;
  /** False uses the rules alone. */
  model?: boolean | undefined;
  /** USD, in place of the project's `run_usd`. */
  maxSpend?: number | undefined;
  /** `process.env` by default. */
  env?: Environment | undefined;
  cwd?: string | undefined;
  log?: Log | undefined;
  clock?: Clock | undefined;
  /** Stops the run, which then cleans up and ends as an error. */
  signal?: AbortSignal | undefined;
}

type Loaded = Pick<LocalDeployment, "deployment" | "formula" | "repoFolder" | "warnings"> &
  Partial<Pick<LocalDeployment, "project" | "homed">>;

/** The poller serves every project of goblin.toml, unless one is chosen. Any other formula is about one. */
async function load(options: RunOptions, { env, cwd }: { env: Environment; cwd: string }): Promise<Loaded> {
  const { config: configFile, repo: repoFolder, project, state, formula: name } = options;
  if (name === POLLER && project === undefined && repoFolder === undefined && !env.PROJECT_NAME) {
    const { deployment, warnings } = loadDeployment({ configFile, env, cwd });
    const formula = deployment.formulas.find((known) => known.name === POLLER);
    if (formula && deployment.config.projects.length > 1) return { deployment, formula, warnings, repoFolder };
  }
  return loadLocalDeployment({ configFile, repoFolder, project, state, formula: name, env, cwd });
}

/** Runs a formula on this machine. Throws an InputError if the run cannot begin. Any later fault is in the result. */
export async function run(options: RunOptions = {}): Promise<LocalResult> {
  const { env = process.env, cwd = process.cwd(), vars = {}, dryRun, maxSpend, log, clock, signal } = options;
  if (maxSpend !== undefined) checkMaxSpend(maxSpend);
  const loaded = await load(options, { env, cwd });
  const { project, formula } = loaded;
  for (const warning of loaded.warnings) log?.warn(warning);
  const use = project?.formulas[formula.name];
  if (project && !use?.enabled) {
    throw new InputError(
      `${formula.name} is turned off for ${project.name}. To run it anyway: goblin run ${formula.name}`,
    );
  }
  bindFormula(formula, { use, vars, kinds: registry });
  for (const each of loaded.deployment.config.projects) each.runUsd = maxSpend ?? each.runUsd;

  const analyst = chooseAnalyst(loaded.deployment, { formula: formula.name, model: options.model, env, log });
  const stateFolder = await prepareStateFolder(options.state, cwd);
  const host = localHost({ loaded, stateFolder, ...analyst, env, log, clock });
  if (loaded.homed) await keepHome(host.store, loaded.homed);
  return carryOut(host, newExecution(host, formula.name, { project: project?.name, vars, dryRun }), signal);
}
