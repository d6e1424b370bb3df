import * as z from "zod";
import { updateJson } from "../adapters/store/json.ts";
import type { Store } from "../adapters/store/store.ts";
import { keys } from "./keys.ts";
import { type Execution, executionSchema } from "./protocol.ts";
import { type RunResult, runResultSchema } from "./result.ts";

// A project's outbox. A step that finishes a dead predecessor may not notify anyone, so the news waits here for the
// next `finish`. What has been taken is remembered, so that neither a repeat nor a redrive tells of anything twice.

const REMEMBERED_RUNS = 200;

const newsSchema = z.object({
  execution: executionSchema,
  /** Without the issues and the cost that an earlier attempt of the run has reported. */
  result: runResultSchema,
});
export type News = z.infer<typeof newsSchema>;

export const outboxSchema = z.object({
  schemaVersion: z.literal(1),
  waiting: z.array(newsSchema),
  known: z.array(
    z.object({ runId: z.string(), redrives: z.number(), issues: z.array(z.number()), costUsd: z.number() }),
  ),
});

/** Hears once of each attempt of a run that is recorded. */
export type Listener = (news: News) => Promise<void> | void;

export async function postNews(store: Store, execution: Execution, whole: RunResult): Promise<void> {
  const { runId, filed, settled, usage } = whole;
  await updateJson(store, keys.cache(whole.project, "news"), outboxSchema, (outbox) => {
    const { waiting = [], known = [] } = outbox ?? {};
    const before = known.find((run) => run.runId === runId);
    if (before && before.redrives >= execution.redrives) return outbox;

    const isNew = ({ number }: { number: number }): boolean => !before?.issues.includes(number);
    const costUsd = usage.costUsd ?? 0;
    const result = {
      ...whole,
      filed: filed.filter(isNew),
      settled: settled?.filter(isNew),
      // These hold the titles of withheld findings, and no listener has a use for them.
      rejected: [],
      drafts: undefined,
      usage: { ...usage, costUsd: Math.max(0, costUsd - (before?.costUsd ?? 0)) },
    };
    const issues = [...filed, ...(settled ?? [])].map(({ number }) => number);
    const others = known.filter((run) => run !== before);
    return {
      schemaVersion: 1 as const,
      waiting: [...waiting, { execution, result }].slice(-REMEMBERED_RUNS),
      known: [...others, { runId, redrives: execution.redrives, issues, costUsd }].slice(-REMEMBERED_RUNS),
    };
  });
}

/** Each piece goes to one caller, even when several ask at once. */
export async function takeNews(store: Store, project: string): Promise<News[]> {
  let taken: News[] = [];
  await updateJson(store, keys.cache(project, "news"), outboxSchema, (outbox) => {
    taken = outbox?.waiting ?? [];
    return outbox && taken.length > 0 ? { ...outbox, waiting: [] } : outbox;
  });
  return taken;
}
