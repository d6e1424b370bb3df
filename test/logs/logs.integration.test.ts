import { symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import {
  CloudWatchLogsClient,
  CreateLogGroupCommand,
  CreateLogStreamCommand,
  GetLogEventsCommand,
  PutLogEventsCommand,
} from "@aws-sdk/client-cloudwatch-logs";
import { PutObjectCommand } from "@aws-sdk/client-s3";
import { mockClient } from "aws-sdk-client-mock";
import fc from "fast-check";
import { afterAll, describe, expect, it } from "vitest";
import { cloudWatchLogs } from "../../functions/adapters/logs/cloudwatch.ts";
import { folderLogs } from "../../functions/adapters/logs/folder.ts";
import type { LogSource } from "../../functions/adapters/logs/logs.ts";
import { readPage } from "../../functions/adapters/logs/logs.ts";
import { s3Logs } from "../../functions/adapters/logs/s3.ts";
import { type Files, tempFolder } from "../support/files.ts";
import { startMoto } from "../support/moto.ts";

const moto = await startMoto();
afterAll(moto.stop);

async function pagesOf(source: Pick<LogSource, "read">, name: string, maxBytes: number) {
  const pages: string[] = [];
  let cursor: string | undefined;
  do {
    const page = await source.read(name, { maxBytes, cursor });
    pages.unshift(page?.text ?? "missing");
    cursor = page?.earlier;
  } while (cursor);
  return pages;
}

async function inBucket(files: Files) {
  const Bucket = await moto.createBucket();
  for (const [Key, Body] of Object.entries(files))
    await moto.s3.send(new PutObjectCommand({ Bucket, Key, Body: Buffer.from(Body) }));
  return s3Logs({ client: moto.s3, bucket: Bucket, prefix: "logs" });
}

describe.each([
  ["a folder", async (files: Files) => folderLogs(join(tempFolder(files), "logs"))],
  ["an S3 prefix", inBucket],
])("logs in %s", (_, make) => {
  it("reads from the end back, in whole lines", async () => {
    const source = await make({ "logs/dev/a.log": "first line\nsecond 行\nthird\n", "logs/empty.log": "" });
    expect(await pagesOf(source, "dev/a.log", 20)).toEqual(["first line\n", "second 行\nthird\n"]);
    expect(await pagesOf(source, "empty.log", 20)).toEqual([""]);
    await expect(source.read("dev/a.log", { maxBytes: 20, cursor: "-1" })).rejects.toThrow(/cursor/);
  });

  it("reads a log saved as UTF-16 with CRLF like the clean one", async () => {
    const source = await make({ "logs/a.log": Buffer.from("\ufeffone\r\ntwo\r\nthree\r\n", "utf16le") });
    expect(await pagesOf(source, "a.log", 21)).toEqual(["one\n", "two\n", "three\n"]);
  });

  it("shows nothing hidden, and nothing from outside", async () => {
    const source = await make({ "logs/dev/a.log": "x", "logs/.env": "secret", "logs-private/b.log": "secret" });
    expect(await source.list(10)).toEqual([{ name: "dev/a.log", size: 1, modifiedAt: expect.any(String) }]);
    for (const name of ["../logs-private/b.log", "-private/b.log", ".env", "/dev/a.log", "dev", "", "missing"]) {
      expect(await source.read(name, { maxBytes: 99 })).toBeUndefined();
    }
  });
});

it("loses no character between pages, whatever their size", async () => {
  const lines = fc.array(fc.string({ unit: "grapheme" })).map((parts) => parts.join("\n"));
  await fc.assert(
    fc.asyncProperty(lines, fc.integer({ min: 1, max: 40 }), async (text, maxBytes) => {
      const content = Buffer.from(text);
      const file = { size: content.length, bytes: async (start: number, end: number) => content.subarray(start, end) };
      expect((await pagesOf({ read: (_, page) => readPage(file, page) }, "", maxBytes)).join("")).toBe(text);
    }),
    { seed: 1 },
  );
});

it("lists a folder newest first, and follows no link", async () => {
  const [folder, outside] = [tempFolder({ a: "", b: "", c: "" }), tempFolder({ secret: "x" })];
  for (const [name, time] of Object.entries({ a: 2, b: 3, c: 1 })) utimesSync(join(folder, name), time, time);
  symlinkSync(outside, join(folder, "folder"));
  symlinkSync(join(outside, "secret"), join(folder, "file"));
  const source = folderLogs(folder);
  expect((await source.list(2)).map((entry) => entry.name)).toEqual(["b", "a"]);
  for (const name of ["file", "folder/secret"]) expect(await source.read(name, { maxBytes: 99 })).toBeUndefined();
  await expect(folderLogs(join(folder, "gone")).list(1)).rejects.toThrow(/log folder .*gone cannot be read/);
});

describe("logs in CloudWatch", () => {
  it("pages back through events that share a millisecond", async () => {
    const client = new CloudWatchLogsClient(moto.config);
    const stream = { logGroupName: "agents", logStreamName: "dev" };
    await client.send(new CreateLogGroupCommand(stream));
    await client.send(new CreateLogStreamCommand(stream));
    const start = Date.now() - 1000;
    const logEvents = [0, 1, 1, 1, 1, 1, 2].map((late, index) => ({ timestamp: start + late, message: `e${index}` }));
    await client.send(new PutLogEventsCommand({ ...stream, logEvents }));
    const source = cloudWatchLogs({ client, group: "agents" });
    expect((await source.list(5)).map((entry) => entry.name)).toEqual(["dev"]);
    const pages = await pagesOf(source, "dev", 60);
    expect(pages.map((page) => page.match(/e\d/g)?.join(" "))).toEqual(["e0", "e1 e2", "e3 e4", "e5 e6"]);
    expect(await source.read("missing", { maxBytes: 60 })).toBeUndefined();
    await expect(cloudWatchLogs({ client, group: "gone" }).list(1)).rejects.toThrow(/log group gone/);
  });

  it("does not take an empty page for the start of a stream", async () => {
    const client = new CloudWatchLogsClient(moto.config);
    mockClient(client)
      .on(GetLogEventsCommand)
      .resolvesOnce({ events: [], nextBackwardToken: "b/1" })
      .resolvesOnce({ events: [{ timestamp: 0, message: "found" }], nextBackwardToken: "b/2" })
      .resolves({ events: [], nextBackwardToken: "b/2" });
    expect(await pagesOf(cloudWatchLogs({ client, group: "g" }), "s", 99)).toEqual([
      "1970-01-01T00:00:00.000Z found\n",
    ]);
  });
});
