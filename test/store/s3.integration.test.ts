import {
  DeleteObjectCommand,
  GetObjectCommand,
  HeadObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
} from "@aws-sdk/client-s3";
import { mockClient } from "aws-sdk-client-mock";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { s3Store } from "../../functions/adapters/store/s3.ts";
import { RetryableError } from "../../functions/base/errors.ts";
import { startMoto } from "../support/moto.ts";
import { startProxy } from "../support/proxy.ts";
import { storeContract } from "./contract.ts";

const moto = await startMoto();
afterAll(moto.stop);

describe("on moto", () => {
  storeContract(async () => s3Store({ client: moto.s3, bucket: await moto.createBucket() }));

  it("never takes a missing bucket for an empty one", async () => {
    const store = s3Store({ client: moto.s3, bucket: "not-there" });
    await expect(store.get("k")).rejects.toThrow(/s3:\/\/not-there\/k.*NoSuchBucket/);
    await expect(store.put("k", "x", { ifVersion: '"1"' })).rejects.toThrow(/NoSuchBucket/);
  });

  it("knows its own write when the reply is lost and the SDK sends it again", async () => {
    const proxy = await startProxy(moto.endpoint);
    onTestFinished(proxy.stop);
    const client = new S3Client({ ...moto.config, endpoint: proxy.url, forcePathStyle: true });
    const store = s3Store({ client, bucket: await moto.createBucket() });
    proxy.rule({ method: "PUT", lose: "drop" });
    expect(await store.put("lease", "same", { ifAbsent: true })).toBe(true);
    proxy.rule({ method: "PUT", lose: "drop" });
    expect(await store.put("lease", "same", { ifAbsent: true })).toBe(false);
  });
});

describe("what only real S3 does", () => {
  const fault = (name: string, httpStatusCode: number) =>
    Object.assign(new Error(name), { name, $metadata: { httpStatusCode } });
  function mocked() {
    const client = new S3Client(moto.config);
    return { s3: mockClient(client), store: s3Store({ client, bucket: "b" }) };
  }

  it("sends a write again after a 409, and believes the second answer", async () => {
    const { s3, store } = mocked();
    const conflict = fault("ConditionalRequestConflict", 409);
    s3.on(PutObjectCommand)
      .rejectsOnce(conflict)
      .resolvesOnce({})
      .rejectsOnce(conflict)
      .rejects(fault("PreconditionFailed", 412));
    s3.on(HeadObjectCommand).resolves({ Metadata: { "write-id": "another" } });
    expect(await store.put("k", "x", { ifAbsent: true })).toBe(true);
    expect(await store.put("k", "x", { ifAbsent: true })).toBe(false);
  });

  it("knows its own write when a lost reply is followed by a 409", async () => {
    const { s3, store } = mocked();
    s3.on(PutObjectCommand)
      .rejectsOnce(fault("ConditionalRequestConflict", 409))
      .rejects(fault("PreconditionFailed", 412));
    s3.on(HeadObjectCommand).callsFake(async () => ({
      Metadata: s3.commandCalls(PutObjectCommand)[0]?.args[0].input.Metadata,
    }));
    expect(await store.put("k", "x", { ifAbsent: true })).toBe(true);
  });

  it("reads a 403 as a missing right, never as a missing key", async () => {
    const { s3, store } = mocked();
    s3.on(GetObjectCommand).rejects(fault("AccessDenied", 403));
    await expect(store.get("k")).rejects.toThrow(/denied access to s3:\/\/b\/k.*s3:ListBucket/);
  });

  it("takes a 404 on a conditional write as a failed condition", async () => {
    const { s3, store } = mocked();
    s3.on(PutObjectCommand).rejects(fault("NoSuchKey", 404)).on(HeadObjectCommand).rejects(fault("NotFound", 404));
    expect(await store.put("k", "x", { ifVersion: "1" })).toBe(false);
  });

  it.each([fault("NoSuchKey", 404), fault("PreconditionFailed", 412)])(
    "deletes a missing key despite $name",
    async (error) => {
      const { s3, store } = mocked();
      s3.on(DeleteObjectCommand).rejects(error).on(HeadObjectCommand).rejects(fault("NotFound", 404));
      expect(await store.delete("k", { ifVersion: "1" })).toBe(true);
    },
  );

  it("reads every page of a list, and reports throttling as retryable", async () => {
    const { s3, store } = mocked();
    s3.on(ListObjectsV2Command).resolves({ Contents: [{ Key: "a" }, { Key: "a/" }], NextContinuationToken: "more" });
    s3.on(ListObjectsV2Command, { ContinuationToken: "more" }).resolves({ Contents: [{ Key: "b" }] });
    expect((await store.list("")).map((entry) => entry.key)).toEqual(["a", "b"]);
    s3.on(GetObjectCommand).rejects(fault("SlowDown", 503));
    await expect(store.get("k")).rejects.toThrow(RetryableError);
  });
});
