import { posix } from "node:path";
import type { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import { pMapIterable } from "p-map";
import { extract, type Header, type Pack, pack } from "tar-stream";
import { GoblinError, messageOf, PermanentError, RetryableError } from "../../base/errors.ts";
import { plural } from "../../base/text.ts";
import { type ArchiveHost, rewriteRules } from "./hosted.ts";
import { MAX_ARCHIVE_BYTES, MAX_COMPLETED_FILE_BYTES, MAX_COMPLETED_FILES, MB } from "./limits.ts";
import { tooBig } from "./pack.ts";

const FETCHES_AT_ONCE = 4;
const FIX = "Remove export-ignore from .gitattributes, or run on a clone with --repo.";

type Host = Pick<ArchiveHost, "archive" | "paths" | "file">;

interface Copy {
  host: Host;
  commit: string;
  paths: ReadonlySet<string>;
  tar: Pack;
}

function add(tar: Pack, header: Partial<Header> & { name: string }, content: Buffer = Buffer.alloc(0)): Promise<void> {
  return new Promise((resolve, reject) => {
    tar.entry(header, content, (error) => (error ? reject(error) : resolve()));
  });
}

async function fetchFile({ host, commit }: Copy, path: string): Promise<Buffer> {
  const content = await host.file(commit, path, MAX_COMPLETED_FILE_BYTES);
  if (content) return Buffer.from(content);
  throw new PermanentError(
    `${path} is not in the forge's archive, and is missing or over ${MAX_COMPLETED_FILE_BYTES / MB} MB by itself. ${FIX}`,
  );
}

/** Copies the files that the archive has as they were committed. Returns those, and the modes of the rewritten ones. */
async function copyArchive(copy: Copy): Promise<{ copied: Set<string>; modes: Map<string, number> }> {
  const { host, commit, paths, tar } = copy;
  const attributes = [...paths].filter((path) => posix.basename(path) === ".gitattributes");
  const rewritten: ((path: string) => boolean)[] = [];
  for (const path of attributes.slice(0, MAX_COMPLETED_FILES)) {
    rewritten.push(...rewriteRules(path, (await fetchFile(copy, path)).toString()));
  }
  const [copied, modes] = [new Set<string>(), new Map<string, number>()];
  const entries = extract();
  const archive = await host.archive(commit);
  const read = pipeline(archive, createGunzip(), entries);
  // The loop below meets the same fault.
  read.catch(() => {});
  let size = 0;
  for await (const entry of entries) {
    const { name, type, mode, linkname, mtime } = entry.header;
    const path = name.slice(name.indexOf("/") + 1);
    size += entry.header.size;
    if (size > MAX_ARCHIVE_BYTES) throw tooBig(`${MAX_ARCHIVE_BYTES / MB} MB in its archive`);
    const isWanted = paths.has(path) && (type === "file" || type === "symlink");
    if (isWanted && type === "file" && !rewritten.some((matches) => matches(path))) {
      await pipeline(entry, tar.entry({ name: path, mode, mtime, size: entry.header.size }));
      copied.add(path);
      continue;
    }
    entry.resume();
    if (isWanted && type === "file") modes.set(path, mode);
    else if (isWanted) await add(tar, { name: path, type, linkname, mtime }).then(() => copied.add(path));
  }
  await read;
  return { copied, modes };
}

/** A forge serves a link as a file that holds its target. */
function mayBeLink({ paths }: Copy, path: string, content: Buffer): boolean {
  if (content.length === 0 || content.length > 4096 || content.includes("\n")) return false;
  const target = posix.join(posix.dirname(path), content.toString()).replace(/\/$/, "");
  return paths.has(target) || [...paths].some((other) => other.startsWith(`${target}/`));
}

async function fill(copy: Copy): Promise<void> {
  const { copied, modes } = await copyArchive(copy);
  const lacking = [...copy.paths].filter((path) => !copied.has(path));
  if (lacking.length > MAX_COMPLETED_FILES) {
    throw new PermanentError(
      `The forge's archive lacks ${plural(lacking.length, "file")}, such as ${lacking[0]}, ` +
        `and Goblin fetches at most ${MAX_COMPLETED_FILES} singly. ${FIX}`,
    );
  }
  const fetched = pMapIterable(lacking, async (path) => ({ path, content: await fetchFile(copy, path) }), {
    concurrency: FETCHES_AT_ONCE,
  });
  for await (const { path, content } of fetched) {
    if (!modes.has(path) && mayBeLink(copy, path, content)) {
      throw new PermanentError(`${path} is not in the forge's archive, and seems to be a link. ${FIX}`);
    }
    const isProgram = ["#!", "\x7fELF"].some((magic) => content.toString("latin1", 0, magic.length) === magic);
    await add(copy.tar, { name: path, mode: modes.get(path) ?? (isProgram ? 0o755 : 0o644) }, content);
  }
  copy.tar.finalize();
}

/** Writes a commit as a gzipped tar with no top folder, with the files that `export-ignore` and `export-subst` affect. */
export async function writeWholeArchive(host: Host, commit: string, destination: Writable): Promise<void> {
  const paths = new Set(await host.paths(commit));
  const tar = pack();
  try {
    await Promise.all([fill({ host, commit, paths, tar }), pipeline(tar, createGzip({ level: 1 }), destination)]);
  } catch (error) {
    tar.destroy();
    if (error instanceof GoblinError) throw error;
    throw new RetryableError(`The repository's archive could not be copied (${messageOf(error)}).`, { cause: error });
  }
}
