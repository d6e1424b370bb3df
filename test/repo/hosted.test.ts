import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { gunzipSync, gzipSync } from "node:zlib";
import { pack } from "tar-stream";
import { expect, onTestFinished, test } from "vitest";
import { type ArchiveHost, hostedSource } from "../../functions/adapters/repo/hosted.ts";
import { MAX_ARCHIVE_BYTES, MAX_FETCHED_FILES, MAX_FILES } from "../../functions/adapters/repo/limits.ts";
import { Pack } from "../../functions/adapters/repo/pack.ts";
import { LINK } from "../../functions/adapters/repo/unreadable.ts";
import { PermanentError, RetryableError } from "../../functions/base/errors.ts";
import { archiveHost } from "../support/archive-host.ts";
import { commitFiles, type Files, tempFolder } from "../support/files.ts";

function hostOf(files: Files) {
  const folder = tempFolder();
  commitFiles(folder, files);
  return archiveHost(folder);
}

async function open(host: ArchiveHost) {
  const source = hostedSource({ host, scratchFolder: tempFolder() });
  const repo = await source.open(await source.pin());
  onTestFinished(() => repo.close());
  return repo;
}

const serving = (bytes: Buffer) => async () => Readable.from([bytes]);

test("an export-ignore file exists, is fetched once when read, and is reported as unsearched", async () => {
  const files = { "a.ts": "a", "tests/a.ts": "wanted\r\n", "tests/.env": "A=1", "tests/blob": "\0\0" };
  const host = hostOf({ ".gitattributes": "/tests export-ignore\n", ...files });
  const repo = await open(host);
  expect(await repo.paths()).toContain("tests/a.ts");
  expect(host.fetched).toEqual([]);
  for (const _ of [1, 2]) expect(await repo.read("tests/a.ts")).toEqual({ status: "text", text: "wanted\n" });
  expect(await repo.read("tests/ghost.ts")).toEqual({ status: "missing" });
  for (const path of ["tests/.env", "tests/blob"]) expect((await repo.read(path)).status).toBe("withheld");
  expect(host.fetched).toEqual(["tests/a.ts", "tests/blob"]);
  expect((await repo.search({ pattern: "wanted", under: "**/*.ts", limit: 9 })).unsearched).toEqual(["tests/a.ts"]);
});

test("an export-subst file reads as committed, even when the attributes hide themselves", async () => {
  const attributes = ".gitattributes export-ignore\nversion.py export-subst\n";
  const repo = await open(hostOf({ "src/.gitattributes": attributes, "src/a/version.py": "$Format:%H$" }));
  expect(await repo.read("src/a/version.py")).toEqual({ status: "text", text: "$Format:%H$" });
  expect(await repo.search({ pattern: "Format", limit: 9 })).toMatchObject({ matches: [{ line: 1 }], unsearched: [] });
});

test("single files are fetched only up to a limit, and a failed fetch may be tried again", async () => {
  const paths = Array.from({ length: MAX_FETCHED_FILES + 1 }, (_, index) => `t/${index}`);
  let calls = 0;
  const file = async () => (calls++ === 0 ? Promise.reject(new RetryableError("502")) : Buffer.from("x"));
  const repo = await open({ ...hostOf({ a: "" }), paths: async () => paths, file });
  await expect(repo.read("t/0")).rejects.toThrow("502");
  const reads = await Promise.all(paths.map((path) => repo.read(path)));
  expect(reads.map(({ status }) => status)).toEqual([...Array(MAX_FETCHED_FILES).fill("text"), "withheld"]);
});

test("the files of a submodule are not called missing", async () => {
  const repo = await open(
    hostOf({ ".gitmodules": '[submodule "lib"]\n\tpath = lib\n\tpath = former\n', "former/a.c": "" }),
  );
  expect(await repo.read("former/b.c")).toEqual({ status: "missing" });
  expect(await repo.read("lib/a.c")).toMatchObject({ reason: expect.stringContaining("submodule") });
});

test("the log starts at the pinned commit, and asks the forge only about clean paths and ids", async () => {
  const { log, commit } = await open(hostOf({ "a.ts": "" }));
  expect(await log?.list({ path: "/a.ts", limit: 5 })).toMatchObject([{ sha: commit }]);
  expect(await log?.list({ path: "../a.ts", limit: 5 })).toEqual([]);
  expect(await log?.get(commit.slice(0, 8))).toMatchObject({ files: ["a.ts"] });
  expect(await log?.get("HEAD")).toBeUndefined();
});

test("an archive that is cut short, damaged or not an archive may be tried again", async () => {
  const host = hostOf({ "a.txt": "text ".repeat(9000) });
  const whole = await buffer(await host.archive("HEAD"));
  const cut = [0, 5, whole.length >> 1, whole.length - 1].map((length) => whole.subarray(0, length));
  for (const bytes of [...cut, gzipSync(gunzipSync(whole).subarray(0, 9000)), Buffer.from("<html>Sign in</html>")]) {
    await expect(open({ ...host, archive: serving(bytes) }), `${bytes.length} bytes`).rejects.toThrow(RetryableError);
  }
  async function* dropped() {
    yield whole.subarray(0, 100);
    throw new Error("socket hang up");
  }
  await expect(open({ ...host, archive: async () => Readable.from(dropped()) })).rejects.toThrow(RetryableError);
});

test("an entry whose name leaves the tree is dropped", async () => {
  const tar = pack();
  for (const name of ["shop/../up", "shop//root", "shop/a"]) tar.entry({ name }, "x");
  tar.finalize();
  const repo = await open({ ...hostOf({ a: "x" }), archive: serving(gzipSync(await buffer(tar))) });
  expect(await repo.paths()).toEqual(["a"]);
});

test("an archive past the limit is refused at the header that says so, and its download is ended", async () => {
  const tar = pack();
  tar.entry({ name: "shop/dump", size: MAX_ARCHIVE_BYTES - 1 }).write(Buffer.alloc(1));
  const { value: header } = await tar[Symbol.asyncIterator]().next();
  const endless = new Readable({ read() {} });
  endless.push(gzipSync(header).subarray(0, -8));
  const opening = open({ ...hostOf({ a: "" }), archive: async () => endless });
  await expect(opening).rejects.toThrow(PermanentError);
  await expect(opening).rejects.toThrow("more than 8192 MB");
  expect(endless.destroyed).toBe(true);
});

test("too many files are refused", async () => {
  const building = Pack.build(tempFolder(), async (sink) => {
    for (let index = 0; index <= MAX_FILES; index++) sink.withhold(String(index), LINK);
  });
  await expect(building).rejects.toThrow("more than 500,000 files");
});
