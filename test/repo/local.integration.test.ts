import { chmodSync, existsSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { localSource } from "../../functions/adapters/repo/local.ts";
import { commitFiles, git, tempFolder, writeFiles } from "../support/files.ts";

async function open(folder: string, branch?: string) {
  const source = await localSource({ folder, branch, scratchFolder: tempFolder() });
  const repo = await source.open(await source.pin());
  onTestFinished(() => repo.close());
  return repo;
}

function stubEnv(name: string, value: string) {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

function history() {
  const folder = tempFolder();
  const first = commitFiles(folder, { "shop/a.ts": "one", "shop/old.ts": "old", "b.ts": "b" }, { message: "Start" });
  const second = commitFiles(folder, { "shop/old.ts": null, "b.ts": "bb" }, { message: "Drop it\n\nUnused." });
  const third = commitFiles(folder, { "b.ts": "bbb" }, { date: "2026-12-03T09:00:00+02:00" });
  return { folder, first, second, third };
}
const ids = (commits: { sha: string }[] | undefined) => commits?.map(({ sha }) => sha);

describe("a checkout", () => {
  test("shows only what is committed", async () => {
    const { folder } = history();
    writeFiles(folder, { "b.ts": "edited", "new.ts": "", ".env": "A=1" });
    const repo = await open(folder);
    expect(await repo.paths()).toEqual(["b.ts", "shop/a.ts"]);
    expect(await repo.read("b.ts")).toEqual({ status: "text", text: "bbb" });
  });

  test("lists commits by path, even one that is gone, and gets one by a short id", async () => {
    const { folder, first, second, third } = history();
    const { log } = await open(folder);
    const newest = { sha: third, date: "2026-12-03T07:00:00.000Z", author: "test", message: "Change" };
    expect(await log?.list({ limit: 1 })).toEqual([newest]);
    expect(ids(await log?.list({ path: "shop/old.ts", limit: 9 }))).toEqual([second, first]);
    expect(await log?.list({ path: "../x", limit: 9 })).toEqual([]);
    expect(await log?.get(second.slice(0, 7))).toMatchObject({
      message: "Drop it\n\nUnused.",
      files: ["b.ts", "shop/old.ts"],
    });
    expect((await log?.get(first))?.files).toHaveLength(3);
    for (const id of ["abcdef12", "HEAD", "--all"]) expect(await log?.get(id)).toBeUndefined();
  });

  test("is read at the named branch, local or remote, and knows no later commit", async () => {
    const { folder, first, second, third } = history();
    git(folder, ["branch", "stable", first]);
    git(folder, ["update-ref", "refs/remotes/origin/release", second]);
    const repo = await open(folder, "stable");
    expect([repo.commit, (await open(folder, "release")).commit]).toEqual([first, second]);
    expect(await repo.log?.get(third)).toBeUndefined();
    await expect(open(folder, "trunk")).rejects.toThrow('has no branch "trunk"');
  });

  test("says so when it is empty, or lacks the pinned commit", async () => {
    const folder = tempFolder({ "a.ts": "" });
    git(folder, ["init", "-q"]);
    await expect(open(folder, "main")).rejects.toThrow("no commits yet");
    const source = await localSource({ folder, scratchFolder: tempFolder() });
    await expect(source.open("a".repeat(40))).rejects.toThrow("has no commit aaaa");
  });

  test("has subfolders that are projects of their own, and plain ones where nothing is committed", async () => {
    const { folder, first, second } = history();
    writeFiles(folder, { "draft/c.ts": "c" });
    const shop = await open(join(folder, "shop"));
    expect(await shop.paths()).toEqual(["a.ts"]);
    expect(await shop.read("../b.ts")).toEqual({ status: "missing" });
    expect(ids(await shop.log?.list({ limit: 9 }))).toEqual([second, first]);
    expect((await shop.log?.get(second))?.files).toEqual(["old.ts"]);
    expect(await open(join(folder, "draft"))).toMatchObject({ log: undefined, files: [{ path: "c.ts" }] });
  });

  test("may be bare", async () => {
    const bare = tempFolder();
    git(bare, ["clone", "-q", "--bare", history().folder, "."]);
    const repo = await open(bare);
    expect(await repo.paths()).toEqual(["b.ts", "shop/a.ts"]);
    expect(await repo.log?.list({ path: "shop", limit: 9 })).toHaveLength(2);
  });

  test("may be a worktree", async () => {
    const { folder, first } = history();
    const worktree = join(tempFolder(), "tree");
    git(folder, ["worktree", "add", "-q", "--detach", worktree, first]);
    expect(await (await open(worktree)).paths()).toContain("shop/old.ts");
  });

  test("may be shallow, and then its oldest commit is not said to have touched every file", async () => {
    const { folder, third } = history();
    const clone = tempFolder();
    git(clone, ["clone", "-q", "--depth=1", `file://${folder}`, "."]);
    const { log } = await open(clone);
    expect(ids(await log?.list({ limit: 9 }))).toEqual([third]);
    expect(await log?.list({ path: "shop/a.ts", limit: 9 })).toEqual([]);
    expect((await log?.get(third))?.files).toEqual([]);
  });

  test("may belong to another user", async () => {
    const { folder, third } = history();
    stubEnv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1");
    expect((await open(folder)).commit).toBe(third);
  });

  test("is the one that is read, when a hook's environment names another", async () => {
    const { folder, third } = history();
    stubEnv("GIT_DIR", tempFolder());
    expect((await open(folder)).commit).toBe(third);
  });

  test("does not call the files of a submodule missing", async () => {
    const { folder, first } = history();
    git(folder, ["update-index", "--add", "--cacheinfo", `160000,${first},lib`]);
    git(folder, ["commit", "-qm", "Add a submodule"]);
    expect(await (await open(folder)).read("lib/a.c")).toMatchObject({ status: "withheld" });
  });

  test("runs no program that its configuration or attributes name, and never fetches", async () => {
    const { folder } = history();
    const head = commitFiles(folder, { ".gitattributes": "* filter=x diff=x\n", "b.ts": "changed" });
    const partial = tempFolder();
    git(folder, ["config", "uploadpack.allowFilter", "true"]);
    git(partial, ["clone", "-q", "--no-checkout", "--filter=blob:none", `file://${folder}`, "."]);
    const program = join(tempFolder({ program: '#!/bin/sh\ntouch "$0.ran"\n' }), "program");
    chmodSync(program, 0o755);
    for (const key of ["core.fsmonitor", "core.pager", "filter.x.smudge", "diff.x.textconv", "diff.external"]) {
      git(folder, ["config", key, program]);
    }
    git(partial, ["config", "protocol.file.allow", "always"]);
    git(partial, ["config", "remote.origin.uploadpack", program]);

    const repo = await open(folder);
    expect((await repo.log?.get(head))?.files).toContain("b.ts");
    expect(await repo.log?.list({ path: "b.ts", limit: 9 })).toHaveLength(4);
    await expect(open(partial)).rejects.toThrow("without --filter");
    expect(existsSync(`${program}.ran`)).toBe(false);
  });

  test("asks for git when there is none", async () => {
    const { folder } = history();
    stubEnv("PATH", tempFolder());
    await expect(open(folder)).rejects.toThrow("Install git");
  });
});

describe("a plain folder", () => {
  test("honours every .gitignore, skips Goblin's state and needs no git", async () => {
    const folder = tempFolder({
      ".gitignore": "\ufeff.env\r\n*.log\r\n/dist/\r\n",
      "src/.gitignore": "!keep.log\n",
      ...Object.fromEntries(
        [".env", "a.log", "dist/a", "src/dist/a", "src/keep.log", ".goblin/a"].map((p) => [p, "x"]),
      ),
    });
    stubEnv("PATH", tempFolder());
    expect(await (await open(folder)).paths()).toEqual([".gitignore", "src/.gitignore", "src/dist/a", "src/keep.log"]);
  });

  test("is named by its content", async () => {
    const names = [];
    for (const text of ["one", "one", "two"]) names.push((await open(tempFolder({ a: text }))).commit);
    expect(names[0]).toMatch(/^folder-[0-9a-f]{12}$/);
    expect([names[1] === names[0], names[2] === names[0]]).toEqual([true, false]);
  });

  test("withholds a 200 MB file by its size", async () => {
    const folder = tempFolder({ "dump.sql": "" });
    truncateSync(join(folder, "dump.sql"), 200 * 2 ** 20);
    expect(await (await open(folder)).read("dump.sql")).toEqual({ status: "withheld", reason: "larger than 4 MB" });
  });

  test("that is missing or a file is named in the message, as is an unusable scratch folder", async () => {
    const folder = tempFolder({ a: "" });
    await expect(open(join(folder, "b"))).rejects.toThrow("b does not exist");
    await expect(open(join(folder, "a"))).rejects.toThrow("a is a file");
    const source = await localSource({ folder, scratchFolder: join(folder, "a") });
    await expect(source.open(await source.pin())).rejects.toThrow("Cannot write a scratch file");
  });
});
