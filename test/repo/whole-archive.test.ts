import { chmodSync, readdirSync, readFileSync, readlinkSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { MAX_COMPLETED_FILES } from "../../functions/adapters/repo/limits.ts";
import { writeWholeArchive } from "../../functions/adapters/repo/whole-archive.ts";
import { createWorkspace } from "../../functions/adapters/sandbox/workspace.ts";
import { RetryableError } from "../../functions/base/errors.ts";
import { archiveHost } from "../support/archive-host.ts";
import { commitFiles, tempFolder } from "../support/files.ts";

async function unpack(host: ReturnType<typeof archiveHost>) {
  const project = { archiveTo: (to) => writeWholeArchive(host, "HEAD", to) };
  return (await createWorkspace(tempFolder(), { project })).project;
}

test("what export-ignore leaves out and export-subst rewrites is put back, and modes and links are kept", async () => {
  const files = {
    ".gitattributes": "tests export-ignore\n.gitattributes export-ignore\nversion export-subst\n",
    "tests/run.sh": "#!/bin/sh\n",
    "tests/empty": "",
    version: "$Format:%H$\n",
    [`${"deep/".repeat(30)}ü.txt`]: "x".repeat(300_000),
    tool: "binary",
  };
  const repo = tempFolder(files);
  chmodSync(join(repo, "tool"), 0o755);
  symlinkSync("tests/run.sh", join(repo, "link"));
  commitFiles(repo, {});
  const copy = await unpack(archiveHost(repo));

  for (const [path, content] of Object.entries(files)) expect(readFileSync(join(copy, path), "utf8")).toBe(content);
  expect(Object.keys(files).filter((path) => statSync(join(copy, path)).mode & 0o100)).toEqual([
    "tests/run.sh",
    "tool",
  ]);
  expect(readlinkSync(join(copy, "link"))).toBe("tests/run.sh");
  expect(readdirSync(copy)).toHaveLength(6);
});

test("a checkout that cannot be completed is refused", async () => {
  const repo = tempFolder({ ".gitattributes": "link export-ignore\n", target: "" });
  symlinkSync("target", join(repo, "link"));
  commitFiles(repo, {});
  const host = archiveHost(repo);
  await expect(unpack(host)).rejects.toThrow(/link is not in the forge's archive.*Remove export-ignore/);

  const paths = async () => Array.from({ length: MAX_COMPLETED_FILES + 1 }, (_, index) => `tests/${index}`);
  await expect(unpack({ ...host, paths })).rejects.toThrow(/lacks 501 files/);
});

test("an archive that is cut short is tried again, never run", async () => {
  const repo = tempFolder();
  commitFiles(repo, { big: Array.from({ length: 50_000 }, (_, index) => index).join() });
  const host = archiveHost(repo);
  const half = (await buffer(await host.archive("HEAD"))).subarray(0, 50_000);

  await expect(unpack({ ...host, archive: async () => Readable.from([half]) })).rejects.toThrow(RetryableError);
});
