import { spawnSync } from "node:child_process";
import { existsSync, lstatSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import { SECOND } from "../base/clock.ts";
import { decodeText } from "../base/text.ts";

// Whether a file is the user's own, or came with a clone or an archive. In doubt, it came with them.

/** An editor writes a file and then renames it. */
const SAVING_MS = 5 * SECOND;

const OTHER_VERSION_CONTROL = [".hg", ".jj", ".sl", ".svn"];

function nearest(folder: string, names: readonly string[]): string | undefined {
  if (names.some((name) => existsSync(join(folder, name)))) return folder;
  return folder === dirname(folder) ? undefined : nearest(dirname(folder), names);
}

/** Left to itself, git would take a committed folder that looks like a repository for one, and obey its settings. */
export function checkoutAround(folder: string): string | undefined {
  return nearest(folder, [".git"]);
}

/** For plumbing commands, while the configuration loads. Undefined when git fails or is not installed. */
export function askGit(root: string, args: readonly string[]): string | undefined {
  const options = [`--git-dir=${join(root, ".git")}`, `--work-tree=${root}`, "-c", "core.fsmonitor=false"];
  const { status, stdout } = spawnSync("git", [...options, ...args], {
    cwd: root,
    env: { PATH: process.env.PATH, GIT_ALLOW_PROTOCOL: "none", GIT_NO_LAZY_FETCH: "1" },
    stdio: ["ignore", "pipe", "ignore"],
    maxBuffer: 2 ** 28,
    windowsHide: true,
  });
  return status === 0 ? decodeText(stdout) : undefined;
}

const pathIn = (root: string, path: string): string => relative(root, path).replaceAll(sep, "/");

/** tar and unzip give a file the date that it had elsewhere. Nothing but the system sets the date of its last change. */
export function wasUnpacked(path: string): boolean {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  return stats !== undefined && Math.abs(stats.ctimeMs - stats.mtimeMs) > SAVING_MS;
}

function isUntracked(path: string): boolean {
  const root = checkoutAround(dirname(path));
  if (root === undefined) return nearest(dirname(path), OTHER_VERSION_CONTROL) === undefined;
  const name = pathIn(root, path);
  // Git has to name the file, as it does not when the index has it in another letter case, or behind a link.
  return askGit(root, ["ls-files", "-z", "--others", "--", `:(literal)${name}`]) === `${name}\0`;
}

/** Whether the file was written on this machine, and no version control has it. For a link, that goes for both ends. */
export function isOwnFile(path: string): boolean {
  return [...new Set([path, realpathSync(path)])].every((end) => !wasUnpacked(end) && isUntracked(end));
}

/** What git last put in the file, or was given of it. Whatever differs from that was written here. */
export function stagedText(path: string): string | undefined {
  const root = checkoutAround(dirname(path));
  if (root === undefined || realpathSync(path) !== path || wasUnpacked(path)) return undefined;
  return askGit(root, ["cat-file", "blob", `:0:${pathIn(root, path)}`]);
}

/** Whether git has the folder, or any file in it, or it is a link from an archive. CI jobs unpack folders of their own. */
export function isForeignFolder(path: string): boolean {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats) return false;
  if (stats.isSymbolicLink() && wasUnpacked(path)) return true;
  const parent = realpathSync(dirname(path));
  const root = checkoutAround(parent);
  if (root === undefined) return false;
  const name = pathIn(root, join(parent, basename(path)));
  return Boolean(askGit(root, ["ls-files", "--", `:(icase,literal)${name}`]));
}
