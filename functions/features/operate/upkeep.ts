import { CronExpressionParser } from "cron-parser";
import pMap from "p-map";
import * as z from "zod";
import { readJson, writeJson } from "../../adapters/store/json.ts";
import { DAY, MINUTE, utcDay } from "../../base/clock.ts";
import { shortHash } from "../../base/hash.ts";
import { runnerOf } from "../../engine/identity.ts";
import { FLEET, keys } from "../../engine/keys.ts";
import { stateKey } from "../../engine/state.ts";
import type { Timing } from "../../host/aws/settings.ts";
import type { Clients } from "../../host/clients.ts";
import { readStatus, type StatusSource } from "./status.ts";
import { schedulesOf } from "./times.ts";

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

export interface MissedRun {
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
export async function findMissedRuns(host: Clients, starts: readonly Timing[]): Promise<MissedRun[]> {
  const { store, clock, deployment, registry } = host;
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
      return runnerOf({ ...deployment, kinds: registry }, execution);
    });
  });
  const missed = await pMap(
    due,
    async (runner) => {
      const { project, runId } = runner;
      // In this order, because the record is written before the state is deleted.
      const trace = (await store.get(stateKey(runner))) ?? (await store.get(keys.record(project, runId)));
      return trace ? [] : [{ project, runId }];
    },
    { concurrency: LOOKUPS_AT_ONCE },
  );
  await writeJson(store, WATCH_KEY, { schemaVersion: 1, checked });
  return missed.flat();
}

/** This function cannot ask whether an execution is alive. One that never ends makes its project overdue. */
function watched({ store, clock, deployment }: Clients, starts: readonly Timing[], flags: string): StatusSource {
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
  host: Clients,
  { name, starts }: { name: string; starts: readonly Timing[] },
): Promise<boolean> {
  const { store, clock, deployment } = host;
  const latest = await store.list(keys.latest("").replace(/\.json$/, ""));
  const flags = ` --aws ${name}`;
  const { projects: troubled } = await readStatus(watched(host, starts, flags));
  const matters = troubled.map(({ troubles, withheld }) => [troubles, withheld]);
  const builtFrom = shortHash(JSON.stringify([utcDay(clock.now()), deployment.config, latest, matters]));
  if ((await readJson(store, PAGE_KEY, pageSchema))?.builtFrom === builtFrom) return false;

  const [{ buildReport }, { readFacts }] = await Promise.all([
    import("../scores/page/page.ts"),
    import("../scores/scores.ts"),
  ]);
  // From the runs' mirrors: this function has no token, and takes nothing from the forge's rate limit.
  const projects = (await readFacts(host, { offline: true })).map((facts) => ({
    ...facts,
    isStale: false,
    faults: facts.history ? facts.faults : ["No run has read its forge yet."],
  }));
  const warnings = ["This page shows issues as each project's last run read them."];
  await store.put(keys.report(FLEET), (await buildReport({ store, clock, projects, troubled, warnings, flags })).html);
  await writeJson(store, PAGE_KEY, { schemaVersion: 1, builtFrom });
  return true;
}
