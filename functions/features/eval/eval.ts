import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { InputError } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import { checkMaxSpend } from "../../base/money.ts";
import { MODEL_KEY } from "../../config/secrets.ts";
import { shippedFolder } from "../../config/sources.ts";
import { addUsage, NO_USAGE, type RunResult, type Usage } from "../../engine/result.ts";
import { readMarker } from "../../issues/marker.ts";
import { type Estimate, share } from "../scores/index.ts";
import { type AnswerKey, answerKey, type EvalCase, layOut, readCases, type Variant } from "./cases.ts";
import { type EvalNeeds, type EvalRunner, evalRunner, type RunnerOptions } from "./runner.ts";

const DEFAULT_EVAL_USD = 10;
/** So many broken runs in a row point at the key or the model, and not at a case. */
const MAX_FAULTS_IN_A_ROW = 3;

export interface EvalOptions extends RunnerOptions {
  /** A folder of cases, or one case. The packaged suite by default. */
  folder?: string | undefined;
  /** USD, for the whole suite. */
  maxSpend?: number | undefined;
  log?: Log | undefined;
}

/** One run on one variant of a case. */
interface TrialResult {
  /** Why it has no result, when it has none. */
  unfinished?: string;
  /** What would have been filed. */
  findings: { title: string; atWeakness: boolean }[];
  usage: Usage;
}

export interface CaseResult {
  name: string;
  kind: string | undefined;
  weakness: string;
  weak: TrialResult;
  healthy: TrialResult;
}

export interface EvalResult {
  schemaVersion: 1;
  suite: string;
  /** Who said what the weaknesses are. Null for a suite of your own. */
  labels: "model-labelled" | null;
  analyst: string | null;
  formula: string;
  prompt: string;
  /** The share of the weak projects in which a finding cites the weakness. */
  recall: Estimate;
  /** The share of the healthy projects in which anything would be filed. */
  falseAlarms: Estimate;
  /** Findings in the weak projects that are about something else. */
  strays: number;
  /** Runs that broke or were never made. They are in neither share. */
  unfinished: number;
  usage: Usage;
  cases: CaseResult[];
}

function chooseModel({ model, log, env }: EvalOptions): EvalOptions["model"] {
  if (model === "") throw new InputError("--model is empty. Use sonnet, opus, haiku or a model id.");
  if (model === false || env[MODEL_KEY]?.trim()) return model;
  if (model) throw new InputError(`${MODEL_KEY} is not set. Set it, or pass --no-model to measure the rules alone.`);
  log?.info(`${MODEL_KEY} is not set, so the rules alone are measured.`);
  return false;
}

/** Lays out each project afresh, under the same name, and removes it when `use` ends. */
async function inScratch<T>(
  evalCase: EvalCase,
  variant: Variant,
  use: (repo: string, state: string) => Promise<T>,
): Promise<T> {
  const scratch = await mkdtemp(join(tmpdir(), "goblin-eval-"));
  try {
    await layOut(evalCase, { variant, folder: join(scratch, "project") });
    return await use(join(scratch, "project"), join(scratch, "state"));
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

function notRun(why: string): TrialResult {
  return { unfinished: why, findings: [], usage: NO_USAGE };
}

function trialOf({ outcome, reason, drafts = [], usage }: RunResult, isAtWeakness?: AnswerKey): TrialResult {
  if (outcome !== "passed") return { ...notRun(reason), usage };
  const findings = drafts
    .filter(({ type }) => type === "prediction")
    .map(({ title, body }) => ({
      title,
      atWeakness: (readMarker(body)?.citations ?? []).some((it) => isAtWeakness?.(it)),
    }));
  return { findings, usage };
}

async function runSuite(
  cases: readonly (EvalCase & { key: AnswerKey })[],
  { runner, capUsd, log, signal }: Pick<EvalOptions, "log" | "signal"> & { runner: EvalRunner; capUsd: number },
): Promise<Pick<EvalResult, "cases" | "analyst">> {
  let leftUsd = capUsd;
  let faults = 0;
  let analyst: string | null = null;
  let stop: string | undefined;

  async function attempt(evalCase: (typeof cases)[number], variant: Variant): Promise<TrialResult> {
    if (signal?.aborted) stop ??= "The evaluation was interrupted.";
    if (stop) return notRun(stop);
    const { today, key } = evalCase;
    const result = await inScratch(evalCase, variant, (repoFolder, stateFolder) =>
      runner.run({ repoFolder, stateFolder, today, capUsd: Math.max(0, Math.min(leftUsd, runner.runUsd)) }),
    );
    // A run that the suite's cap cut short says nothing about the model.
    const wasCutShort = leftUsd < runner.runUsd && (result.outcome === "skipped" || /spending cap/.test(result.reason));
    leftUsd -= result.usage.costUsd ?? 0;
    analyst = result.analyst ?? analyst;
    faults = result.outcome === "passed" ? 0 : faults + 1;
    if (faults >= MAX_FAULTS_IN_A_ROW) stop = result.reason;
    if (!wasCutShort) return trialOf(result, variant === "weak" ? key : undefined);
    stop = `The cap of $${capUsd} (--max-spend) was reached.`;
    return { ...notRun(stop), usage: result.usage };
  }

  const results: CaseResult[] = [];
  for (const [index, evalCase] of cases.entries()) {
    const { name, kind, weakness } = evalCase;
    if (!stop) log?.info(`${index + 1}/${cases.length} ${name}`);
    const weak = await attempt(evalCase, "weak");
    const healthy = await attempt(evalCase, "healthy");
    results.push({ name, kind, weakness, weak, healthy });
  }
  return { cases: results, analyst };
}

/** Measures an analyst on projects with a known weakness. It touches no forge and leaves nothing behind. */
export async function evaluate(options: EvalOptions, needs: EvalNeeds): Promise<EvalResult> {
  const { cwd, maxSpend: capUsd = DEFAULT_EVAL_USD } = options;
  checkMaxSpend(capUsd);
  const packaged = resolve(shippedFolder(), "../docs/examples/eval");
  const suite = options.folder === undefined ? packaged : resolve(cwd, options.folder);
  const runner = evalRunner({ ...options, model: chooseModel(options) }, needs);
  // Every case is checked before any money is spent.
  const cases = [];
  for (const evalCase of readCases(suite)) {
    cases.push({ ...evalCase, key: await inScratch(evalCase, "weak", (repo) => answerKey(evalCase, repo)) });
  }
  const { analyst, cases: results } = await runSuite(cases, { ...options, runner, capUsd });
  const isFinished = (trial: TrialResult): boolean => trial.unfinished === undefined;
  const weak = results.map((it) => it.weak).filter(isFinished);
  const healthy = results.map((it) => it.healthy).filter(isFinished);
  const found = weak.filter(({ findings }) => findings.some(({ atWeakness }) => atWeakness));
  return {
    schemaVersion: 1,
    suite,
    labels: suite.startsWith(packaged) ? "model-labelled" : null,
    analyst,
    formula: runner.formula,
    prompt: runner.prompt,
    recall: share(found.length, weak.length),
    falseAlarms: share(healthy.filter(({ findings }) => findings.length > 0).length, healthy.length),
    strays: weak.flatMap(({ findings }) => findings).filter(({ atWeakness }) => !atWeakness).length,
    unfinished: 2 * results.length - weak.length - healthy.length,
    usage: results.flatMap((it) => [it.weak.usage, it.healthy.usage]).reduce(addUsage, NO_USAGE),
    cases: results,
  };
}
