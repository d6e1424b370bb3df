import { writeJson } from "../../functions/adapters/store/json.ts";
import type { Store } from "../../functions/adapters/store/store.ts";
import { keys } from "../../functions/engine/keys.ts";
import { NO_USAGE, type RunResult } from "../../functions/engine/result.ts";

/** The record of a scheduled run. */
export function recordAt(project: string, time: string, changes: Partial<RunResult> = {}): RunResult {
  const { formula = "run-predictor" } = changes;
  const startedAt = new Date(time).toISOString();
  return {
    schemaVersion: 1,
    runId: `${startedAt.replace(/[-:]|\.\d+/g, "")}-${formula}`,
    project,
    formula,
    dryRun: false,
    outcome: "passed",
    reason: "Nothing new to file.",
    analyst: "rules",
    steps: [],
    filed: [],
    rejected: [],
    evidence: [],
    usage: NO_USAGE,
    startedAt,
    finishedAt: new Date(Date.parse(time) + 90_000).toISOString(),
    ...changes,
  };
}

export const keep = (store: Store, result: RunResult) =>
  writeJson(store, keys.record(result.project, result.runId), result);

export const spend = (store: Store, project: string, day: string, spentUsd: number) =>
  writeJson(store, keys.spend(project, day), { schemaVersion: 1, spentUsd, heldUsd: {} });
