import { lstat, open, readdir, realpath } from "node:fs/promises";
import { join } from "node:path";
import { codeOf, InputError, messageOf } from "../../base/errors.ts";
import { isLogName, type LogEntry, type LogSource, MAX_LISTED_LOGS, newest, readPage } from "./logs.ts";

const nothing = (): undefined => undefined;

async function* walk(root: string, folder: string): AsyncGenerator<LogEntry> {
  const listing = readdir(join(root, folder));
  for (const child of (await (folder ? listing.catch(nothing) : listing)) ?? []) {
    const name = folder + child;
    const stats = isLogName(name) ? await lstat(join(root, name)).catch(nothing) : undefined;
    if (stats?.isDirectory()) yield* walk(root, `${name}/`);
    if (stats?.isFile()) yield { name, modifiedAt: stats.mtime.toISOString(), size: stats.size };
  }
}

/** The plain files under a folder. No symbolic link inside it is followed. */
export function folderLogs(folder: string): LogSource {
  async function inFolder<T>(act: (root: string) => Promise<T>): Promise<T> {
    try {
      return await act(await realpath(folder));
    } catch (error) {
      if (!codeOf(error)) throw error;
      throw new InputError(`The log folder ${folder} cannot be read (${messageOf(error)}). Check its path and rights.`);
    }
  }

  return {
    list: (limit) =>
      inFolder(async (root) => {
        const entries: LogEntry[] = [];
        for await (const entry of walk(root, "")) {
          if (entries.push(entry) > MAX_LISTED_LOGS) {
            throw new InputError(`${folder} holds more than ${MAX_LISTED_LOGS} files. Name a narrower log folder.`);
          }
        }
        return newest(entries, limit);
      }),
    read: (name, page) =>
      inFolder(async (root) => {
        const path = join(root, name);
        if (!isLogName(name) || (await realpath(path).catch(nothing)) !== path) return undefined;
        const stats = await lstat(path);
        if (!stats.isFile()) return undefined;
        const file = await open(path);
        const bytes = async (start: number, end: number): Promise<Buffer> => {
          const { buffer, bytesRead } = await file.read(Buffer.alloc(end - start), 0, end - start, start);
          return buffer.subarray(0, bytesRead);
        };
        return readPage({ size: stats.size, bytes }, page).finally(() => file.close());
      }),
  };
}
