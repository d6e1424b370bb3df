import { addUsage, NO_USAGE, type RunResult, type Usage } from "../../engine/result.ts";
import { readMarker } from "../../issues/marker.ts";
import { type Estimate, share } from "../scores/index.ts";
import type { AnswerKey } from "./cases.ts";

/** One run on one variant of a case. */
export interface TrialResult {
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

export interface Marks {
  /** The share of the weak projects in which a finding cites the weakness. */
  recall: Estimate;
  /** The share of the healthy projects in which anything would be filed. */
  falseAlarms: Estimate;
  /** Findings in the weak projects that are about something else. */
  strays: number;
  /** Runs that broke or were never made. They are in neither share. */
  unfinished: number;
  usage: Usage;
}

export function notRun(why: string): TrialResult {
  return { unfinished: why, findings: [], usage: NO_USAGE };
}

export function trialOf({ outcome, reason, drafts = [], usage }: RunResult, isAtWeakness?: AnswerKey): TrialResult {
  if (outcome !== "passed") return { ...notRun(reason), usage };
  const findings = drafts
    .filter(({ type }) => type === "prediction")
    .map(({ title, body }) => ({
      title,
      atWeakness: (readMarker(body)?.citations ?? []).some((it) => isAtWeakness?.(it)),
    }));
  return { findings, usage };
}

function isFound({ findings }: TrialResult): boolean {
  return findings.some(({ atWeakness }) => atWeakness);
}

export function marksOf(cases: readonly CaseResult[]): Marks {
  const finished = (trial: TrialResult): boolean => trial.unfinished === undefined;
  const weak = cases.map((it) => it.weak).filter(finished);
  const healthy = cases.map((it) => it.healthy).filter(finished);
  return {
    recall: share(weak.filter(isFound).length, weak.length),
    falseAlarms: share(healthy.filter(({ findings }) => findings.length > 0).length, healthy.length),
    strays: weak.flatMap(({ findings }) => findings).filter(({ atWeakness }) => !atWeakness).length,
    unfinished: 2 * cases.length - weak.length - healthy.length,
    usage: cases.flatMap((it) => [it.weak.usage, it.healthy.usage]).reduce(addUsage, NO_USAGE),
  };
}
