import { execFile } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { lock } from "proper-lockfile";
import { shortHash } from "../../functions/base/hash.ts";
import { rigCache } from "./conda.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));

/** A user's project, outside the checkout, that depends on Goblin. Each checkout has its own. */
export const PROJECT = join(realpathSync(rigCache()), `installed-${shortHash(ROOT, 8)}`);
export const PACKAGE = join(PROJECT, "node_modules", manifest.name);
export const BIN = join(PROJECT, "node_modules/.bin/goblin");

/** Changes with every file that a test may run from the package. The manual's pages are only read. */
function stampOfBuild() {
  const files = ["dist", "formulas", "docs/examples"]
    .filter((folder) => existsSync(join(ROOT, folder)))
    .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .map((path) => `${path} ${statSync(path, { throwIfNoEntry: false })?.mtimeMs}`);
  return shortHash(JSON.stringify([manifest, files.sort()]), 32);
}

function link(target: string, path: string) {
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, path);
}

async function packInto(project: string) {
  const run = promisify(execFile);
  const modules = join(project, "node_modules");
  const unpacked = join(modules, manifest.name);
  mkdirSync(unpacked, { recursive: true });
  await run("npm", ["pack", "--ignore-scripts", "--loglevel=error", "--pack-destination", project], { cwd: ROOT });
  const tarball = join(project, `${manifest.name}-${manifest.version}.tgz`);
  await run("tar", ["-xzf", tarball, "--strip-components=1", "-C", unpacked]);
  rmSync(tarball);
  link(join("..", manifest.name, manifest.bin.goblin), join(modules, ".bin/goblin"));
  // Links stand in for downloads. Node follows one before it looks further, so each package finds its own
  // dependencies in the checkout, and Goblin finds only those that it declares.
  for (const name of Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies })) {
    link(join(ROOT, "node_modules", name), join(modules, name));
  }
}

/** Packs what is built and installs it in PROJECT, unless that very build is there already. */
export async function install() {
  const stamp = stampOfBuild();
  const isCurrent = () => existsSync(join(PROJECT, `build-${stamp}`));
  if (isCurrent()) return;
  const retries = { retries: 1200, factor: 1, minTimeout: 250 };
  const release = await lock(PROJECT, { realpath: false, stale: 60_000, retries });
  try {
    if (isCurrent()) return;
    const draft = `${PROJECT}.draft`;
    rmSync(draft, { recursive: true, force: true });
    await packInto(draft);
    writeFileSync(join(draft, `build-${stamp}`), "");
    rmSync(PROJECT, { recursive: true, force: true });
    renameSync(draft, PROJECT);
  } finally {
    await release();
  }
}
