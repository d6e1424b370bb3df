import pMap from "p-map";
import { readJson } from "../../adapters/store/json.ts";
import type { Store } from "../../adapters/store/store.ts";
import { InputError } from "../../base/errors.ts";
import { unique } from "../../base/lists.ts";
import { chooseFrom, listNames, quote } from "../../base/problem.ts";
import { tryParseJson } from "../../base/schema.ts";
import { decodeText } from "../../base/text.ts";
import { FLEET, keys, WORK_PREFIX } from "../../engine/keys.ts";
import { listRecords, readRecords, seriesOf } from "../../engine/records.ts";
import {
  addUsage,
  NO_USAGE,
  type Outcome,
  outcomeSchema,
  type RunResult,
  runResultSchema,
} from "../../engine/result.ts";
import { AT_ONCE, type ReadOnlySite } from "../../engine/site.ts";
import { type RunState, runStateSchema, summarise } from "../../engine/state.ts";

/** A filter gives up after this many records. */
const MAX_SEARCHED = 5000;
/** Broken runs keep their states, so there can be many. Those under way are among the last few to have changed. */
const STATES_PER_PROJECT = 4;

interface RunName {
  project: string;
  runId: string;
}

interface StateKey extends RunName {
  changedAt: Date;
}

/** `killed`: its process or execution has gone, and nothing has recorded it yet. */
export type Condition = "running" | "killed";

export interface UnfinishedRun extends RunName {
  formula: string;
  condition: Condition;
  step: string | null;
  startedAt: string;
}

function fullName({ project, runId }: RunName): string {
  return `${project}/${runId}`;
}

/** The poller keeps its records under `_fleet`. */
function scopesOf({ chosen, projects }: ReadOnlySite): string[] {
  return chosen === undefined ? [...projects, FLEET] : projects;
}

/** The runs that have a state: those under way, and those that can be resumed. Last changed first. */
export async function listStates(store: Store, scopes: readonly string[]): Promise<StateKey[]> {
  const entries = await store.list(scopes.length === 1 ? `${WORK_PREFIX}${scopes[0]}/` : WORK_PREFIX);
  const states = entries.flatMap(({ key, modifiedAt }) => {
    const [, project = "", runId] = /^([^/]+)\/([^/]+)\/state\.json$/.exec(key.slice(WORK_PREFIX.length)) ?? [];
    return runId && scopes.includes(project) ? [{ project, runId, changedAt: new Date(modifiedAt) }] : [];
  });
  return states.sort((a, b) => b.changedAt.getTime() - a.changedAt.getTime());
}

export async function loadState(store: Store, { project, runId }: RunName): Promise<RunState | undefined> {
  const stored = await store.get(`${keys.work(project, runId)}state.json`);
  return stored && tryParseJson(decodeText(stored.body), runStateSchema);
}

async function conditionOf(site: ReadOnlySite, state: RunState, changedAt: Date): Promise<Condition> {
  return (await site.isAlive(state, changedAt)) ? "running" : "killed";
}

/** The runs that have no record yet: those that are unfinished, and those that have ended and wait for `finish`. */
export async function findUnrecorded(site: ReadOnlySite): Promise<{ unfinished: UnfinishedRun[]; ended: RunResult[] }> {
  const seen = new Map<string, number>();
  const newest = (await listStates(site.store, scopesOf(site))).filter(({ project }) => {
    seen.set(project, (seen.get(project) ?? 0) + 1);
    return (seen.get(project) ?? 0) <= STATES_PER_PROJECT;
  });
  const unfinished: UnfinishedRun[] = [];
  const ended: RunResult[] = [];
  async function look(key: StateKey): Promise<void> {
    const state = await loadState(site.store, key);
    if (!state || state.finished || state.idle) return;
    if (state.result) ended.push(state.result);
    else unfinished.push(unfinishedRunOf(state, await conditionOf(site, state, key.changedAt)));
  }
  await pMap(newest, look, { concurrency: AT_ONCE });
  return { unfinished: unfinished.sort((a, b) => b.startedAt.localeCompare(a.startedAt)), ended };
}

function unfinishedRunOf({ project, runId, execution, steps }: RunState, condition: Condition): UnfinishedRun {
  const step = steps.find(({ outcome }) => !outcome)?.id ?? null;
  return { project, runId, formula: execution.formula, condition, step, startedAt: execution.startedAt };
}

interface RunsQuery {
  formula?: string | undefined;
  outcome?: Outcome | undefined;
  limit: number;
}

export interface RunList {
  unfinished: UnfinishedRun[];
  /** Newest first. */
  runs: RunResult[];
  /** What `runs` cost together. Null when a price is unknown. */
  costUsd: number | null;
  more: boolean;
  faults: string[];
}

export function parseOutcome(flag: string | undefined): Outcome | undefined {
  const parsed = outcomeSchema.optional().safeParse(flag?.toLowerCase().replace(/^broken$/, "error"));
  if (!parsed.success) throw new InputError("--outcome takes passed, failed, skipped or error.");
  return parsed.data;
}

export async function listRuns(site: ReadOnlySite, { formula, outcome, limit }: RunsQuery): Promise<RunList> {
  const unrecorded = await findUnrecorded(site);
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
  for (; read < Math.min(records.length, MAX_SEARCHED) && runs.length < limit; read += batch) {
    const found = await readRecords(site.store, records.slice(read, read + batch));
    runs.push(...found.results.filter(isWanted));
    faults.push(...found.faults);
  }
  if (runs.length < limit && read < records.length) {
    faults.push(`Only the newest ${read} runs were searched. Narrow the search with --project or --formula.`);
  }
  runs.push(...unrecorded.ended.filter(isWanted));
  // The id of an action's run holds no time, so the listing had to guess its place from the file's.
  runs.sort((a, b) => b.startedAt.localeCompare(a.startedAt));
  const newest = runs.slice(0, limit);
  return {
    unfinished: outcome ? [] : unrecorded.unfinished.filter((run) => run.formula === (formula ?? run.formula)),
    runs: newest,
    costUsd: newest.reduce((sum, { usage }) => addUsage(sum, usage), NO_USAGE).costUsd,
    more: runs.length > limit || read < records.length,
    faults,
  };
}

export interface FoundRun {
  /** For a run that is unfinished, as far as it has come. */
  result: RunResult;
  condition: Condition | "ended";
  /** Kept until the run has ended well, and on AWS for 21 days at most. */
  state: RunState | undefined;
}

const KILLED = "The run was killed before it could be recorded.";

function parseName(site: ReadOnlySite, name: string): { scopes: string[]; id: string } {
  const [, project, id] = /^(?:([\w.-]+)\/)?(\w[\w.-]*?)(?:\.json)?$/.exec(name.trim()) ?? [];
  if (!id) throw new InputError(`${quote(name)} is not a run's id. To list them: goblin runs${site.flags}`);
  if (project === undefined) return { scopes: scopesOf(site), id };
  const known = [...site.projects, FLEET].find((it) => it.toLowerCase() === project.toLowerCase());
  if (!known) throw new InputError(`There is no project ${quote(project)} here. ${chooseFrom(project, site.projects)}`);
  return { scopes: [known], id };
}

/** The one of `candidates` that `id` names in full or by its start. */
function onlyMatch<T extends RunName>(candidates: readonly T[], id: string): T | undefined {
  const exact = candidates.filter(({ runId }) => runId === id);
  const matches = exact.length > 0 ? exact : candidates;
  const names = unique(matches.map(fullName));
  if (names.length < 2) return matches[0];
  throw new InputError(`${quote(id)} fits ${names.length} runs. Choose one: ${listNames(names)}.`);
}

async function open(site: ReadOnlySite, { project, runId, changedAt }: StateKey): Promise<FoundRun | undefined> {
  const state = await loadState(site.store, { project, runId });
  const record = await readJson(site.store, keys.record(project, runId), runResultSchema);
  if (!state || (state.finished && record)) return record && { result: record, condition: "ended", state };
  if (state.result) return { result: state.result, condition: "ended", state };
  const condition = await conditionOf(site, state, changedAt);
  const reason = condition === "running" ? "" : (state.fault?.message ?? KILLED);
  return { result: summarise(state, changedAt, { outcome: "error", reason }), condition, state };
}

/** It names the chosen project, since that may be misspelt while others do have runs. */
export function nothingHasRun({ chosen, flags }: ReadOnlySite): string {
  if (chosen === undefined) return `Nothing has run yet. To begin: goblin start${flags}`;
  return `The project ${quote(chosen)} has no runs. Check its name, or begin with: goblin start --project ${chosen}${flags}`;
}

/** The run that `name` names, or the latest. */
export async function findRun(site: ReadOnlySite, name: string | undefined): Promise<FoundRun> {
  const { scopes, id } = name === undefined ? { scopes: scopesOf(site), id: "" } : parseName(site, name);
  const [records, states] = await Promise.all([listRecords(site.store, scopes, id), listStates(site.store, scopes)]);
  const candidates = [
    ...states.filter(({ runId }) => runId.startsWith(id)),
    ...records.map((record) => ({ ...record, changedAt: new Date(0) })),
  ];
  if (name === undefined) {
    const newest = [states[0], candidates[states.length]];
    const [working, recorded] = await Promise.all(newest.map((key) => key && open(site, key)));
    if (working && working.result.startedAt >= (recorded?.result.startedAt ?? "")) return working;
    if (recorded) return recorded;
    throw new InputError(nothingHasRun(site));
  }
  const match = onlyMatch(candidates, id);
  const found = match && (await open(site, match));
  if (found) return found;
  const ofProject = site.chosen === undefined ? "" : ` of ${quote(site.chosen)}`;
  throw new InputError(`There is no run ${quote(name)}${ofProject}. To list them: goblin runs${site.flags}`);
}
