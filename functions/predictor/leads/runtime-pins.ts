import { posix } from "node:path";
import type { Repo } from "../../repo/repo.ts";
import type { Runtime } from "./end-of-life-dates.ts";
import { depthOf, folderOf, isRetired, isSample, isUnderTests, nameOf } from "./paths.ts";
import { allPathsWhere, textOf } from "./read.ts";

const MAX_FILES = 300;
const MAX_PIN_FILE_LENGTH = 300_000;
const MAX_PINS_A_FILE = 100;
const NAME = "(?<name>nodejs|node|python|ruby|php|golang|go)";
/** Gives no digit back to what follows it, which would take cubic time. */
const VERSION = "v?(?<version>\\d+(?!\\d)(?:\\.\\d+(?!\\d))?)";
const RUNTIMES: Readonly<Record<string, Runtime>> = {
  node: "Node.js",
  nodejs: "Node.js",
  nvmrc: "Node.js",
  python: "Python",
  ruby: "Ruby",
  php: "PHP",
  go: "Go",
  golang: "Go",
  dotnet: ".NET",
};

export interface Pin {
  runtime: Runtime;
  /** The release line: `18`, `3.9`. */
  release: string;
  path: string;
  line: string;
  /** What runs on it: the product, contributors' machines, or a CI job. */
  use: "deployed" | "development" | "ci";
}

const WORKFLOW = /^\.(github|gitea|forgejo)\/workflows\/[^/]+\.ya?ml$/;
const PLACES: readonly { file: RegExp; line: string; use: Pin["use"] }[] = [
  {
    file: /(^|\/)((docker|container)file([.-][\w-]+)?|[\w.-]+\.dockerfile)$/i,
    line: `^FROM\\s+(?:--\\S+\\s+)?(?:docker\\.io/|public\\.ecr\\.aws/docker/)?(?:library/)?${NAME}:${VERSION}`,
    use: "deployed",
  },
  {
    file: /(^|\/)dockerfile$/i,
    line: `^FROM\\s+mcr\\.microsoft\\.com/(?<name>dotnet)/\\S+:${VERSION}`,
    use: "deployed",
  },
  { file: /(^|\/)runtime\.txt$/, line: `^${NAME}-${VERSION}`, use: "deployed" },
  { file: /(^|\/)(serverless|template|app)\.ya?ml$/, line: `^runtime:\\s*["']?${NAME}${VERSION}`, use: "deployed" },
  { file: /(^|\/)Gemfile$/, line: `^${NAME}\\s+["']${VERSION}`, use: "deployed" },
  { file: /(^|\/)\.(nvmrc|(node|python|ruby|php|go)-version)$/, line: `^(?:ruby-)?${VERSION}`, use: "development" },
  { file: /(^|\/)\.tool-versions$/, line: `^${NAME}\\s+${VERSION}[\\w.-]*\\s*(#.*)?$`, use: "development" },
  { file: /(^|\/)\.?mise\.toml$/, line: `^${NAME}\\s*=\\s*["']${VERSION}`, use: "development" },
  { file: WORKFLOW, line: `^${NAME}-version:\\s*["']?${VERSION}[\\d.x]*["']?\\s*(#.*)?$`, use: "ci" },
];

/** Exact choices of a runtime. A lower bound (`engines`, `requires-python`, go.mod) or a test matrix is not one. */
export async function findPins(repo: Repo): Promise<Pin[]> {
  const paths = ((await allPathsWhere(repo, (path) => PLACES.some(({ file }) => file.test(path)))) ?? [])
    .filter((path) => !isSample(path) && !isUnderTests(path) && !isRetired(path))
    .sort((a, b) => depthOf(a) - depthOf(b))
    .slice(0, MAX_FILES);
  const pins: Pin[] = [];
  const matrices = new Set<Runtime | undefined>();
  for (const path of paths) {
    const text = await textOf(repo, path);
    if (text === undefined) {
      // It may test a matrix of any of them.
      if (WORKFLOW.test(path)) for (const runtime of Object.values(RUNTIMES)) matrices.add(runtime);
      continue;
    }
    const found = text.length > MAX_PIN_FILE_LENGTH ? [] : pinsIn(path, text).slice(0, MAX_PINS_A_FILE);
    // pyenv lists several versions for a test run over all of them; `Dockerfile.py38` is one of a set.
    const oneOfMany = (nameOf(path) === ".python-version" && found.length > 1) || /\d/.test(nameOf(path));
    if (!oneOfMany && !(await isLowerBound(repo, found[0]))) pins.push(...found);
    if (WORKFLOW.test(path)) {
      for (const [, name = ""] of text.matchAll(/\b(node|python|ruby|php|go)-version: *["']?\$\{\{[^}$]*matrix\./g)) {
        matrices.add(RUNTIMES[name]);
      }
    }
  }

  // A project that tests several versions supports old ones on purpose, and often develops on the oldest.
  const own = pins.filter(
    ({ use, runtime }) => use === "deployed" || (use === "development" && !matrices.has(runtime)),
  );
  // On its own, a CI job's version is a side job's or the oldest supported one. It counts only as a copy of a real pin.
  const releases = new Set(own.map(({ runtime, release }) => `${runtime} ${release}`));
  const copies = pins.filter(({ use, runtime, release }) => use === "ci" && releases.has(`${runtime} ${release}`));
  return [...own, ...copies];
}

/** A Python package is developed on the oldest version it supports, so that newer syntax cannot slip in. */
async function isLowerBound(repo: Repo, pin: Pin | undefined): Promise<boolean> {
  if (pin?.runtime !== "Python" || pin.use !== "development") return false;
  const manifest = await textOf(repo, posix.join(folderOf(pin.path), "pyproject.toml"));
  return manifest === undefined || /^requires-python\s*=\s*["']>=\s*(\d+\.\d+)/m.exec(manifest)?.[1] === pin.release;
}

function pinsIn(path: string, text: string): Pin[] {
  const lines = text.split("\n").map((line) => line.trim());
  return PLACES.filter(({ file }) => file.test(path)).flatMap((place) => {
    const pattern = new RegExp(place.line, "i");
    return lines.flatMap((line) => {
      const { name = /\w+/.exec(nameOf(path))?.[0] ?? "", version } = pattern.exec(line)?.groups ?? {};
      const runtime = RUNTIMES[name.toLowerCase()];
      if (!runtime || !version) return [];
      const release = runtime === "Node.js" ? version.replace(/\..*/, "") : version;
      return [{ runtime, release, path, line, use: place.use }];
    });
  });
}
