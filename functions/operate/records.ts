import { InputError } from "../base/errors.ts";
import { listNames, quote } from "../base/problem.ts";
import { FLEET } from "../run/keys.ts";
import { listRecords, type RecordKey, readRecords, seriesOf } from "../run/records.ts";
import type { Outcome, RunResult } from "../run/result.ts";
import { AT_ONCE, type Site } from "./site.ts";

/** A filter gives up after this many records. */
export const MOST_SEARCHED = 5000;

function fullName({ project, runId }: Pick<RecordKey, "project" | "runId">): string {
  return `${project}/${runId}`;
}

/** The poller keeps its records under `_fleet`. */
export function scopesOf({ chosen, projects }: Pick<Site, "chosen" | "projects">): string[] {
  return chosen === undefined ? [...projects, FLEET] : projects;
}

export interface RunsQuery {
  formula?: string | undefined;
  outcome?: Outcome | undefined;
  limit: number;
}

export async function findRuns(
  site: Site,
  { formula, outcome, limit }: RunsQuery,
  unrecorded: { unfinished: readonly Pick<RecordKey, "project" | "runId">[]; ended: readonly RunResult[] },
): Promise<{ runs: RunResult[]; more: boolean; faults: string[] }> {
  const isWanted = (run: RunResult): boolean =>
    run.formula === (formula ?? run.formula) && run.outcome === (outcome ?? run.outcome);
  // A run that is retried still has the record of its earlier end.
  const outdated = new Set([...unrecorded.unfinished, ...unrecorded.ended].map(fullName));
  const records = (await listRecords(site.store, scopesOf(site)))
    .filter((record) => !outdated.has(fullName(record)))
    .filter((record) => !formula || (seriesOf(record)?.startsWith(formula) ?? true));
  const runs: RunResult[] = [];
  const faults: string[] = [];
  const batch = outcome ? Math.max(limit, AT_ONCE) : limit;
  let read = 0;
  for (; read < Math.min(records.length, MOST_SEARCHED) && runs.length < limit; read += batch) {
    const found = await readRecords(site.store, records.slice(read, read + batch));
    runs.push(...found.results.filter(isWanted));
    faults.push(...found.faults);
  }
  if (runs.length < limit && read < records.length) {
    faults.push(`Only the newest ${read} runs were searched. Narrow the search with --project or --formula.`);
  }
  runs.push(...unrecorded.ended.filter(isWanted));
  // An action's place was guessed from its file's time.
  runs.sort((a, b) => b.startedAt.localeCompare(a.startedAt));
  return { runs: runs.slice(0, limit), more: runs.length > limit || read < records.length, faults };
}

/** The one of `candidates` that `id` names in full or by its start. */
export function onlyMatch<T extends { project: string; runId: string }>(
  candidates: readonly T[],
  id: string,
): T | undefined {
  const exact = candidates.filter(({ runId }) => runId === id);
  const matches = exact.length > 0 ? exact : candidates;
  const names = [...new Set(matches.map(fullName))];
  if (names.length < 2) return matches[0];
  throw new InputError(`${quote(id)} fits ${names.length} runs. Choose one: ${listNames(names)}.`);
}
