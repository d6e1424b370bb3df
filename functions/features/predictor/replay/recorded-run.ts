import * as z from "zod";
import { readJson } from "../../../adapters/store/json.ts";
import type { Store } from "../../../adapters/store/store.ts";
import { InputError } from "../../../base/errors.ts";
import { listNames, quote } from "../../../base/problem.ts";
import { type Evidence, evidenceSchema } from "../../../engine/evidence.ts";
import { keys } from "../../../engine/keys.ts";
import { runResultSchema } from "../../../engine/result.ts";
import { planSchema } from "../../../issues/findings/finding.ts";
import { placedVerdictSchema } from "../check/objections.ts";
import { type Snapshot, snapshotSchema } from "./snapshot.ts";

const recordedRunSchema = evidenceSchema.extend({
  data: z.object({
    plan: planSchema,
    analyst: z.string(),
    secondOpinion: z.object({ verdicts: z.array(placedVerdictSchema) }).optional(),
    replay: snapshotSchema.optional(),
  }),
});

export interface RecordedRun extends Omit<Evidence, "data">, Omit<z.infer<typeof recordedRunSchema>["data"], "replay"> {
  /** Such as `evidence/predictor/2026-12-25.json`. */
  evidence: string;
  snapshot: Snapshot;
}

export interface RunLocation {
  store: Store;
  project: string;
  /** A run's id, or the name or path of its evidence. The latest by default. */
  run?: string | undefined;
}

const FOLDER = "predictor/";
const EVIDENCE_NAME = /(?:^|[\\/])(\d{4}-\d\d-\d\d(?:-\d+)?)(?:\.json)?$/;

const isRunId = (run: string): boolean => /^\w[\w.-]*$/.test(run);

/** The projects that may hold the recording, the one that recorded last coming first. */
async function projectsHolding(
  projects: readonly string[],
  { store, run }: Omit<RunLocation, "project">,
): Promise<string[]> {
  const name = run === undefined ? undefined : EVIDENCE_NAME.exec(run)?.[1];
  const byId = run !== undefined && name === undefined;
  if (byId && !isRunId(run)) return [];
  const found: { project: string; at: number }[] = [];
  for (const project of projects) {
    const folder = keys.evidence(project) + FOLDER;
    const stored = await store.list(byId ? keys.record(project, run) : folder + (name ? `${name}.json` : ""));
    const at = stored.reduce((latest, { modifiedAt }) => Math.max(latest, Date.parse(modifiedAt)), 0);
    if (stored.length > 0) found.push({ project, at });
  }
  return found.sort((a, b) => b.at - a.at).map(({ project }) => project);
}

/** Finds the project that holds a run. A configured one comes first, since only its settings can be tried. */
export async function chooseRun(
  { store, projects }: { store: Store; projects: string[] },
  { name, configured }: { name: string | undefined; configured: string[] },
): Promise<{ project: string | undefined; run: string | undefined }> {
  const named = projects.find((project) => name?.toLowerCase().startsWith(`${project.toLowerCase()}/`));
  if (named) return { project: named, run: name?.slice(named.length + 1) };
  const holding = projects.length > 1 ? await projectsHolding(projects, { store, run: name }) : projects;
  const [own, ...others] = holding.filter((project) => configured.includes(project));
  if (name === undefined || holding.length === 1) return { project: own ?? holding[0], run: name };
  if (holding.length === 0) {
    throw new InputError(
      `There is no recorded run ${quote(name)} in ${listNames(projects)}. To list them: goblin runs`,
    );
  }
  if (own && others.length === 0) return { project: own, run: name };
  throw new InputError(`${listNames(holding)} each have a run ${quote(name)}. Choose one with --project.`);
}

async function evidenceNameOf({ store, project, run }: RunLocation): Promise<string> {
  const folder = keys.evidence(project) + FOLDER;
  const names = (await store.list(folder))
    .flatMap(({ key }) => EVIDENCE_NAME.exec(key)?.[1] ?? [])
    .sort(new Intl.Collator("en", { numeric: true }).compare);
  const latest = names.at(-1);
  if (latest === undefined) {
    throw new InputError(
      `${store.locate(folder.slice(0, -1))} holds no run. Check --project and --state, or run "goblin run" first.`,
    );
  }
  if (run === undefined) return latest;
  const result = isRunId(run) ? await readJson(store, keys.record(project, run), runResultSchema) : undefined;
  const evidence = result ? result.evidence.findLast((name) => name.startsWith(`evidence/${FOLDER}`)) : run;
  if (evidence === undefined)
    throw new InputError(`Run ${run} made no plan, so there is nothing to replay. ${result?.reason}`);
  const name = EVIDENCE_NAME.exec(evidence)?.[1];
  if (name !== undefined && names.includes(name)) return name;
  throw new InputError(
    `${project} has no recorded run ${quote(run)}. Give a run's id, or the name of its evidence, such as ${latest}.`,
  );
}

export async function readRecordedRun(place: RunLocation): Promise<RecordedRun> {
  const name = `${FOLDER}${await evidenceNameOf(place)}.json`;
  const evidence = `evidence/${name}`;
  const stored = await readJson(place.store, keys.evidence(place.project) + name, recordedRunSchema);
  if (!stored?.data.replay) {
    throw new InputError(
      `${evidence} holds no decision of the check, so it cannot be replayed. ${stored?.summary ?? ""}`,
    );
  }
  const { data, ...envelope } = stored;
  return { ...envelope, ...data, evidence, snapshot: stored.data.replay };
}
