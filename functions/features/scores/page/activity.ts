import pMap from "p-map";
import * as z from "zod";
import type { Store, StoredEntry } from "../../../adapters/store/store.ts";
import { DAY, utcDay } from "../../../base/clock.ts";
import { messageOf } from "../../../base/errors.ts";
import { unique } from "../../../base/lists.ts";
import { tryParseJson } from "../../../base/schema.ts";
import { decodeText, plural } from "../../../base/text.ts";
import { evidenceSchema } from "../../../engine/evidence.ts";
import { keys } from "../../../engine/keys.ts";
import { type Draft, type RunResult, runResultSchema } from "../../../engine/result.ts";
import { daySpendSchema, totalUsd } from "../../../engine/spending.ts";
import { type Trouble, unreadTrouble, worstFirst } from "../../../engine/troubles.ts";
import type { Basis } from "../../../issues/disclosure.ts";
import { isShown, readWithheld, type WithheldFinding } from "../../../issues/findings/withheld.ts";
import type { Prediction } from "../../../issues/history.ts";
import type { ProjectFacts } from "../scores.ts";

/** How far back evidence and spending are plotted. */
export const WINDOW_DAYS = 30;
const READS_AT_ONCE = 16;
const PREDICTOR_EVIDENCE = "evidence/predictor/";

const dated = { finishedAt: z.iso.datetime() };
const runSchema = runResultSchema.omit({ drafts: true }).extend(dated);
const dryRunSchema = runResultSchema.pick({ drafts: true, finishedAt: true });
const markSchema = evidenceSchema.pick({ category: true, verdict: true }).extend(dated);

/** From a predictor's evidence. An ordinary issue in a private repository does not say that it is sensitive. */
const sensitiveKeysSchema = z
  .object({
    data: z.object({
      plan: z.object({ findings: z.array(z.object({ key: z.string(), sensitive: z.boolean().nullish() })) }),
    }),
  })
  .transform(({ data }) => data.plan.findings.filter(({ sensitive }) => sensitive).map(({ key }) => key));

export type EvidenceMark = z.infer<typeof markSchema>;

/** What the store says a project has been doing lately. */
export interface Activity {
  /** Newest first. */
  runs: RunResult[];
  /** The predictions of dry runs that no real run has followed. */
  drafts: (Draft & { at: string })[];
  evidence: EvidenceMark[];
  spend: { day: string; usd: number }[];
  /** Whether they still wait or have been decided, however old. */
  withheld: WithheldFinding[];
  /** Of the findings that those runs called sensitive. */
  sensitiveKeys: ReadonlySet<string>;
}

export type ProjectView = ProjectFacts & Activity & { troubles: Trouble[] };

/** A run's id starts with its time, unless it was dispatched. A copied folder keeps names, and may not keep times. */
function timeOf({ key, modifiedAt }: StoredEntry): string {
  return /\/(\d{8}T\d{6})Z[^/]*$/.exec(key)?.[1] ?? modifiedAt.replace(/[-:]/g, "");
}

class Reader {
  readonly damaged: string[] = [];
  readonly store: Store;

  constructor(store: Store) {
    this.store = store;
  }

  async all<T>(names: readonly string[], schema: z.ZodType<T>): Promise<{ key: string; value: T }[]> {
    const read = async (key: string): Promise<{ key: string; value: T }[]> => {
      const stored = await this.store.get(key);
      const value = stored && tryParseJson(decodeText(stored.body), schema);
      if (stored && value === undefined) this.damaged.push(this.store.locate(key));
      return value === undefined ? [] : [{ key, value }];
    };
    return (await pMap(names, read, { concurrency: READS_AT_ONCE })).flat();
  }

  /** The keys of files that are named after `day` or a later one. */
  async since(prefix: string, day: string): Promise<string[]> {
    const names = (await this.store.list(prefix)).map(({ key }) => key);
    return names.filter((key) => (/\/(\d{4}-\d\d-\d\d)(?:-\d+)?\.json$/.exec(key)?.[1] ?? "") >= day);
  }
}

function plansOf({ project, dryRun, filed, rejected, evidence }: RunResult): string[] {
  if (!dryRun && filed.length + rejected.length === 0) return [];
  return evidence.filter((name) => name.startsWith(PREDICTOR_EVIDENCE)).map((name) => `${project}/${name}`);
}

interface ActivityOptions {
  now: Date;
  maxRuns: number;
  /** As the status has them. */
  troubles: readonly Trouble[];
}

async function readActivity(
  reader: Reader,
  name: string,
  { now, maxRuns, troubles }: ActivityOptions,
): Promise<Omit<Activity, "withheld">> {
  const firstDay = utcDay(new Date(now.getTime() - (WINDOW_DAYS - 1) * DAY));
  const records = (await reader.store.list(keys.runs(name))).filter(({ key }) => key.endsWith(".json"));
  const newest = records.sort((a, b) => timeOf(b).localeCompare(timeOf(a))).slice(0, maxRuns);
  const runs = (
    await reader.all(
      newest.map(({ key }) => key),
      runSchema,
    )
  )
    .map(({ value }) => ({ ...value, project: name }))
    .sort((a, b) => b.finishedAt.localeCompare(a.finishedAt));
  // The predictor's records are large, and say nothing about the project's health.
  const files = (await reader.since(keys.evidence(name), firstDay)).filter((key) => !key.includes(PREDICTOR_EVIDENCE));
  const days = await reader.all(
    await reader.since(keys.spend(name, "").replace(/\.json$/, ""), firstDay),
    daySpendSchema,
  );
  const dry = troubles.flatMap(({ kind, runId }) => (kind === "dry-run" && runId ? [keys.record(name, runId)] : []));
  return {
    runs,
    drafts: (await reader.all(dry, dryRunSchema)).flatMap(({ value: { drafts = [], finishedAt: at } }) =>
      drafts.filter(({ type }) => type === "prediction").map((draft) => ({ ...draft, at })),
    ),
    evidence: (await reader.all(files, markSchema)).map(({ value }) => value),
    spend: days.map(({ key, value }) => ({
      day: key.slice(-"2026-12-25.json".length, -".json".length),
      usd: totalUsd(value),
    })),
    sensitiveKeys: new Set(
      (await reader.all(runs.flatMap(plansOf), sensitiveKeysSchema)).flatMap(({ value }) => value),
    ),
  };
}

/** Never throws: what cannot be read becomes one of the project's faults, and its faults are troubles. */
export async function withActivity(
  project: ProjectFacts,
  { store, ...options }: ActivityOptions & { store: Store },
): Promise<ProjectView> {
  const reader = new Reader(store);
  const found = [...project.faults];
  const failed = (error: unknown): undefined => void found.push(messageOf(error));
  const none = { runs: [], drafts: [], evidence: [], spend: [], sensitiveKeys: new Set<string>() };
  const activity = (await readActivity(reader, project.name, options).catch(failed)) ?? none;
  const withheld = (await readWithheld(store, project.name).catch(failed))?.filter(isShown) ?? [];
  const [first] = reader.damaged;
  if (first) found.push(`Left out ${plural(reader.damaged.length, "damaged file")}, such as ${first}.`);
  const faults = unique(found);
  const stale = project.isStale && project.history ? " Its issues are shown as they were when last read." : "";
  const untold = faults.filter((fault) => !options.troubles.some(({ detail }) => detail === fault));
  const unread = untold.length > 0 ? [unreadTrouble(untold.join(" ") + stale)] : [];
  return { ...project, ...activity, withheld, faults, troubles: worstFirst([...options.troubles, ...unread]) };
}

export function isSensitivePrediction({ issue, marker }: Prediction, { sensitiveKeys }: Activity): boolean {
  return (
    issue.confidential === true || marker?.sensitive === true || (marker !== undefined && sensitiveKeys.has(marker.key))
  );
}

/** What the page's account of a project rests on. The rule on disclosure says who may read that. */
export function basisOf({ history, withheld, sensitiveKeys, drafts, runs }: ProjectView): Basis[] {
  const issues = [...(history?.entries.values() ?? [])];
  // A run's record marks an item without saying why, so the mark is taken at its worst.
  const items = [...drafts, ...runs.flatMap(({ filed, rejected }) => [...filed, ...rejected])];
  const isMarked = items.some(({ sensitive }) => sensitive) || issues.some(({ marker }) => marker?.sensitive);
  const basis = withheld.flatMap((finding) => finding.basis);
  if (!history?.isPublic && issues.length + runs.length > 0) basis.push("repository");
  if (isMarked || sensitiveKeys.size > 0) basis.push("sensitive");
  if (issues.some(({ issue }) => issue.confidential)) basis.push("confidential");
  return basis;
}
