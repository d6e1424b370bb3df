import pMap from "p-map";
import { tryParseJson } from "../base/schema.ts";
import { decodeText } from "../base/text.ts";
import type { Store } from "../store/store.ts";
import { keys } from "./keys.ts";
import { type RunResult, runResultSchema } from "./result.ts";

const READS_AT_ONCE = 32;

const STAMP = /^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z-/;

export interface RecordKey {
  project: string;
  runId: string;
  /** From the id, which survives a copy of the store. An action's id has no time, so its file's stands in. */
  time: string;
}

/** What is left of an id without its time. An action's id has none, and does not name its formula. */
export function seriesOf({ runId }: RecordKey): string | undefined {
  return STAMP.test(runId) ? runId.replace(STAMP, "") : undefined;
}

/** Newest first. */
export async function listRecords(store: Store, scopes: readonly string[], idStart = ""): Promise<RecordKey[]> {
  async function list(project: string): Promise<RecordKey[]> {
    const folder = keys.runs(project);
    return (await store.list(folder + idStart)).flatMap(({ key, modifiedAt }) => {
      const runId = /^([^/]+)\.json$/.exec(key.slice(folder.length))?.[1];
      const time = runId && STAMP.exec(runId)?.[0].replace(STAMP, "$1-$2-$3T$4:$5:$6");
      // Within one second, the file's time decides.
      return runId ? [{ project, runId, time: time ? `${time} ${modifiedAt}` : modifiedAt }] : [];
    });
  }
  const all = (await pMap(scopes, list, { concurrency: READS_AT_ONCE })).flat();
  return all.sort((a, b) => (a.time === b.time ? 0 : a.time < b.time ? 1 : -1));
}

/** A damaged record is a fault, and hides no other. */
export async function readRecords(
  store: Store,
  records: readonly RecordKey[],
): Promise<{ results: RunResult[]; faults: string[] }> {
  const faults: string[] = [];
  async function read({ project, runId }: RecordKey): Promise<RunResult[]> {
    const key = keys.record(project, runId);
    const stored = await store.get(key);
    const result = stored && tryParseJson(decodeText(stored.body), runResultSchema);
    if (stored && !result) faults.push(`${store.locate(key)} is damaged, or a newer Goblin wrote it. It is left out.`);
    return result ? [result] : [];
  }
  return { results: (await pMap(records, read, { concurrency: READS_AT_ONCE })).flat(), faults };
}
