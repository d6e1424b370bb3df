import { InputError } from "../base/errors.ts";
import { chooseFrom, quote } from "../base/problem.ts";
import { FLEET, keys } from "../run/keys.ts";
import { listRecords } from "../run/records.ts";
import { type RunResult, runResultSchema } from "../run/result.ts";
import type { RunState } from "../run/state.ts";
import { summarise } from "../run/summary.ts";
import { readJson } from "../store/json.ts";
import { onlyMatch, scopesOf } from "./records.ts";
import type { Site } from "./site.ts";
import { type Condition, conditionOf, listStates, loadState, type StateKey } from "./unfinished.ts";

export interface FoundRun {
  /** For a run that is unfinished, as far as it has come. */
  result: RunResult;
  condition: Condition | "ended";
  /** Kept until the run has ended well, and on AWS for 21 days at most. */
  state: RunState | undefined;
}

const KILLED = "The run was killed before it could be recorded.";

function parseName(site: Site, name: string): { scopes: string[]; id: string } {
  const [, project, id] = /^(?:([\w.-]+)\/)?(\w[\w.-]*?)(?:\.json)?$/.exec(name.trim()) ?? [];
  if (!id) throw new InputError(`${quote(name)} is not a run's id. To list them: goblin runs${site.flags}`);
  if (project === undefined) return { scopes: scopesOf(site), id };
  const known = [...site.projects, FLEET].find((it) => it.toLowerCase() === project.toLowerCase());
  if (!known) throw new InputError(`There is no project ${quote(project)} here. ${chooseFrom(project, site.projects)}`);
  return { scopes: [known], id };
}

async function open(site: Site, { project, runId, changedAt }: StateKey): Promise<FoundRun | undefined> {
  const state = await loadState(site.store, { project, runId });
  const record = await readJson(site.store, keys.record(project, runId), runResultSchema);
  if (!state || (state.finished && record)) return record && { result: record, condition: "ended", state };
  if (state.result) return { result: state.result, condition: "ended", state };
  const condition = await conditionOf(site, state, changedAt);
  const reason = condition === "running" ? "" : (state.fault?.message ?? KILLED);
  return { result: summarise(state, changedAt, { outcome: "error", reason }), condition, state };
}

/** A project may be misspelt, and then others here do have runs. */
export function nothingHasRun({ chosen, flags }: Pick<Site, "chosen" | "flags">): string {
  if (chosen === undefined) return `Nothing has run yet. To begin: goblin start${flags}`;
  return `The project ${quote(chosen)} has no runs. Check its name, or begin with: goblin start --project ${chosen}${flags}`;
}

/** The run that `name` names, or the latest. */
export async function findRun(site: Site, name: string | undefined): Promise<FoundRun> {
  const { scopes, id } = name === undefined ? { scopes: scopesOf(site), id: "" } : parseName(site, name);
  const [records, states] = await Promise.all([listRecords(site.store, scopes, id), listStates(site.store, scopes)]);
  const candidates = [
    ...states.filter(({ runId }) => runId.startsWith(id)),
    ...records.map((record) => ({ ...record, changedAt: new Date(0) })),
  ];
  let found: FoundRun | undefined;
  if (name === undefined) {
    const [working, recorded] = await Promise.all(
      [states[0], candidates[states.length]].map((key) => key && open(site, key)),
    );
    const isNewer = working && working.result.startedAt >= (recorded?.result.startedAt ?? "");
    found = isNewer ? working : recorded;
  } else {
    const match = onlyMatch(candidates, id);
    found = match && (await open(site, match));
  }
  if (found) return found;
  throw new InputError(
    name === undefined
      ? nothingHasRun(site)
      : `There is no run ${quote(name)}${site.chosen === undefined ? "" : ` of ${quote(site.chosen)}`}. To list them: goblin runs${site.flags}`,
  );
}

/** The state that a retry resumes from. Throws the reason when there is none. */
export function resumable(site: Site, { result, condition, state }: FoundRun): RunState {
  const { project, runId, formula, outcome } = result;
  const again = `goblin start ${formula}${project === FLEET ? "" : ` --project ${project}`}${site.flags}`;
  if (condition === "running")
    throw new InputError(`${project}/${runId} is still running, so there is nothing to retry.`);
  if (condition === "ended" && outcome !== "error") {
    const how = { passed: "it passed", failed: "its gate failed", skipped: "it was skipped" }[outcome];
    throw new InputError(`${project}/${runId} is not broken: ${how}. For a new run: ${again}`);
  }
  if (!state) throw new InputError(`The checkpoints of ${project}/${runId} are gone. For a new run: ${again}`);
  return state;
}
