import { lstatSync, readdirSync, readFileSync, rmdirSync, type Stats } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { codeOf, InputError, messageOf, PermanentError } from "../../base/errors.ts";
import { swapFile, sweepDrafts, unlessRaced } from "../../base/file-swap.ts";
import { shortHash } from "../../base/hash.ts";
import {
  checkKey,
  checkPrefix,
  type Store,
  type StoredEntry,
  type StoredObject,
  type WriteCondition,
} from "./store.ts";

const SCRATCH = ".writing";

function unlessMissing<T>(act: () => T): T | undefined {
  try {
    return act();
  } catch (error) {
    if (["ENOENT", "ENOTDIR", "EISDIR"].includes(codeOf(error) ?? "")) return undefined;
    throw error;
  }
}

const statsOf = (path: string): Stats | undefined => unlessMissing(() => lstatSync(path, { throwIfNoEntry: false }));

function read(file: string): StoredObject | undefined {
  const body = unlessMissing(() => readFileSync(file));
  return body && { body, version: shortHash(body, 32) };
}

function holds(file: string, condition: WriteCondition | undefined): boolean {
  if (!condition) return true;
  return "ifAbsent" in condition ? !statsOf(file)?.isFile() : read(file)?.version === condition.ifVersion;
}

/** The state folder may be part of a checkout, where anyone who can commit can plant a link. */
function pathInside(root: string, key: string): string {
  let path = root;
  for (const part of key.split("/")) {
    path = join(path, part);
    if (statsOf(path)?.isSymbolicLink()) {
      throw new InputError(`${path} is a symbolic link, which the state folder may not hold. Remove it.`);
    }
  }
  return path;
}

function* walk(root: string, folder: string, prefix: string): Generator<StoredEntry> {
  for (const name of unlessMissing(() => readdirSync(join(root, folder))) ?? []) {
    const key = folder + name;
    const stats = key.startsWith(prefix) && key !== SCRATCH ? statsOf(join(root, key)) : undefined;
    if (stats?.isDirectory()) yield* walk(root, `${key}/`, prefix);
    if (stats?.isFile()) yield { key, size: stats.size, modifiedAt: stats.mtime.toISOString() };
  }
}

function removeEmptyParents(root: string, file: string): void {
  for (let parent = dirname(file); parent !== root; parent = dirname(parent)) {
    unlessMissing(() => unlessRaced(() => rmdirSync(parent)));
  }
}

/** Each object is a plain file at its key. The folder is made by the first write. */
export function folderStore(folder: string): Store {
  const root = resolve(folder);
  let swept = false;

  function fileOf(key: string): string {
    if (key.split("/")[0] === SCRATCH) throw new InputError(`"${SCRATCH}" is reserved in the state folder.`);
    return pathInside(root, checkKey(key));
  }

  async function explained<T>(act: () => T | Promise<T>): Promise<T> {
    try {
      return await act();
    } catch (error) {
      if (!codeOf(error)) throw error;
      throw new PermanentError(
        `The state folder ${root} cannot be used (${messageOf(error)}). Put that right, or choose another with --state.`,
        { cause: error },
      );
    }
  }

  function swap(key: string, body: Uint8Array | string | null, allowed: (file: string) => boolean): Promise<boolean> {
    const file = fileOf(key);
    const scratch = pathInside(root, SCRATCH);
    if (!swept) sweepDrafts(scratch);
    swept = true;
    return swapFile({ scratch, key, file, body, allowed: () => allowed(file) });
  }

  return {
    get: (key) => explained(() => read(fileOf(key))),
    put: (key, body, condition) => explained(() => swap(key, body, (file) => holds(file, condition))),
    delete: (key, condition) =>
      explained(async () => {
        if (!statsOf(fileOf(key))) return true;
        const deleted = await swap(key, null, (file) => !statsOf(file) || holds(file, condition));
        if (deleted) removeEmptyParents(root, join(root, key));
        return deleted;
      }),
    list: (prefix) =>
      explained(() => {
        const start = checkPrefix(prefix).slice(0, prefix.lastIndexOf("/") + 1);
        pathInside(root, start.slice(0, -1) || SCRATCH);
        return [...walk(root, start, prefix)].sort((a, b) => (a.key < b.key ? -1 : 1));
      }),
    locate: (key) => join(root, key),
  };
}
