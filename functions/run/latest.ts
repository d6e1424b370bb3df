import { z } from "zod";
import { utcDay } from "../base/clock.ts";
import { shortHash } from "../base/hash.ts";
import { once } from "../base/once.ts";
import { tryParseJson } from "../base/schema.ts";
import { decodeText } from "../base/text.ts";
import { readJson, updateJson } from "../store/json.ts";
import type { Store } from "../store/store.ts";
import { keys } from "./keys.ts";
import type { RunResult } from "./result.ts";
import { daySpendSchema, totalUsd } from "./spend.ts";
import { gistOf, gistSchema, standing, standingInRecords } from "./standing.ts";

// An index of each project's latest runs, so that the status of a fleet takes 16 reads however large or old it is.
// It is in several files because a fleet's runs end together.

const SHARDS = [..."0123456789abcdef"];

const latestSchema = z.object({
  project: z.string(),
  /** Those that still stand. */
  runs: z.array(gistSchema),
  /** Whether the project's records have been taken in. Without it, a formula that last ran earlier may be missing. */
  isWhole: z.boolean().optional(),
  /** As it stood when the latest run ended. */
  spend: z.object({ day: z.string(), usd: z.number() }),
});
export type Latest = z.infer<typeof latestSchema>;

const shardSchema = z.object({ schemaVersion: z.literal(1), projects: z.array(latestSchema) });

export async function spentOn(store: Store, project: string, day: string): Promise<number> {
  const spend = await readJson(store, keys.spend(project, day), daySpendSchema);
  return spend ? totalUsd(spend) : 0;
}

/** For every run that ends. Safe to repeat, in any order. An idle one is noted only to show that a fault is over. */
export async function noteLatest(store: Store, result: RunResult, { idle = false } = {}): Promise<void> {
  const { project } = result;
  const recorded = once(async () => (await standingInRecords(store, project)).runs);
  await updateJson(store, keys.latest(shortHash(project, 1)), shardSchema, async (shard) => {
    const projects = shard?.projects ?? [];
    const before = projects.find((it) => it.project === project);
    const wasBroken = before?.runs.some(({ formula, outcome }) => formula === result.formula && outcome === "error");
    if (idle && !wasBroken) return shard;
    const earlier = [...(before?.runs ?? []), ...(before?.isWhole ? [] : await recorded())];
    const runs = standing([...earlier, { ...gistOf(result), ...(idle && { idle }) }]);
    const day = utcDay(new Date(Math.max(...runs.map(({ finishedAt }) => Date.parse(finishedAt)))));
    const latest: Latest = { project, runs, isWhole: true, spend: { day, usd: await spentOn(store, project, day) } };
    return { schemaVersion: 1 as const, projects: [...projects.filter((it) => it !== before), latest] };
  });
}

/** By project. One that is missing, or not whole, has to be looked up in its records. */
export async function readLatest(store: Store): Promise<Map<string, Latest>> {
  const stored = await Promise.all(SHARDS.map((shard) => store.get(keys.latest(shard))));
  const all = stored.flatMap((file) => (file && tryParseJson(decodeText(file.body), shardSchema)?.projects) ?? []);
  return new Map(all.map((latest) => [latest.project, latest]));
}
