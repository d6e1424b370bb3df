import { writeJson } from "../../adapters/store/json.ts";
import { InputError } from "../../base/errors.ts";
import { listNames } from "../../base/problem.ts";
import { Redactor } from "../../base/redact.ts";
import { oneLine } from "../../base/text.ts";
import { FLEET, keys } from "../../engine/keys.ts";
import { type Pause, pausedScopes } from "../../engine/pause.ts";
import type { Site } from "../../engine/site.ts";

const MAX_PAUSE_REASON_LENGTH = 300;

/** Pauses the chosen project, or else the fleet. `words` are the reason. */
export async function pause(site: Site, words: readonly string[]): Promise<Pause> {
  const { store, clock, chosen, projects, flags } = site;
  const meant = projects.find((name) => name.toLowerCase() === words[0]?.toLowerCase());
  if (chosen === undefined && projects.length > 1 && meant) {
    throw new InputError(`That would pause every project. For ${meant} alone: goblin pause --project ${meant}${flags}`);
  }
  const text = oneLine(words.join(" "));
  if (text.length > MAX_PAUSE_REASON_LENGTH) {
    throw new InputError(`The reason is too long. Keep it to ${MAX_PAUSE_REASON_LENGTH} characters.`);
  }
  const flag: Pause = {
    schemaVersion: 1,
    scope: chosen ?? FLEET,
    reason: new Redactor().redact(text) || "No reason was given.",
    since: clock.now().toISOString(),
  };
  await site.prepare();
  await writeJson(store, keys.pause(flag.scope), flag);
  return flag;
}

interface Resumed {
  scope: string;
  wasPaused: boolean;
  /** The pauses that still hold back what was to be resumed. */
  stillPaused: string[];
}

/** Ends one pause. The fleet's and a project's own were made for different reasons, so neither ends the other. */
export async function resume({ store, chosen }: Site): Promise<Resumed> {
  const scope = chosen ?? FLEET;
  const paused = await pausedScopes(store);
  const wasPaused = paused.includes(scope);
  if (wasPaused) await store.delete(keys.pause(scope));
  return { scope, wasPaused, stillPaused: paused.filter((it) => it !== scope && (scope === FLEET || it === FLEET)) };
}

export function describeStillPaused(scopes: readonly string[], flags: string): string {
  return scopes.includes(FLEET)
    ? `The whole fleet is still paused. To end that: goblin resume${flags}`
    : `Still paused: ${listNames(scopes)}. To end one: goblin resume --project ${scopes[0]}${flags}`;
}
