import { GetObjectCommand, HeadObjectCommand, paginateListObjectsV2, type S3Client } from "@aws-sdk/client-s3";
import { explainAws, isMissingKey } from "../../base/aws-error.ts";
import { InputError } from "../../base/errors.ts";
import { isLogName, type LogEntry, type LogSource, MAX_LISTED_LOGS, newest, readPage } from "./logs.ts";

/** The prefix is taken as a folder, so `logs` does not reach `logs-private/`. */
export function s3Logs(options: { client: S3Client; bucket: string; prefix: string }): LogSource {
  const { client, bucket: Bucket, prefix } = options;
  const Prefix = `${prefix}/`.replace(/\/+$/, "/").replace(/^\/+/, "");
  const place = `s3://${Bucket}/${Prefix}`;
  const fail = (error: unknown): never => {
    throw explainAws(error, { place, rights: "s3:GetObject there and s3:ListBucket on the bucket" });
  };

  // S3 lists by name only, so the newest are known only once all have been seen.
  async function listAll(): Promise<LogEntry[]> {
    const entries: LogEntry[] = [];
    let seen = 0;
    for await (const page of paginateListObjectsV2({ client }, { Bucket, Prefix })) {
      for (const { Key = "", Size, LastModified = new Date(0) } of page.Contents ?? []) {
        const name = Key.slice(Prefix.length);
        if (isLogName(name)) entries.push({ name, size: Size, modifiedAt: LastModified.toISOString() });
        if (++seen > MAX_LISTED_LOGS) {
          throw new InputError(`${place} holds more than ${MAX_LISTED_LOGS} objects. Name a narrower prefix.`);
        }
      }
    }
    return entries;
  }

  return {
    list: async (limit) => newest(await listAll().catch(fail), limit),
    read: async (name, page) => {
      if (!isLogName(name)) return undefined;
      const object = { Bucket, Key: Prefix + name };
      const bytes = async (start: number, end: number): Promise<Buffer> => {
        const { Body } = await client.send(new GetObjectCommand({ ...object, Range: `bytes=${start}-${end - 1}` }));
        return Buffer.from((await Body?.transformToByteArray()) ?? []);
      };
      try {
        const { ContentLength = 0 } = await client.send(new HeadObjectCommand(object));
        return await readPage({ size: ContentLength, bytes }, page);
      } catch (error) {
        return isMissingKey(error) ? undefined : fail(error);
      }
    },
  };
}
