import type { Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { extract } from "tar-stream";
import { beforeAll, expect, it } from "vitest";
import type { CodeHost } from "../../functions/adapters/forge/forge.ts";
import { commitFiles, git, tempFolder } from "../support/files.ts";

export async function filesIn(archive: Readable) {
  const names = [];
  for await (const entry of archive.pipe(createGunzip()).pipe(extract())) {
    if (entry.header.type === "file") names.push(entry.header.name.replace(/^[^/]+\//, ""));
    entry.resume();
  }
  return names.sort();
}

const ODD = "docs/予測 #1?(%41).md";
const UNKNOWN = "1234567890".repeat(4);

/** What every code host does. `publish` makes a repository whose `main` is that folder's HEAD, or an empty one. */
export function codeContract(publish: (folder?: string) => Promise<CodeHost>) {
  let made: Promise<{ host: CodeHost; first: string; tip: string }> | undefined;
  let empty: CodeHost;
  beforeAll(async () => {
    empty = await publish();
  });

  async function build() {
    const folder = tempFolder();
    const files = {
      ".gitattributes": "hidden.txt export-ignore\n",
      "hidden.txt": "12345",
      "old/gone.txt": "x",
      [ODD]: "odd",
    };
    const first = commitFiles(folder, files, { message: "First\n\nWhy", date: "2026-11-01T12:00:00+02:00" });
    for (let step = 0; step < 52; step++) git(folder, ["commit", "-q", "--allow-empty", "-m", `Step ${step}`]);
    const many = Object.fromEntries(Array.from({ length: 1001 }, (_, index) => [`many/${index}`, ""]));
    const tip = commitFiles(folder, { ...many, old: null }, { message: "Last" });
    return { host: await publish(folder), first, tip };
  }
  const project = () => (made ??= build());

  it("finds the tip of the default branch and of a named one", async () => {
    const { host, tip } = await project();
    expect([await host.head(), await host.head("main")]).toEqual([tip, tip]);
  });

  it("says that a branch does not exist, or that the repository is empty", async () => {
    const { host } = await project();
    await expect(host.head("release/none")).rejects.toThrow(/no branch "release\/none"/);
    await expect(empty.head()).rejects.toThrow(/is empty/);
    await expect(empty.head("main")).rejects.toThrow(/is empty/);
  });

  it("serves the archive of any commit, without what is export-ignored", async () => {
    const { host, first } = await project();
    expect(await filesIn(await host.archive(first))).toEqual([".gitattributes", ODD, "old/gone.txt"]);
    await expect(host.archive(UNKNOWN)).rejects.toThrow(/has no commit/);
  });

  it("lists every path, past one page of the tree", async () => {
    const { host, tip } = await project();
    const paths = await host.paths(tip);
    expect(new Set(paths).size).toBe(1004);
    expect(paths).toEqual(expect.arrayContaining(["hidden.txt", ODD, "many/999"]));
  });

  it("reads a file at its commit and at no other", async () => {
    const { host, first, tip } = await project();
    const read = async (commit: string, path: string, maxBytes = 5) =>
      (await host.file(commit, path, maxBytes))?.toString();
    expect([await read(tip, "hidden.txt"), await read(tip, ODD), await read(first, "old/gone.txt")]).toEqual([
      "12345",
      "odd",
      "x",
    ]);
    for (const path of ["old/gone.txt", "docs", "../main/hidden.txt"])
      expect(await read(tip, path, 1e5)).toBeUndefined();
    expect([await read(tip, "hidden.txt", 4), await read(UNKNOWN, "hidden.txt")]).toEqual([undefined, undefined]);
  });

  it("lists commits newest first, past one page, and for a path since removed", async () => {
    const { host, first, tip } = await project();
    const shas = async (limit: number, path?: string) =>
      (await host.commits({ commit: tip, path, limit })).map(({ sha }) => sha);
    expect(await shas(100)).toHaveLength(54);
    expect(await shas(51)).toHaveLength(51);
    expect(await shas(5, "old/")).toEqual([tip, first]);
    expect(await shas(1, "old/gone.txt")).toEqual([tip]);
    expect(await shas(5, "never")).toEqual([]);
  });

  it("describes a commit by its full or short id", async () => {
    const { host, first } = await project();
    const commit = await host.commit(first.slice(0, 10));
    expect(commit).toMatchObject({
      sha: first,
      date: "2026-11-01T10:00:00.000Z",
      author: "test",
      message: "First\n\nWhy",
    });
    expect(commit?.files).toContain("old/gone.txt");
    expect([await host.commit(UNKNOWN), await host.commit("main")]).toEqual([undefined, undefined]);
  });
}
