import { z } from "zod";
import { groupBy } from "../base/lists.ts";
import { clip, oneLine } from "../base/text.ts";
import type { Store } from "../store/store.ts";
import { listRecords, type RecordKey, readRecords, seriesOf } from "./records.ts";
import { outcomeSchema, type RunResult } from "./result.ts";

// Which of a project's runs still say how it is doing. A skipped or dry run does not undo the real run before it.

const LONGEST_REASON = 400;
/** Of one formula's records, or of those of actions, when there is no index to go by. */
export const MOST_TRACED = 250;

export const gistSchema = z.object({
  runId: z.string(),
  formula: z.string(),
  outcome: outcomeSchema,
  reason: z.string(),
  dryRun: z.boolean(),
  finishedAt: z.string(),
  /** It found nothing to do, and has no record. */
  idle: z.boolean().optional(),
  /** The predictions that a dry run would have filed. */
  drafts: z.number().optional(),
  /** Findings that nothing spoke against, but that had no room or no second opinion. */
  leftOver: z.number().optional(),
  /** The withheld findings that were waiting when it ended. */
  withheld: z.number().optional(),
});
export type Gist = z.infer<typeof gistSchema>;

// A record gives these causes in words alone.
const LEFT_OVER = /^Over the limit of |^The second opinion gave no verdict/;
const NOTHING_TO_DO = /^Nothing has changed since |^No action is waiting\./;
const PUT_OFF = /^Another run is in progress|^(?:Every project|\S+) has been paused since /;

export function gistOf(result: RunResult): Gist {
  const { runId, formula, outcome, reason, dryRun, finishedAt } = result;
  const drafts = result.drafts?.filter(({ type }) => type === "prediction").length ?? 0;
  const leftOver = result.rejected.filter((it) => LEFT_OVER.test(it.reason)).length;
  return {
    ...{ runId, formula, outcome, reason: clip(oneLine(reason), LONGEST_REASON), dryRun, finishedAt },
    ...(drafts > 0 && { drafts }),
    ...(leftOver > 0 && { leftOver }),
    ...(result.withheld && { withheld: result.withheld.waiting }),
  };
}

/** `put-off` gave way to a pause or to another run. Any skip that is not known to be harmless is `blocked`. */
export type Effort = "real" | "dry" | "blocked" | "put-off";

export function effortOf({ outcome, reason, dryRun, idle }: Gist): Effort {
  if (outcome === "skipped" && PUT_OFF.test(reason)) return "put-off";
  if (outcome === "skipped" && !idle && !NOTHING_TO_DO.test(reason)) return "blocked";
  return dryRun ? "dry" : "real";
}

/** Of each formula, its last real run and the last of each other kind since. Oldest first. */
export function standing(runs: readonly Gist[]): Gist[] {
  const inOrder = runs.toSorted((a, b) => a.finishedAt.localeCompare(b.finishedAt));
  const kept = [...groupBy(inOrder, ({ formula }) => formula).values()].flatMap((own) => {
    const since = own.slice(Math.max(0, own.map(effortOf).lastIndexOf("real")));
    return [...new Map(since.map((run) => [effortOf(run), run])).values()];
  });
  return kept.sort((a, b) => a.finishedAt.localeCompare(b.finishedAt));
}

/** The same from a project's records, of which it reads as few as it can. */
export async function standingInRecords(store: Store, project: string): Promise<{ runs: Gist[]; faults: string[] }> {
  const runs: Gist[] = [];
  const faults: string[] = [];
  const withoutHash = (record: RecordKey): string => seriesOf(record)?.replace(/-[0-9a-f]{6}$/, "") ?? "";
  for (const [series, all] of groupBy(await listRecords(store, [project]), withoutHash)) {
    const records = all.slice(0, MOST_TRACED);
    for (let batch = 1; records.length > 0; batch *= 4) {
      const found = await readRecords(store, records.splice(0, batch));
      const gists = found.results.map(gistOf);
      runs.push(...gists);
      faults.push(...found.faults);
      // Actions are of any formula, so one real run does not speak for the rest.
      if (series !== "" && gists.map(effortOf).includes("real")) break;
    }
  }
  return { runs: standing(runs), faults };
}
