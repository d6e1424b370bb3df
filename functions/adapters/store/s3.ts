import { randomUUID } from "node:crypto";
import {
  DeleteObjectCommand,
  GetObjectCommand,
  HeadObjectCommand,
  type HeadObjectOutput,
  PutObjectCommand,
  paginateListObjectsV2,
  type S3Client,
} from "@aws-sdk/client-s3";
import pRetry from "p-retry";
import { awsFault, explainAws, isMissingKey } from "../../base/aws-error.ts";
import {
  checkKey,
  checkPrefix,
  type Store,
  type StoredEntry,
  type StoredObject,
  type WriteCondition,
} from "./store.ts";

// Without s3:ListBucket, S3 answers 403 for a key that is only missing.
const READ_RIGHTS = "s3:GetObject on it and s3:ListBucket on the bucket";
const WRITE_ID = "write-id";

/** S3 answers 409 to one of two conditional writes that race. Sent again, it gets a true answer. */
function retryingConflicts<T>(write: () => Promise<T>): Promise<T> {
  const shouldRetry = ({ error }: { error: Error }): boolean => awsFault(error).status === 409;
  return pRetry(write, { retries: 5, minTimeout: 20, randomize: true, shouldRetry });
}

export function s3Store({ client, bucket: Bucket }: { client: S3Client; bucket: string }): Store {
  const locate = (key: string): string => `s3://${Bucket}/${key}`;
  const explained = <T>(key: string, rights: string, act: Promise<T>): Promise<T> =>
    act.catch((error) => Promise.reject(explainAws(error, { place: locate(key), rights })));

  function head(Key: string): Promise<HeadObjectOutput | undefined> {
    const found = client.send(new HeadObjectCommand({ Bucket, Key }));
    return found.catch((error) => (isMissingKey(error) ? undefined : Promise.reject(error)));
  }

  async function get(key: string): Promise<StoredObject | undefined> {
    try {
      const { Body, ETag = "" } = await client.send(new GetObjectCommand({ Bucket, Key: checkKey(key) }));
      return { body: (await Body?.transformToByteArray()) ?? new Uint8Array(), version: ETag };
    } catch (error) {
      if (isMissingKey(error)) return undefined;
      throw error;
    }
  }

  async function put(key: string, body: Uint8Array | string, condition?: WriteCondition): Promise<boolean> {
    const id = randomUUID();
    const input = {
      Bucket,
      Key: checkKey(key),
      Body: typeof body === "string" ? Buffer.from(body) : body,
      ContentType: key.endsWith(".json") ? "application/json" : undefined,
      Metadata: { [WRITE_ID]: id },
      ...(condition && ("ifAbsent" in condition ? { IfNoneMatch: "*" } : { IfMatch: condition.ifVersion })),
    };
    try {
      await retryingConflicts(() => client.send(new PutObjectCommand(input)));
      return true;
    } catch (error) {
      if (!condition || (awsFault(error).status !== 412 && !isMissingKey(error))) throw error;
      // When a reply is lost the write is sent again, and the condition then fails against that same write.
      return (await head(key))?.Metadata?.[WRITE_ID] === id;
    }
  }

  async function remove(key: string, condition?: { ifVersion: string }): Promise<boolean> {
    const input = { Bucket, Key: checkKey(key), IfMatch: condition?.ifVersion };
    try {
      await retryingConflicts(() => client.send(new DeleteObjectCommand(input)));
      return true;
    } catch (error) {
      if (isMissingKey(error)) return true;
      if (awsFault(error).status === 412) return !(await head(key));
      throw error;
    }
  }

  async function list(prefix: string): Promise<StoredEntry[]> {
    const entries: StoredEntry[] = [];
    for await (const page of paginateListObjectsV2({ client }, { Bucket, Prefix: checkPrefix(prefix) })) {
      for (const { Key, Size = 0, LastModified = new Date(0) } of page.Contents ?? []) {
        // The console makes a "folder" as an empty object whose key ends in a slash.
        if (Key && !Key.endsWith("/")) entries.push({ key: Key, size: Size, modifiedAt: LastModified.toISOString() });
      }
    }
    return entries;
  }

  return {
    get: (key) => explained(key, READ_RIGHTS, get(key)),
    put: (key, body, condition) => explained(key, `s3:PutObject and ${READ_RIGHTS}`, put(key, body, condition)),
    delete: (key, condition) => explained(key, `s3:DeleteObject and ${READ_RIGHTS}`, remove(key, condition)),
    list: (prefix) => explained(prefix, "s3:ListBucket on the bucket", list(prefix)),
    locate,
  };
}
