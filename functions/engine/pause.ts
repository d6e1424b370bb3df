import * as z from "zod";
import { readJson } from "../adapters/store/json.ts";
import type { Store } from "../adapters/store/store.ts";
import { minuteOf } from "../base/clock.ts";
import { FLEET, keys } from "./keys.ts";

// A pause is kept in the store because a deploy turns disabled schedules on again.

const pauseSchema = z.object({
  schemaVersion: z.literal(1),
  /** A project, or `_fleet`. */
  scope: z.string(),
  reason: z.string(),
  since: z.iso.datetime(),
});
export type Pause = z.infer<typeof pauseSchema>;

export function readPause(store: Store, scope: string): Promise<Pause | undefined> {
  return readJson(store, keys.pause(scope), pauseSchema);
}

/** The fleet's pause, or else the project's own. */
export async function pauseOver(store: Store, project: string): Promise<Pause | undefined> {
  return (await readPause(store, FLEET)) ?? (project === FLEET ? undefined : readPause(store, project));
}

export async function pausedScopes(store: Store): Promise<string[]> {
  const names = (await store.list(keys.pauses)).map(({ key }) => key.slice(keys.pauses.length));
  return names.filter((name) => name.endsWith(".json")).map((name) => name.slice(0, -".json".length));
}

export function describePause({ scope, reason, since }: Pause): string {
  const who = scope === FLEET ? "Every project" : scope;
  return `${who} has been paused since ${minuteOf(since)} UTC: ${reason}`;
}
