import type * as z from "zod";
import { messageOf, PermanentError, RetryableError } from "../../base/errors.ts";
import { firstFault } from "../../base/schema.ts";
import { decodeText } from "../../base/text.ts";
import type { Store, StoredObject, WriteCondition } from "./store.ts";

const UPDATE_ATTEMPTS = 100;

function parseStored<T>(store: Store, key: string, stored: StoredObject, schema: z.ZodType<T>): T {
  let fault: string;
  try {
    const parsed = schema.safeParse(JSON.parse(decodeText(stored.body)));
    if (parsed.success) return parsed.data;
    fault = firstFault(parsed.error);
  } catch (error) {
    fault = messageOf(error);
  }
  throw new PermanentError(
    `${store.locate(key)} is damaged, or a newer Goblin wrote it (${fault}). Upgrade Goblin, or move the file away.`,
  );
}

export async function readJson<T>(store: Store, key: string, schema: z.ZodType<T>): Promise<T | undefined> {
  const stored = await store.get(key);
  return stored && parseStored(store, key, stored, schema);
}

export function writeJson(store: Store, key: string, value: unknown, condition?: WriteCondition): Promise<boolean> {
  return store.put(key, `${JSON.stringify(value, null, 2)}\n`, condition);
}

/**
 * Reads, changes and writes back as one atomic act, and returns what is stored afterwards. `change` may be called
 * again when another writer gets in between. It returns the new value, null to delete, or `current` to leave it.
 */
export async function updateJson<T>(
  store: Store,
  key: string,
  schema: z.ZodType<T>,
  change: (current: T | undefined) => Promise<T | null | undefined> | T | null | undefined,
): Promise<T | undefined> {
  for (let attempt = 0; attempt < UPDATE_ATTEMPTS; attempt++) {
    const stored = await store.get(key);
    const current = stored && parseStored(store, key, stored, schema);
    const next = await change(current);
    if (next === current || next === undefined) return current;
    if (next === null) {
      if (!stored || (await store.delete(key, { ifVersion: stored.version }))) return undefined;
    } else if (await writeJson(store, key, next, stored ? { ifVersion: stored.version } : { ifAbsent: true })) {
      return next;
    }
  }
  throw new RetryableError(`${store.locate(key)} kept changing while Goblin tried to update it.`);
}
