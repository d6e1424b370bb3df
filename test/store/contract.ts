import { expect, it } from "vitest";
import { z } from "zod";
import { readJson, updateJson } from "../../functions/adapters/store/json.ts";
import type { Store } from "../../functions/adapters/store/store.ts";
import { InputError } from "../../functions/base/errors.ts";

export const textOf = async (store: Store, key: string) => {
  const stored = await store.get(key);
  return stored && Buffer.from(stored.body).toString();
};
const versionOf = async (store: Store, key: string) => ({ ifVersion: (await store.get(key))?.version ?? "" });

export function storeContract(fresh: () => Store | Promise<Store>) {
  it("gives back bytes, text and empty objects unchanged", async () => {
    const store = await fresh();
    await store.put("p/bytes", new Uint8Array([0, 255, 13, 10]));
    await store.put("p/日本語 +%20.json", "予測\r\n");
    await store.put("p/empty", "");
    expect([...((await store.get("p/bytes"))?.body ?? [])]).toEqual([0, 255, 13, 10]);
    expect(await textOf(store, "p/日本語 +%20.json")).toBe("予測\r\n");
    expect(await textOf(store, "p/empty")).toBe("");
    for (const key of ["p", "p/missing", "p/bytes/below"]) expect(await store.get(key)).toBeUndefined();
  });

  it("writes nothing when a condition does not hold", async () => {
    const store = await fresh();
    expect(await store.put("k", "one", { ifAbsent: true })).toBe(true);
    const first = await versionOf(store, "k");
    expect(await store.put("k", "two", { ifAbsent: true })).toBe(false);
    expect(await store.put("k", "three", first)).toBe(true);
    expect(await store.put("k", "four", first)).toBe(false);
    expect(await store.put("missing", "five", first)).toBe(false);
    expect([await textOf(store, "k"), await textOf(store, "missing")]).toEqual(["three", undefined]);
  });

  it("deletes only the version it was given, and succeeds on what is not there", async () => {
    const store = await fresh();
    await store.put("a/k", "one");
    const stale = await versionOf(store, "a/k");
    await store.put("a/k", "two");
    expect(await store.delete("a/k", stale)).toBe(false);
    expect(await store.delete("a/k", await versionOf(store, "a/k"))).toBe(true);
    expect([await store.delete("a/k", stale), await store.delete("a/k")]).toEqual([true, true]);
    expect(await store.list("")).toEqual([]);
  });

  it("lists by any prefix, in key order", async () => {
    const store = await fresh();
    for (const key of ["b/1", "a/z", "a-b", "a/b/c", "ab"]) await store.put(key, "123");
    const keys = async (prefix: string) => (await store.list(prefix)).map((entry) => entry.key);
    expect(await keys("")).toEqual(["a-b", "a/b/c", "a/z", "ab", "b/1"]);
    expect(await keys("a")).toEqual(["a-b", "a/b/c", "a/z", "ab"]);
    expect(await keys("a/")).toEqual(["a/b/c", "a/z"]);
    expect(await keys("c/d/")).toEqual([]);
    expect(await store.list("a/b")).toEqual([{ key: "a/b/c", size: 3, modifiedAt: expect.stringMatching(/T.*Z$/) }]);
  });

  it("lets exactly one of many racing writers win, and loses no update", async () => {
    const store = await fresh();
    const racers = Array.from({ length: 8 }, (_, index) => String(index));
    const won = await Promise.all(racers.map((racer) => store.put("lease", racer, { ifAbsent: true })));
    expect(racers.filter((_, index) => won[index])).toEqual([await textOf(store, "lease")]);
    await Promise.all(racers.map(() => updateJson(store, "n.json", z.number(), (count = 0) => count + 1)));
    expect(await readJson(store, "n.json", z.number())).toBe(8);
  });

  it("refuses a key that could leave it", async () => {
    const store = await fresh();
    for (const key of ["../x", "a/../../x", "/x", "a//b", "a\\b", "a\0", ""]) {
      await expect(store.put(key, "x")).rejects.toThrow(InputError);
      await expect(store.get(key)).rejects.toThrow(InputError);
      await expect(store.delete(key)).rejects.toThrow(InputError);
    }
    await expect(store.list("../")).rejects.toThrow(InputError);
  });
}
