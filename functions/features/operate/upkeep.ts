import { CronExpressionParser } from "cron-parser";
import pMap from "p-map";
import * as z from "zod";
import { readJson, writeJson } from "../../adapters/store/json.ts";
import type { Store } from "../../adapters/store/store.ts";
import { type Clock, DAY, MINUTE, utcDay } from "../../base/clock.ts";
import { shortHash } from "../../base/hash.ts";
import type { Deployment } from "../../config/config.ts";
import type { KindSpec } from "../../config/formula/formula.ts";
import { runnerOf } from "../../engine/identity.ts";
import { FLEET, keys } from "../../engine/keys.ts";
import type { ReadOnlySite, Timing } from "../../engine/site.ts";
import { stateKey } from "../../engine/state.ts";
import { type ProjectStatus, readStatus } from "./status.ts";
import { schedulesOf } from "./times.ts";

// What a deployment does every half hour: it looks for scheduled runs that never started, and rebuilds the fleet's page.

/** Scheduler keeps trying to start a run for an hour. */
const LATE_AFTER_MINUTES = 75;
const LOOKUPS_AT_ONCE = 16;

const WATCH_KEY = keys.cache(FLEET, "watch");
export const watchSchema = z.object({
  schemaVersion: z.literal(1),
  /** For each schedule, the time up to which it has been checked. */
  checked: z.record(z.string(), z.iso.datetime()),
});

const PAGE_KEY = keys.cache(FLEET, "page");
export const pageSchema = z.object({ schemaVersion: z.literal(1), builtFrom: z.string() });

interface UpkeepNeeds {
  store: Store;
  clock: Clock;
  deployment: Deployment;
  kinds: readonly KindSpec[];
  /** The schedules as they were deployed. */
  starts: readonly Timing[];
}

interface MissedRun {
  project: string;
  runId: string;
}

function timesDue(cron: string, { after, until }: { after: number; until: number }): string[] {
  if (after >= until) return [];
  const times = CronExpressionParser.parse(cron, { tz: "UTC", currentDate: after, endDate: until });
  return [...times].map((time) => time.toDate().toISOString());
}

/**
 * The scheduled runs that have become late since the last call, and have left no trace. A schedule is watched from
 * the first call that sees it. A fleet-wide one is not: it leaves no trace when it has nothing to do.
 */
export async function findMissedRuns({ store, clock, deployment, kinds, starts }: UpkeepNeeds): Promise<MissedRun[]> {
  const now = clock.now().getTime();
  const until = now - LATE_AFTER_MINUTES * MINUTE;
  const before = (await readJson(store, WATCH_KEY, watchSchema))?.checked ?? {};
  const checked: Record<string, string> = {};

  const due = starts.flatMap(({ project, formula, cron }) => {
    if (project === FLEET) return [];
    const schedule = `${project} ${formula} ${cron}`;
    const known = before[schedule];
    const after = known ? Math.max(Date.parse(known), until - DAY) : now;
    checked[schedule] = new Date(Math.max(after, until)).toISOString();
    return timesDue(cron, { after, until }).map((scheduledTime) => {
      const execution = { id: "", redrives: 0, formula, input: { project, scheduledTime }, startedAt: scheduledTime };
      return runnerOf({ ...deployment, kinds }, execution);
    });
  });
  async function unlessBegun(runner: (typeof due)[number]): Promise<MissedRun[]> {
    const { project, runId } = runner;
    // In this order, because the record is written before the state is deleted.
    const trace = (await store.get(stateKey(runner))) ?? (await store.get(keys.record(project, runId)));
    return trace ? [] : [{ project, runId }];
  }
  const missed = await pMap(due, unlessBegun, { concurrency: LOOKUPS_AT_ONCE });
  await writeJson(store, WATCH_KEY, { schemaVersion: 1, checked });
  return missed.flat();
}

/** The upkeep has no right to ask whether an execution is alive. One that never ends makes its project overdue. */
function siteOf({ store, clock, deployment, starts }: UpkeepNeeds, flags: string): ReadOnlySite {
  return {
    store,
    clock,
    flags,
    chosen: undefined,
    projects: deployment.config.projects.map(({ name }) => name),
    schedules: async () => schedulesOf(starts, clock.now()),
    invalidSettings: async () => new Map(),
    isAlive: async () => true,
  };
}

/** Builds the fleet's page, unless it is today's and nothing has happened since. Returns whether it did. */
export async function refreshPage(
  needs: UpkeepNeeds,
  { name, render }: { name: string; render(status: { troubled: ProjectStatus[]; flags: string }): Promise<string> },
): Promise<boolean> {
  const { store, clock, deployment } = needs;
  const latest = await store.list(keys.latest("").replace(/\.json$/, ""));
  const flags = ` --aws ${name}`;
  const { projects: troubled } = await readStatus(siteOf(needs, flags));
  const matters = troubled.map(({ troubles, withheld }) => [troubles, withheld]);
  const builtFrom = shortHash(JSON.stringify([utcDay(clock.now()), deployment.config, latest, matters]));
  if ((await readJson(store, PAGE_KEY, pageSchema))?.builtFrom === builtFrom) return false;

  await store.put(keys.report(FLEET), await render({ troubled, flags }));
  await writeJson(store, PAGE_KEY, { schemaVersion: 1, builtFrom });
  return true;
}
