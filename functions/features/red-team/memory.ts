import * as z from "zod";
import { writeJson } from "../../adapters/store/json.ts";
import { tryParseJson } from "../../base/schema.ts";
import { clip, decodeText, oneLine } from "../../base/text.ts";
import { keys } from "../../engine/keys.ts";
import type { ProjectStore, RunInfo } from "../../engine/step.ts";
import { attackFileSchema } from "./attack.ts";
import { type Tried, triedSchema } from "./job.ts";

const MAX_TRIED = 100;
const MAX_NOTE_LENGTH = 300;

/** What one run leaves for the next. It is not evidence, so no other model reads it and it is never committed. */
export const memorySchema = z.object({
  schemaVersion: z.literal(1),
  /** Attacks that work and are not in the repository. They are replayed, so the gate stays failed until a fix. */
  kept: z.array(attackFileSchema),
  tried: z.array(triedSchema),
  /** The shapes that have had a pull request. One that was closed is not opened again. */
  proposed: z.array(z.string()),
});
type AttackMemory = z.infer<typeof memorySchema>;

/** Each formula has a memory of its own. */
export type MemoryOwner = ProjectStore & Pick<RunInfo, "formula">;

const keyOf = ({ project, formula }: MemoryOwner): string => keys.cache(project.name, `attacks-${formula.name}`);

export async function recall(owner: MemoryOwner): Promise<AttackMemory> {
  const stored = await owner.store.get(keyOf(owner));
  const memory = stored && tryParseJson(decodeText(stored.body), memorySchema);
  return memory ?? { schemaVersion: 1, kept: [], tried: [], proposed: [] };
}

/** The formula's lease makes this the only writer. */
export async function remember(
  owner: MemoryOwner,
  change: (memory: AttackMemory) => Partial<AttackMemory>,
): Promise<void> {
  const memory = await recall(owner);
  await writeJson(owner.store, keyOf(owner), { ...memory, ...change(memory) });
}

export function withTried(earlier: readonly Tried[], later: readonly Tried[]): Tried[] {
  const short = (text: string): string => clip(oneLine(text), MAX_NOTE_LENGTH);
  const all = [...earlier, ...later].map(({ idea, why }) => ({ idea: short(idea), why: short(why) }));
  return [...new Map(all.map((each) => [each.idea, each])).values()].slice(-MAX_TRIED);
}
