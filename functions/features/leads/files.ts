import type { Repo } from "../../adapters/repo/repo.ts";
import { unreadableByName } from "../../adapters/repo/unreadable.ts";
import { groupBy } from "../../base/lists.ts";

const MAX_PATH_LENGTH = 500;
const MAX_PATH_DEPTH = 20;

const SAMPLE_FOLDER =
  /(^|\/)([^/]*[-_.])?(examples?|samples?|demos?|fixtures?|templates?|test[-_]?data|snapshots?|mocks?|skeletons?|scaffolds?|boilerplates?|starters?|playgrounds?|vendor|vendored|third[-_]?party|node_modules|bower_components|site-packages)_*\//i;

/** Inside examples, fixtures, templates or vendored code: such a file describes some other project. */
export function isSample(path: string): boolean {
  return SAMPLE_FOLDER.test(path);
}

/** Very long or deep paths are passed over, since work on a path is repeated for each folder above it. */
export function isExamined(path: string): boolean {
  return path.length <= MAX_PATH_LENGTH && depthOf(path) <= MAX_PATH_DEPTH;
}

export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** Empty for a file at the root. */
export function folderOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf("/")));
}

export function depthOf(path: string): number {
  return path.split("/").length - 1;
}

/** The folders that hold `path`, innermost first, ending with the root (empty). */
export function foldersAbove(path: string): string[] {
  const folders = [folderOf(path)];
  for (let folder = folders[0]; folder; folders.push(folder)) folder = folderOf(folder);
  return folders;
}

export function isUnderTests(path: string): boolean {
  return /(^|\/)([^/]*[-_.])?(tests?|specs?|e2e|testing|bench(marks?)?)_*\//i.test(path);
}

/** Kept for the record: it describes the past, or is no longer built. */
export function isRetired(path: string): boolean {
  return /(^|[/_.-])(archived?s?|attic|deprecated|removal|removed|legacy|obsolete|old|disabled|backup|bak)([/_.-]|$)/i.test(
    path,
  );
}

/** Each file left out of the archive takes a request to read, from an allowance that the model and the check share. */
const MAX_LEFT_OUT = 30;

/** Empty for a file that is missing. Undefined for one that was not read, which may say anything. */
export async function textOf(repo: Repo, path: string): Promise<string | undefined> {
  const file = await repo.read(path);
  if (file.status === "withheld") return undefined;
  return file.status === "text" ? file.text : "";
}

export function pathsWhere(repo: Repo, wanted: (path: string) => boolean): string[] {
  return repo.files.filter((file) => wanted(file.path)).map((file) => file.path);
}

/** The files that `pathsWhere` cannot list and that may be readable, as those marked `export-ignore` are. */
export async function leftOutWhere(repo: Repo, wanted: (path: string) => boolean): Promise<string[]> {
  const listed = new Set(pathsWhere(repo, wanted));
  return (await repo.paths()).filter((path) => wanted(path) && !listed.has(path) && !unreadableByName(path));
}

/** The listed files and the left-out ones. Undefined when too many are left out to read them all. */
export async function allPathsWhere(repo: Repo, wanted: (path: string) => boolean): Promise<string[] | undefined> {
  const leftOut = await leftOutWhere(repo, wanted);
  return leftOut.length > MAX_LEFT_OUT ? undefined : [...pathsWhere(repo, wanted), ...leftOut].sort();
}

/** The paths that end in the same parts. */
interface Branch {
  paths: readonly string[];
  /** The path that has no other part. */
  whole?: string | undefined;
  /** By the part before those, once it has been asked for. */
  before?: Map<string, Branch>;
}

interface Endings {
  /** The paths whose last parts are the ending. */
  longer: readonly string[];
  /** The paths that are themselves its last parts. */
  shorter: string[];
}

/** Looks paths up from their ends, without comparing each ending with every file of its name. */
export function byEnding(paths: readonly string[]): (ending: string) => Endings {
  const root: Branch = { paths };
  return (ending) => {
    const shorter: string[] = [];
    let [branch, matched] = [root, 0];
    for (const part of ending.split("/").reverse()) {
      if (branch.whole !== undefined) shorter.push(branch.whole);
      branch.before ??= branchesOf(branch.paths, matched);
      const next = branch.before.get(part);
      if (!next) return { longer: [], shorter };
      [branch, matched] = [next, matched + part.length + 1];
    }
    return { longer: branch.paths, shorter };
  };
}

function branchesOf(paths: readonly string[], matched: number): Map<string, Branch> {
  const groups = groupBy(
    paths.filter((path) => path.length > matched),
    (path) => nameOf(path.slice(0, path.length - matched)),
  );
  const branches = new Map<string, Branch>();
  for (const [part, same] of groups) {
    branches.set(part, { paths: same, whole: same.find((path) => path.length === matched + part.length) });
  }
  return branches;
}
