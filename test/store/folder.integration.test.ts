import { fork } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { folderStore } from "../../functions/adapters/store/folder.ts";
import { swapFile } from "../../functions/base/file-swap.ts";
import { shortHash } from "../../functions/base/hash.ts";
import { tempFolder } from "../support/files.ts";
import { storeContract, textOf } from "./contract.ts";

storeContract(() => folderStore(join(tempFolder(), "state")));

async function readyCounter(folder: string, times: number) {
  const child = fork(join(import.meta.dirname, "counter.ts"), [folder, String(times)], {
    execArgv: ["--import", "tsx"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const exited = once(child, "exit");
  await once(child, "message");
  return { child, exited };
}

it("keeps plain files, makes nothing on a read, and leaves no empty folders", async () => {
  const folder = join(tempFolder(), "state");
  const store = folderStore(folder);
  await Promise.all([store.get("a/b"), store.list(""), store.delete("a/b")]);
  expect(existsSync(folder)).toBe(false);
  await store.put("a/b/c.json", "{}");
  expect(readFileSync(store.locate("a/b/c.json"), "utf8")).toBe("{}");
  await store.delete("a/b/c.json");
  expect(readdirSync(folder, { recursive: true })).toEqual([".writing"]);
});

it("holds its conditions between processes, and outlives one that is killed while writing", async () => {
  const folder = tempFolder();
  const store = folderStore(folder);
  const [endless, ...pair] = await Promise.all([1e9, 100, 100].map((times) => readyCounter(folder, times)));
  for (const { child } of pair) child.send("go");
  await Promise.all(pair.map(({ exited }) => exited));
  expect(await textOf(store, "counter.json")).toBe("200\n");

  endless.child.send("go");
  await vi.waitUntil(async () => Number(await textOf(store, "counter.json")) > 220, { timeout: 30_000, interval: 5 });
  endless.child.kill("SIGKILL");
  await endless.exited;
  expect(await textOf(store, "counter.json")).toMatch(/^\d+\n$/);
  expect(await store.put("counter.json", "0")).toBe(true);
  expect((await store.list("")).map((entry) => entry.key)).toEqual(["counter.json"]);
});

it("breaks the lock of a writer that died holding it", async () => {
  const folder = tempFolder({ [`.writing/${shortHash("k", 24)}.lock/dead/draft`]: "half" });
  expect(await folderStore(folder).put("k", "whole", { ifAbsent: true })).toBe(true);
  expect(readdirSync(join(folder, ".writing"))).toEqual([]);
});

it("makes a writer whose lock was broken check its condition again", async () => {
  const folder = tempFolder({ k: "theirs" });
  const scratch = join(folder, ".writing");
  for (const body of ["mine", null]) {
    const allowed = vi.fn(() => false);
    allowed.mockImplementationOnce(() => {
      rmSync(scratch, { recursive: true });
      return true;
    });
    expect(await swapFile({ scratch, key: "k", file: join(folder, "k"), body, allowed })).toBe(false);
    expect(readFileSync(join(folder, "k"), "utf8")).toBe("theirs");
  }
});

it("follows no link out of the folder", async () => {
  const [folder, outside] = [tempFolder(), tempFolder({ secret: "x" })];
  symlinkSync(outside, join(folder, "link"));
  const store = folderStore(folder);
  await expect(store.get("link/secret")).rejects.toThrow(/symbolic link/);
  await expect(store.put("link/new", "x")).rejects.toThrow(/symbolic link/);
  await expect(store.list("link/")).rejects.toThrow(/symbolic link/);
  expect(await store.list("")).toEqual([]);
});

it("names the fix when the folder is a file", async () => {
  const store = folderStore(join(tempFolder({ state: "" }), "state"));
  await expect(store.put("k", "x")).rejects.toThrow(/state folder .* cannot be used.*--state/);
});
