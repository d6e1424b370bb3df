import pMap from "p-map";
import { tryParseJson } from "../base/schema.ts";
import { decodeText } from "../base/text.ts";
import { keys, WORK_PREFIX } from "../run/keys.ts";
import type { RunResult } from "../run/result.ts";
import { type RunState, runStateSchema } from "../run/state.ts";
import type { Store } from "../store/store.ts";
import { scopesOf } from "./records.ts";
import { AT_ONCE, type Site } from "./site.ts";

/** Broken runs keep their states, and those under way are the last to have changed. */
const STATES_PER_PROJECT = 4;

export interface StateKey {
  project: string;
  runId: string;
  changedAt: Date;
}

/** `killed`: its process or execution has gone, and nothing has recorded it yet. */
export type Condition = "running" | "killed";

export interface UnfinishedGist {
  project: string;
  runId: string;
  formula: string;
  condition: Condition;
  step: string | null;
  startedAt: string;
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

export async function loadState(
  store: Store,
  { project, runId }: Pick<StateKey, "project" | "runId">,
): Promise<RunState | undefined> {
  const stored = await store.get(`${keys.work(project, runId)}state.json`);
  return stored && tryParseJson(decodeText(stored.body), runStateSchema);
}

export async function conditionOf(site: Pick<Site, "isAlive">, state: RunState, changedAt: Date): Promise<Condition> {
  return (await site.isAlive(state, changedAt)) ? "running" : "killed";
}

/** The runs that have no record yet: those that are unfinished, and those that have ended and wait for `finish`. */
export async function findUnrecorded(
  site: Pick<Site, "store" | "chosen" | "projects" | "isAlive">,
): Promise<{ unfinished: UnfinishedGist[]; ended: RunResult[] }> {
  const seen = new Map<string, number>();
  const newest = (await listStates(site.store, scopesOf(site))).filter(({ project }) => {
    seen.set(project, (seen.get(project) ?? 0) + 1);
    return (seen.get(project) ?? 0) <= STATES_PER_PROJECT;
  });
  const unfinished: UnfinishedGist[] = [];
  const ended: RunResult[] = [];
  async function look(key: StateKey): Promise<void> {
    const state = await loadState(site.store, key);
    if (!state || state.finished || state.idle) return;
    if (state.result) ended.push(state.result);
    else unfinished.push(gistOf(state, await conditionOf(site, state, key.changedAt)));
  }
  await pMap(newest, look, { concurrency: AT_ONCE });
  return { unfinished: unfinished.sort((a, b) => b.startedAt.localeCompare(a.startedAt)), ended };
}

function gistOf({ project, runId, execution, steps }: RunState, condition: Condition): UnfinishedGist {
  const step = steps.find(({ outcome }) => !outcome)?.id ?? null;
  return { project, runId, formula: execution.formula, condition, step, startedAt: execution.startedAt };
}
