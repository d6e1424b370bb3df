import * as z from "zod";
import { MB } from "../../adapters/repo/limits.ts";
import { pathMatcher } from "../../adapters/repo/match.ts";
import type { Repo } from "../../adapters/repo/repo.ts";
import { isVendored } from "../../adapters/repo/unreadable.ts";
import type { PackageVersion } from "../../agent/research/osv.ts";
import { messageOf } from "../../base/errors.ts";
import { firstFault } from "../../base/schema.ts";
import { clip, oneLine, plural } from "../../base/text.ts";
import { readBunLock, readPackageLock, readPnpmLock, readYarnLock } from "./javascript.ts";
import type { Locked } from "./locked.ts";
import { readCargoLock, readComposerLock, readGemfileLock, readGoMod } from "./other-languages.ts";
import { pypiName, readPipfileLock, readPoetryLock, readRequirements, readUvLock } from "./python.ts";

interface Format {
  glob: string;
  ecosystem: string;
  /** Throws when the text is not of its format. */
  read(text: string, path: string): Iterable<Locked>;
}

const FORMATS: Format[] = [
  { glob: "{package-lock,npm-shrinkwrap}.json", ecosystem: "npm", read: readPackageLock },
  { glob: "yarn.lock", ecosystem: "npm", read: readYarnLock },
  { glob: "pnpm-lock.yaml", ecosystem: "npm", read: readPnpmLock },
  { glob: "bun.lock", ecosystem: "npm", read: readBunLock },
  { glob: "Cargo.lock", ecosystem: "crates.io", read: readCargoLock },
  { glob: "go.mod", ecosystem: "Go", read: readGoMod },
  { glob: "poetry.lock", ecosystem: "PyPI", read: readPoetryLock },
  { glob: "uv.lock", ecosystem: "PyPI", read: readUvLock },
  { glob: "Pipfile.lock", ecosystem: "PyPI", read: readPipfileLock },
  { glob: "{*requirements*,requirements/*}.txt", ecosystem: "PyPI", read: readRequirements },
  { glob: "{Gemfile.lock,gems.locked}", ecosystem: "RubyGems", read: readGemfileLock },
  { glob: "composer.lock", ecosystem: "Packagist", read: readComposerLock },
];

export const LOCK_FILE_NAMES = FORMATS.map(({ glob }) => glob).join(", ");

/** The names that package managers give their lock files, whether or not Goblin has a reader for them. */
const ANY_LOCK_FILE =
  /(?:[.-]lock\.(?:json|ya?ml|toml|hcl)|\.(?:lockb?|locked|lockfile|resolved|freeze)|(?:^|\/)(?:pylock\.(?:[^/.]+\.)?toml|Manifest\.toml|shrinkwrap\.yaml|packages\.config|cpanfile\.snapshot|maven_install\.json))$/;

// For one check, however many files they are spread over: together they bound its time and memory.
export const MAX_LOCK_FILES = 50;
const MAX_LOCK_LENGTH = 64 * MB;
const MAX_LOCK_VALUES = 1_500_000;
const MAX_LOCKED_PACKAGES = 200_000;
/** Longer than any registry allows a name to be. */
const MAX_PACKAGE_LENGTH = 300;

/** What begins a line or a value, in any of the formats. */
const VALUE_START = /[,[{]\n?|[-?] |\n/g;
const NARROWER = "ask again with `under`";

export interface Dependency extends Locked, PackageVersion {
  lockFile: string;
}

interface Inventory {
  lockFiles: string[];
  /** Each release once for each lock file that holds it. */
  dependencies: Dependency[];
  /** Sentences on what is missing from it. */
  gaps: string[];
  /** The files that were read, but that ask for some package with no exact version. */
  unpinned: string[];
}

/** The first paths, and a count of the rest. */
export function named(paths: readonly string[]): string {
  const more = paths.length > MAX_LOCK_FILES ? ` and ${paths.length - MAX_LOCK_FILES} more` : "";
  const shown = paths.slice(0, MAX_LOCK_FILES).map((path) => clip(path, MAX_PACKAGE_LENGTH));
  return shown.join(", ") + more;
}

export async function readInventory(repo: Pick<Repo, "paths" | "read">, under = ""): Promise<Inventory> {
  // A vendored package's own lock file locks nothing in this project.
  const paths = (await repo.paths()).filter(pathMatcher(under)).filter((path) => !isVendored(path));
  const found = FORMATS.flatMap((format) => {
    return paths.filter(pathMatcher(`**/${format.glob}`)).map((path) => ({ path, format }));
  }).sort((a, b) => a.path.split("/").length - b.path.split("/").length);

  const inventory: Inventory = { lockFiles: [], dependencies: [], gaps: [], unpinned: [] };
  const known = new Set(found.map(({ path }) => path));
  const unknown = paths.filter((path) => ANY_LOCK_FILE.test(path) && !known.has(path));
  if (unknown.length > 0)
    inventory.gaps.push(`Not read, being of a format that Goblin does not know: ${named(unknown)}.`);
  const room = { length: MAX_LOCK_LENGTH, values: MAX_LOCK_VALUES };
  for (const [index, { path, format }] of found.entries()) {
    if (inventory.lockFiles.length === MAX_LOCK_FILES || inventory.dependencies.length === MAX_LOCKED_PACKAGES) {
      const rest = found.slice(index).map((each) => each.path);
      inventory.gaps.push(`${plural(rest.length, "more lock file")} not read (${named(rest)}): ${NARROWER}.`);
      break;
    }
    const file = await repo.read(path);
    if (file.status !== "text") {
      if (file.status === "withheld") inventory.gaps.push(`${path} was not read: ${file.reason}.`);
      continue;
    }
    const values = valuesIn(file.text);
    if (values > MAX_LOCK_VALUES) {
      inventory.gaps.push(`${path} was not read: it has more than ${plural(MAX_LOCK_VALUES, "value")}.`);
    } else if (values > room.values || file.text.length > room.length) {
      inventory.gaps.push(`${path} was not read, being too large to check with the others: ${NARROWER}.`);
    } else {
      room.values -= values;
      room.length -= file.text.length;
      addFile(inventory, { path, format, text: file.text });
    }
  }
  return inventory;
}

/** Counts no further than just past the limit. */
function valuesIn(text: string): number {
  const start = new RegExp(VALUE_START);
  let count = 0;
  while (count <= MAX_LOCK_VALUES && start.test(text)) count++;
  return count;
}

function addFile(inventory: Inventory, { path, format, text }: { path: string; format: Format; text: string }): void {
  const { ecosystem, read } = format;
  const byRelease = new Map<string, Dependency>();
  let overlong = 0;
  let isUnpinned = false;
  try {
    for (const { name: written, version, dev, anchor } of read(text, path)) {
      isUnpinned ||= version === "";
      if (version === "") continue;
      if (written.length + version.length > MAX_PACKAGE_LENGTH) {
        overlong++;
        continue;
      }
      const name = ecosystem === "PyPI" ? pypiName(written) : written;
      const known = byRelease.get(`${name} ${version}`);
      if (!known && inventory.dependencies.length + byRelease.size === MAX_LOCKED_PACKAGES) {
        inventory.gaps.push(`${path} was read in part: one check takes ${plural(MAX_LOCKED_PACKAGES, "package")}.`);
        break;
      }
      // A release that production needs anywhere is not a development dependency.
      if (known && (!known.dev || dev)) continue;
      const locked = { name, version, dev, anchor: anchor.slice(0, MAX_PACKAGE_LENGTH) };
      byRelease.set(`${name} ${version}`, { ...locked, ecosystem, lockFile: path });
    }
  } catch (error) {
    const fault = error instanceof z.ZodError ? firstFault(error) : messageOf(error);
    inventory.gaps.push(`${path} could not be parsed: ${clip(oneLine(fault.slice(0, 1000)), 120)}`);
    return;
  }
  if (overlong > 0) inventory.gaps.push(`${path} has ${plural(overlong, "package")} too long in name to check.`);
  if (isUnpinned) inventory.unpinned.push(path);
  for (const dependency of byRelease.values()) inventory.dependencies.push(dependency);
  inventory.lockFiles.push(path);
}
