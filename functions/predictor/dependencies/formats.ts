import { readBunLock, readPackageLock, readYarnLock } from "./javascript.ts";
import type { LockReader } from "./locked.ts";
import { readCargoLock, readComposerLock, readGemfileLock, readGoMod } from "./other-languages.ts";
import { readPnpmLock } from "./pnpm.ts";
import { readPipfileLock, readPoetryLock, readRequirements, readUvLock } from "./python.ts";

export interface Format {
  glob: string;
  ecosystem: string;
  read: LockReader;
}

export const FORMATS: Format[] = [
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
export const ANY_LOCK_FILE =
  /(?:[.-]lock\.(?:json|ya?ml|toml|hcl)|\.(?:lockb?|locked|lockfile|resolved|freeze)|(?:^|\/)(?:pylock\.(?:[^/.]+\.)?toml|Manifest\.toml|shrinkwrap\.yaml|packages\.config|cpanfile\.snapshot|maven_install\.json))$/;
