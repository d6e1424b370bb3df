import * as z from "zod";
import type { Launcher } from "../adapters/launcher/launcher.ts";
import { readJson, updateJson } from "../adapters/store/json.ts";
import { type Clock, MINUTE } from "../base/clock.ts";
import { keys } from "../engine/keys.ts";
import { type RunResult, runResultSchema } from "../engine/result.ts";
import { readState } from "../engine/state.ts";
import type { ProjectStore } from "../engine/step.ts";

/** A claim is written just before its run is started. */
const GRACE_MINUTES = 2;

const startSchema = z.object({
  attempt: z.number(),
  runId: z.string(),
  /** The run that made the claim. */
  by: z.string(),
  /** What the launcher knows the run by. */
  handle: z.string(),
  claimedAt: z.string(),
  /** When the run must have timed out. */
  expiresAt: z.string(),
});
type ActionStart = z.infer<typeof startSchema>;

/** What has been done about one action. */
export const claimSchema = z.object({
  schemaVersion: z.literal(1),
  /** The latest. */
  start: startSchema.optional(),
  /** A hash of the issue and settings that were last refused, so that polling does not judge them again. */
  refused: z.string().optional(),
  /** The request for which Goblin last closed it. If it is open after that, someone has reopened it. */
  closed: z.string().optional(),
});
export type Claim = z.infer<typeof claimSchema>;

export function readClaim({ store, project }: ProjectStore, action: number): Promise<Claim | undefined> {
  return readJson(store, keys.claim(project.name, action), claimSchema);
}

/**
 * `after` is the attempt that the caller saw claimed, and knows to be over: 0 for none. Returns the start that stands
 * afterwards: `start`, or the one with which another run got in first.
 */
export async function claimStart(
  { store, project }: ProjectStore,
  { action, after, start }: { action: number; after: number; start: ActionStart },
): Promise<ActionStart> {
  const claim = await updateJson(store, keys.claim(project.name, action), claimSchema, (current) =>
    current?.start && current.start.attempt !== after ? current : { schemaVersion: 1 as const, start },
  );
  return claim?.start ?? start;
}

export async function noteInClaim(
  { store, project }: ProjectStore,
  action: number,
  note: Pick<Claim, "refused" | "closed">,
): Promise<void> {
  await updateJson(store, keys.claim(project.name, action), claimSchema, (current) => ({
    ...current,
    schemaVersion: 1 as const,
    ...note,
  }));
}

/** Whether the run of a claimed start is over, and if so its result, where it left one. */
export async function progressOf(
  { store, project, clock }: ProjectStore & { clock: Clock },
  start: ActionStart,
  launcher: Launcher,
): Promise<{ isOver: boolean; record: RunResult | undefined }> {
  // With its finish event lost, a run has its result only in its state.
  const record =
    (await readState(store, { project: project.name, runId: start.runId }))?.result ??
    (await readJson(store, keys.record(project.name, start.runId), runResultSchema));
  const now = clock.now().getTime();
  const isOver = {
    // A redriven execution is running although it has a record.
    running: false,
    ended: true,
    unstarted: now > Date.parse(start.claimedAt) + GRACE_MINUTES * MINUTE,
    unknown: record !== undefined || now > Date.parse(start.expiresAt),
  }[await launcher.stateOf(start.handle)];
  return { isOver, record };
}
