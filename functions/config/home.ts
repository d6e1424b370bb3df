import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { lstat, mkdir, readdir, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { updateJson } from "../adapters/store/json.ts";
import type { Store } from "../adapters/store/store.ts";
import { InputError, messageOf } from "../base/errors.ts";
import { isCommitId, shortHash } from "../base/hash.ts";
import { tryParseJson } from "../base/schema.ts";
import { askGit, checkoutAround, isForeignFolder } from "./provenance.ts";
import { parseRemote } from "./remote.ts";
import { nameOfRepo, projectNameFrom } from "./values.ts";

// A project that nobody has named is called after its folder or repository, and two of those can have one name. So the
// state folder keeps, for each such project, where its code is: its "home".

export const DEFAULT_STATE_FOLDER = ".goblin";

/** The state holds actions, runs to resume and what Goblin believes, so a clone's is used only when it is named. */
export function stateFolderOf(state: string | undefined, cwd: string): string {
  const folder = resolve(cwd, state ?? DEFAULT_STATE_FOLDER);
  if (state !== undefined || !isForeignFolder(folder)) return folder;
  throw new InputError(
    `${folder} came with this repository, so its actions and runs may be a stranger's. ` +
      `Choose another folder with --state, or pass --state ${DEFAULT_STATE_FOLDER} if you trust this one.`,
  );
}

/** Makes the folder, which ignores itself in git. One that holds other things already is not ours to hide. */
export async function prepareStateFolder(state: string | undefined, cwd: string): Promise<string> {
  const folder = stateFolderOf(state, cwd);
  try {
    await mkdir(folder, { recursive: true });
    const [names, ignore] = [await readdir(folder), join(folder, ".gitignore")];
    // A full disk lets a file be made, and leaves it empty.
    const isCutShort = names.includes(".gitignore") && (await lstat(ignore)).size === 0;
    const isOurs = names.length === 1 || basename(folder) === DEFAULT_STATE_FOLDER;
    if (names.length === 0 || (isCutShort && isOurs)) await writeFile(ignore, "*\n");
  } catch (error) {
    throw new InputError(
      `The state folder ${folder} cannot be used (${messageOf(error)}). Put that right, or choose another with --state.`,
    );
  }
  return folder;
}

const folderSchema = z.object({
  /** With no link in it. */
  path: z.string(),
  /** For a state folder that travels with it. */
  fromState: z.string(),
  /** The same after a move within one disk. */
  inode: z.string(),
  /** A hash of its remote's address, and of its place in the checkout. */
  remote: z.string().optional(),
  /** A hash of its first commits or, with no git, of its name and the names in it. */
  contents: z.string(),
});
type Folder = z.infer<typeof folderSchema>;

export const homeSchema = z.object({
  schemaVersion: z.literal(1),
  folder: folderSchema.optional(),
  /** On a forge, in lower case. */
  repo: z.string().optional(),
});
type Home = z.infer<typeof homeSchema>;

export interface ProjectHome {
  name: string;
  /** Undefined for a folder that cannot be read. It may walk the whole history, so it is called only when needed. */
  home?: () => Home | undefined;
}

/** A project that an earlier Goblin ran has no home. The commits of this many of its latest runs tell its checkout. */
const RUNS_ASKED = 20;

const homeKey = (project: string): string => `${project}/home.json`;

/** Faults are left for the code that reads the repository or the store, which reports them better. */
function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function readStored<T>(path: string, schema: z.ZodType<T>): T | undefined {
  return orNothing(() => tryParseJson(readFileSync(path, "utf8"), schema));
}

/** Every project of the state folder, by its name in lower case, as some systems would have it. */
function readHomes(state: string): Map<string, { name: string; home: Home | undefined }> {
  const names = orNothing(() => readdirSync(state)) ?? [];
  return new Map(
    names.map((name) => [name.toLowerCase(), { name, home: readStored(join(state, homeKey(name)), homeSchema) }]),
  );
}

function describeFolder(given: string, state: string): Folder {
  const path = realpathSync(given);
  const { dev, ino, birthtimeMs } = statSync(path);
  const root = checkoutAround(path);
  const within = root && relative(root, path);
  const remote = root && parseRemote(askGit(root, ["config", "--get", "remote.origin.url"]) ?? "");
  const firsts = root && askGit(root, ["rev-list", "--max-parents=0", "HEAD"]);
  const names = (): string[] => [basename(path), ...readdirSync(path).filter((name) => !name.startsWith("."))];
  return {
    path,
    fromState: relative(state, given),
    inode: `${dev}:${ino}:${birthtimeMs}`,
    ...(remote && { remote: shortHash([remote.origin, ...remote.path, within].join("/").toLowerCase()) }),
    contents: shortHash(firsts ? `${firsts}${within}` : names().join("/")),
  };
}

/** The signs that a folder is one that was seen before, surest first. */
const SIGNS: readonly ((was: Folder, now: Folder) => boolean)[] = [
  (was, now) => was.path === now.path,
  (was, now) => was.inode === now.inode,
  (was, now) => was.fromState === now.fromState,
  // Another clone. One with another name may be for another branch.
  (was, now) => now.remote !== undefined && was.remote === now.remote && basename(was.path) === basename(now.path),
  // A move to another disk. While both are there, they may be two projects that began from one template.
  (was, now) => was.contents === now.contents && was.remote === now.remote && !existsSync(was.path),
];

/** Whether the runs of a project with no home were on commits, of which this whole history has none. */
function ranElsewhere(runs: string, folder: string): boolean {
  const commits = (orNothing(() => readdirSync(runs)) ?? [])
    .sort()
    .slice(-RUNS_ASKED)
    .flatMap((file) => readStored(join(runs, file), z.object({ commit: z.string().refine(isCommitId) }))?.commit ?? []);
  const root = checkoutAround(folder);
  if (commits.length === 0 || !root || askGit(root, ["rev-parse", "--is-shallow-repository"]) !== "false\n")
    return false;
  return commits.every((commit) => askGit(root, ["cat-file", "-e", commit]) === undefined);
}

/** `name`, then `parent-name`, and then one that a hash of the place keeps apart. */
function freeName(plain: string, place: string, isFree: (name: string) => boolean): string {
  const longer = projectNameFrom(`${basename(dirname(place))}-${plain}`);
  return [plain, longer].find(isFree) ?? projectNameFrom(`${plain}-${shortHash(place, 6)}`);
}

/** The project that this folder is, in this state folder. Writes nothing. */
export function projectOfFolder(given: string, state: string): ProjectHome {
  const plain = projectNameFrom(basename(given));
  const home = (): Home | undefined => orNothing(() => ({ schemaVersion: 1, folder: describeFolder(given, state) }));
  const homes = readHomes(state);
  if (homes.size === 0) return { name: plain, home };
  const path = orNothing(() => realpathSync(given));
  const here = [...homes.values()].find((it) => path !== undefined && it.home?.folder?.path === path);
  if (here) return { name: here.name, home };
  const folder = home()?.folder;
  if (!folder) return { name: plain };
  for (const isSame of SIGNS) {
    const known = [...homes.values()].find((it) => it.home?.folder && isSame(it.home.folder, folder));
    if (known) return { name: known.name, home };
  }
  const isFree = (name: string): boolean => {
    const known = homes.get(name.toLowerCase());
    return !known || (!known.home?.folder && !ranElsewhere(resolve(state, known.name, "runs"), folder.path));
  };
  return { name: freeName(plain, folder.path, isFree), home };
}

/** The project that this repository of a forge is. It takes over that of a folder of its name. */
export function projectOfRepo(given: string, state: string): ProjectHome {
  const repo = given.toLowerCase();
  const homes = readHomes(state);
  const known = [...homes.values()].find(({ home }) => home?.repo === repo);
  const isFree = (name: string): boolean => homes.get(name.toLowerCase())?.home?.repo === undefined;
  return { name: known?.name ?? freeName(nameOfRepo(given), given, isFree), home: () => ({ schemaVersion: 1, repo }) };
}

/** Before a run. Two first runs at once may have chosen one name, and the second is stopped here. */
export async function keepHome(store: Store, { name, home: describe }: ProjectHome): Promise<void> {
  const home = describe?.();
  if (!home) return;
  await updateJson(store, homeKey(name), homeSchema, (kept) => {
    const [was, now] = [kept?.folder, home.folder];
    const isOtherRepo = kept?.repo !== undefined && home.repo !== undefined && kept.repo !== home.repo;
    if (isOtherRepo || (was && now && !SIGNS.some((isSame) => isSame(was, now)))) {
      throw new InputError(`Another project has just taken the name ${name} in this state folder. Run this again.`);
    }
    const next = { ...kept, ...home };
    return isDeepStrictEqual(next, kept) ? kept : next;
  });
}
