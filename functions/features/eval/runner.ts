import { resolve } from "node:path";
import { type Clock, systemClock } from "../../base/clock.ts";
import { InputError } from "../../base/errors.ts";
import { shortHash } from "../../base/hash.ts";
import { chooseFrom, quote, warningsOrThrow } from "../../base/problem.ts";
import { readToml } from "../../base/toml.ts";
import type { Deployment } from "../../config/config.ts";
import type { Environment } from "../../config/environment.ts";
import { bindFormula } from "../../config/formula/bind.ts";
import { formulaEntry } from "../../config/formula/catalogue.ts";
import type { Formula, KindSpec } from "../../config/formula/formula.ts";
import { PREDICTOR, resolveProject } from "../../config/resolve.ts";
import { type ConfigSources, readSources, shortPath } from "../../config/sources.ts";
import type { RunResult } from "../../engine/result.ts";
import { promptOf } from "../predictor/index.ts";

const STEP = "find-weakness-and-act";
/** The model is told the project's name, so it is the same for every case and both of its variants. */
const PROJECT = "project";

interface DryRun {
  deployment: Deployment;
  formula: string;
  project: string;
  repoFolder: string;
  stateFolder: string;
  useModel: boolean;
  env: Environment;
  clock: Clock;
  signal: AbortSignal | undefined;
}

export interface EvalNeeds {
  kinds: readonly KindSpec[];
  /** Runs a formula on this machine, without the web tools. */
  dryRun(run: DryRun): Promise<RunResult>;
}

export interface RunnerOptions {
  formula?: string | undefined;
  config?: string | undefined;
  /** False measures the rules alone. */
  model?: string | false | undefined;
  env: Environment;
  cwd: string;
  signal?: AbortSignal | undefined;
}

export interface EvalRunner {
  formula: string;
  /** The prompt's hash, as an issue's marker has it. */
  prompt: string;
  /** What one run may spend. */
  runUsd: number;
  run(trial: { repoFolder: string; stateFolder: string; today: Date | undefined; capUsd: number }): Promise<RunResult>;
}

/** The formula's predictor step alone: its other steps could post, or run commands. */
function predictorOf(
  { catalogue }: ConfigSources,
  { formula: name = PREDICTOR, cwd }: RunnerOptions,
  kinds: readonly KindSpec[],
): Formula {
  const path = resolve(cwd, name);
  const entry = /[\\/]|\.toml$/i.test(name)
    ? formulaEntry(readToml(path, shortPath(path, cwd)), kinds)
    : catalogue.get(name);
  if (!entry)
    throw new InputError(`There is no formula called ${quote(name)}. ${chooseFrom(name, [...catalogue.keys()])}`);
  warningsOrThrow(entry.problems);
  const step = entry.formula?.steps.find(({ uses }) => uses === STEP);
  if (!entry.formula || !step)
    throw new InputError(`${entry.name} has no ${STEP} step, so there is nothing to measure.`);
  return { ...entry.formula, minMemoryMb: undefined, exclusive: undefined, steps: [{ ...step, when: undefined }] };
}

function clockAt(today: Date | undefined): Clock {
  const shift = today ? today.getTime() - systemClock.now().getTime() : 0;
  return { ...systemClock, now: () => new Date(systemClock.now().getTime() + shift) };
}

/** Dry runs of the predictor on plain folders. Of goblin.toml it takes formulas, prices and two defaults: never a forge. */
export function evalRunner(options: RunnerOptions, { kinds, dryRun }: EvalNeeds): EvalRunner {
  const { env, cwd, model, signal } = options;
  const sources = readSources({ configFile: options.config, cwd, env, kinds, reliesOn: "spending" });
  warningsOrThrow(sources.problems);
  const formula = predictorOf(sources, options, kinds);
  const { prices, defaults } = sources.config;
  const overrides = {
    model: model || env.CLAUDE_MODEL?.trim() || defaults?.keys.model,
    run_usd: defaults?.keys.run_usd,
  };
  const use = { enabled: true, vars: {}, with: {} };
  const project = {
    ...resolveProject({ name: PROJECT, layers: [], overrides, folder: cwd }),
    formulas: { [formula.name]: use },
  };
  const { steps } = bindFormula(formula, { use, vars: {}, kinds });

  return {
    formula: formula.name,
    prompt: shortHash(model === false ? "rules" : steps.map(promptOf).join()),
    runUsd: project.runUsd,
    run({ repoFolder, stateFolder, today, capUsd }) {
      const config = { projects: [{ ...project, runUsd: capUsd }], fleetDayUsd: undefined, prices };
      return dryRun({
        deployment: { config, formulas: [formula] },
        formula: formula.name,
        project: PROJECT,
        repoFolder,
        stateFolder,
        useModel: model !== false,
        env,
        clock: clockAt(today),
        signal,
      });
    },
  };
}
