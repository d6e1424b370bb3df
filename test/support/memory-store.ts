import type { Store } from "../../functions/adapters/store/store.ts";

/** A store that lives in a Map, for tests that make thousands of calls. */
export function memoryStore() {
  const objects = new Map<string, { body: Buffer; version: string }>();
  let writes = 0;
  const store: Store = {
    get: async (key) => objects.get(key),
    async put(key, body, condition) {
      const current = objects.get(key);
      if (condition && ("ifAbsent" in condition ? current : current?.version !== condition.ifVersion)) return false;
      objects.set(key, { body: Buffer.from(body), version: String(++writes) });
      return true;
    },
    async delete(key, condition) {
      const current = objects.get(key);
      if (current && condition && current.version !== condition.ifVersion) return false;
      objects.delete(key);
      return true;
    },
    list: async (prefix) =>
      [...objects]
        .filter(([key]) => key.startsWith(prefix))
        .map(([key, { body }]) => ({ key, size: body.length, modifiedAt: new Date(0).toISOString() }))
        .sort((a, b) => (a.key < b.key ? -1 : 1)),
    locate: (key) => `memory:${key}`,
  };
  const json = (key: string) => JSON.parse(objects.get(key)?.body.toString() ?? "null");
  return { ...store, objects, json };
}
