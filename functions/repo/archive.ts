import { type Readable, Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { extract, type Header } from "tar-stream";
import { GoblinError, messageOf, RetryableError } from "../base/errors.ts";
import { MAX_ARCHIVE_BYTES, MB } from "./limits.ts";
import { type FileSink, tooBig } from "./pack.ts";
import { linkTo, withheldUnread } from "./withheld.ts";

// Large enough that inflating, on its own thread, is not held up by hand-overs.
const INFLATED_CHUNK_BYTES = 256 * 1024;

/** Streams a gzipped tar with one top folder into `sink`. Names are only ever keys: nothing is written under them. */
export async function readArchive(archive: Readable, sink: FileSink): Promise<void> {
  const tar = extract();
  let inflated = 0;
  const checkSize = (coming: number): void => {
    if (inflated + coming > MAX_ARCHIVE_BYTES) throw tooBig(`${MAX_ARCHIVE_BYTES / MB} MB in its archive`);
  };
  const feed = new Writable({
    write(chunk: Buffer, _encoding, done) {
      inflated += chunk.length;
      guarded(() => {
        checkSize(0);
        if (tar.write(chunk)) done();
        else tar.once("drain", () => done());
      });
    },
    final(done) {
      tar.once("finish", () => done());
      tar.end(null);
    },
  });
  const guarded = (work: () => void): void => {
    try {
      work();
    } catch (error) {
      feed.destroy(error instanceof Error ? error : new Error(messageOf(error)));
    }
  };

  tar.on("error", (error) => feed.destroy(error));
  tar.on("entry", (header, content, next) =>
    guarded(() => {
      content.on("error", (error) => feed.destroy(error));
      checkSize(header.size);
      const path = pathToRead(header, sink);
      const chunks: Buffer[] = [];
      content.on("data", (chunk) => {
        if (path !== undefined && Buffer.isBuffer(chunk)) chunks.push(chunk);
      });
      content.on("end", () =>
        guarded(() => {
          if (path !== undefined) sink.add(path, chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks));
          next();
        }),
      );
    }),
  );

  try {
    await pipeline(archive, createGunzip({ chunkSize: INFLATED_CHUNK_BYTES }), feed);
  } catch (error) {
    tar.destroy();
    if (error instanceof GoblinError) throw error;
    const message = `The repository's archive arrived cut short or damaged (${messageOf(error)}). Try again.`;
    throw new RetryableError(message, { cause: error });
  }
}

/** Undefined for an entry whose content is not wanted. A withheld one is recorded. */
function pathToRead({ name, type, size, linkname }: Header, sink: FileSink): string | undefined {
  const path = name.slice(name.indexOf("/") + 1);
  if ((type !== "file" && type !== "symlink") || /(?:^|\/)\.{0,2}(?:\/|$)/.test(path)) return undefined;
  const why = type === "symlink" ? linkTo(linkname ?? "") : withheldUnread(path, size);
  if (why) sink.withhold(path, why);
  return why ? undefined : path;
}
