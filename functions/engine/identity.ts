import * as z from "zod";
import { InputError } from "../base/errors.ts";
import { shortHash } from "../base/hash.ts";
import { didYouMean } from "../base/problem.ts";
import type { Config, Project } from "../config/config.ts";
import { bindFormula } from "../config/formula/bind.ts";
import type { BoundFormula, Formula } from "../config/formula/formula.ts";
import { FLEET } from "./keys.ts";
import { type Execution, executionSchema } from "./protocol.ts";
import type { Runtime } from "./runtime.ts";

/** One execution at work on one run. Two deliveries of a schedule are two executions with one run id. */
export const runnerSchema = z.object({ project: z.string(), runId: z.string(), execution: executionSchema });
export type Runner = z.infer<typeof runnerSchema>;

export interface Run extends Runner {
  settings: Project;
  formula: BoundFormula;
}

/** A redrive keeps the execution's id, and is a new attempt. */
export function sameAttempt(a: Execution, b: Execution): boolean {
  return a.id === b.id && a.redrives === b.redrives;
}

function chooseProject(config: Config, name: string | undefined): Project {
  const names = config.projects.map((project) => project.name);
  const [only] = config.projects;
  if (!only) throw new InputError("No project is configured. Add one to goblin.toml and deploy again.");
  if (name === undefined) {
    if (names.length === 1) return only;
    throw new InputError(`There are ${names.length} projects. Name one in the input: {"project": "${only.name}"}.`);
  }
  const named = config.projects.find((project) => project.name === name);
  if (!named) throw new InputError(`There is no project "${name}" in goblin.toml.${didYouMean(name, names)}`);
  return named;
}

function compactTime(time: string): string {
  return new Date(time).toISOString().replace(/[-:]|\.\d+/g, "");
}

export function actionRunId(project: string, action: number, attempt = 1): string {
  return `${project}-action-${action}${attempt > 1 ? `-${attempt}` : ""}`;
}

/** The inverse of `actionRunId`. */
export function attemptOf(runId: string): number {
  return Number(/-action-\d+-(\d+)$/.exec(runId)?.[1] ?? 1);
}

function runIdOf(project: string, { id, formula, input, startedAt }: Execution): string {
  if (input.action !== undefined) return actionRunId(project, input.action, input.attempt);
  if (input.scheduledTime !== undefined) return `${compactTime(input.scheduledTime)}-${formula}`;
  return `${compactTime(startedAt)}-${formula}-${shortHash(id, 6)}`;
}

type Kinds = readonly { name: string; fleetWide?: boolean }[];
type Deployed = Pick<Runtime, "config" | "formulas"> & { kinds: Kinds };

export function isFleetWide(formula: Formula | undefined, kinds: Kinds): boolean {
  const steps = formula?.steps ?? [];
  return steps.length > 0 && steps.every((step) => kinds.find(({ name }) => name === step.uses)?.fleetWide);
}

export function runnerOf({ config, formulas, kinds }: Deployed, execution: Execution): Runner {
  const named = execution.input.project;
  const formula = formulas.find(({ name }) => name === execution.formula);
  const project = named === undefined && isFleetWide(formula, kinds) ? FLEET : chooseProject(config, named).name;
  return { project, runId: runIdOf(project, execution), execution };
}

/** Looks up the runner's project and formula. They come from the deployment, never from the store. */
export function resolveRun(runtime: Runtime, runner: Runner): Run {
  const wholeFleet: Project = { name: FLEET, trusted: [], dispatch: true, dryRun: false, runUsd: 0, formulas: {} };
  const settings = runner.project === FLEET ? wholeFleet : chooseProject(runtime.config, runner.project);
  const { formula: name, input } = runner.execution;
  const formula = runtime.formulas.find((candidate) => candidate.name === name);
  if (!formula) throw new InputError(`The formula "${name}" is not deployed. Name it in goblin.toml and deploy again.`);
  const use = settings.formulas[name];
  return { ...runner, settings, formula: bindFormula(formula, { use, vars: input.vars ?? {}, kinds: runtime.kinds }) };
}

export function isDryRun(run: Run): boolean {
  return run.execution.input.dryRun === true || run.settings.dryRun;
}
