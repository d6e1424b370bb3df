import * as z from "zod";
import { MB } from "../../adapters/repo/limits.ts";
import type { Repo } from "../../adapters/repo/repo.ts";
import { unique } from "../../base/lists.ts";
import { tryParseJson } from "../../base/schema.ts";
import {
  allPathsWhere,
  byEnding,
  foldersAbove,
  isExamined,
  leftOutWhere,
  nameOf,
  pathsWhere,
  textOf,
} from "./files.ts";

// Works out which commands a project's CI runs, by following its jobs into package scripts, task files and scripts.

const MAX_FILES = 300;
const MAX_COMMANDS = 20_000;
/** Of all the files that are read, together. */
const MAX_CI_FILES_LENGTH = 8 * MB;
/** Several expressions take time with the square of a line's length, so that and the total are both bounded. */
const MAX_COMMAND_LENGTH = 10_000;
const MAX_COMMANDS_LENGTH = 2 * MB;
const CI_FILE =
  /^(\.(github|gitea|forgejo)\/(workflows\/[^/]+|actions\/.+)|\.woodpecker(\/.+)?|\.gitlab-ci|\.drone|\.circleci\/config|bitbucket-pipelines)\.ya?ml$/;
/** Services with default steps, or with a language of their own. */
const OTHER_CI =
  /(^|\/)(Jenkinsfile|\.travis\.yml|\.?appveyor\.yml|\.cirrus\.yml|\.?azure-pipelines|\.buildkite\/|\.teamcity\/|\.semaphore\/|\.tekton\/|\.kokoro\/|\.?zuul|\.builds\/|cloudbuild|buildspec|\.taskcluster|OWNERS$)/;
/** Steps that are defined in another repository, or chosen while the job runs. */
const UNSEEN =
  /uses: *["']?[\w-]+\/\S+\.ya?ml@|uses: *["']?[\w-]+\/\S*(test|cypress)|^(orbs|extends):|^(- )?(template|remote|component|project):|\b(npm|pnpm|yarn|bun)( run)? +["']?\$|\b(bazel\w*|nix|dagger|earthly|pants|buck2?|ctest|meson|mage|moon|rush)\s/;
const SCRIPT_RUNNER = /\b(npm|pnpm|yarn|bun|turbo|nx|lerna|run-[sp]|npm-run-all|concurrently|node --run)\b/;
const TASK_FILES: readonly [RegExp, RegExp][] = [
  [/\bmake\b/, /^(GNU)?makefile$|\.mk$/i],
  [/\bjust\b/, /^\.?justfile$/i],
  [/\btask\b/, /^taskfile\.|^pyproject\.toml$|^deno\.jsonc?$/i],
  [/\bmise\b/, /mise\.toml$/],
  [/\b(grunt|gulp)\b/, /^(grunt|gulp)file\./i],
  [/\bpre-commit\b/, /^\.pre-commit-config\.yaml$/],
  [/\bdocker[ /-](compose|build|bake|run)/, /dockerfile|compose.*\.ya?ml$/i],
  [/\bgoreleaser\b/, /^\.goreleaser\./],
  [/\bcibuildwheel\b/, /^pyproject\.toml$/],
];
const SCRIPT_FILE = /^[\w-]+$|\.(sh|bash|ps1|bat|cmd|py|rb|[cm]?[jt]s|ya?ml)$/;

export interface CiCommand {
  text: string;
  path: string;
  /** The first line of it, as written. */
  line: string;
}

export interface Ci {
  /** Every line that CI may run, with the scripts it calls. Erring towards too many keeps findings true. */
  commands: CiCommand[];
  /** The files that define jobs for a push or a pull request. */
  onChange: string[];
  /** Names of the package scripts that are called. */
  scripts: Set<string>;
}

/** Each wildcard, such as `test:*`, is compared with every script. */
const MAX_WILDCARDS = 300;
/** A longer line is a whole manifest, and no passage to cite. */
const MAX_MANIFEST_LINE_LENGTH = 10_000;
// Not a record of strings, for which zod would keep a fault for each wrong value.
const manifestSchema = z.object({ scripts: z.custom<object>((value) => typeof value === "object" && value !== null) });

/** The scripts of a project's manifests that nothing has called yet. */
class UncalledScripts {
  readonly #byName = new Map<string, { place: number; commands: CiCommand[] }>();
  readonly #wildcards = new Set<string>();
  #count = 0;

  /** How many were added, called or not. */
  get count(): number {
    return this.#count;
  }

  add(path: string, json: string): void {
    const lines = new Map<string, string>();
    for (const line of json.split("\n").reverse()) {
      if (line.length > MAX_MANIFEST_LINE_LENGTH) continue;
      for (const quoted of line.match(/"(?:[^"\\]|\\.)*"?/g) ?? []) lines.set(quoted, line);
    }
    for (const [name, text] of Object.entries(tryParseJson(json, manifestSchema)?.scripts ?? {})) {
      if (typeof text !== "string") continue;
      const script = this.#byName.get(name) ?? { place: this.#count, commands: [] };
      script.commands.push({ text, path, line: lines.get(JSON.stringify(text)) ?? "" });
      this.#byName.set(name, script);
      this.#count++;
    }
  }

  /** Removes the scripts that a command's words call, and gives them as they were written. Undefined past the limit. */
  take(words: readonly string[]): { name: string; commands: CiCommand[] }[] | undefined {
    const names = unique(words.flatMap((word) => this.#namesFor(word)));
    if (this.#wildcards.size > MAX_WILDCARDS) return undefined;
    const called = names.flatMap((name) => {
      const script = this.#byName.get(name);
      this.#byName.delete(name);
      return script ? [{ name, ...script }] : [];
    });
    return called.sort((a, b) => a.place - b.place);
  }

  #namesFor(word: string): string[] {
    const name = word.replace(/^(npm|pnpm|yarn):/, "").replace(/^(t|it|cit)$/, "test");
    if (!name.includes("*")) return [name, `pre${name}`, `post${name}`, `pre${name}Only`];
    const start = name.slice(0, name.indexOf("*"));
    if (!/^\w/.test(start) || this.#wildcards.has(start) || this.#wildcards.add(start).size > MAX_WILDCARDS) return [];
    return [...this.#byName.keys()].filter((script) => script.startsWith(start));
  }
}

/** Undefined when the project has no CI, or when some of what it runs cannot be seen from here. */
export async function readCi(repo: Repo, isTest: (path: string) => boolean): Promise<Ci | undefined> {
  const paths = await repo.paths();
  const ciFiles = paths.filter((path) => CI_FILE.test(path));
  if (ciFiles.length === 0 || paths.some((path) => OTHER_CI.test(path))) return undefined;
  const manifests = await allPathsWhere(repo, (path) => nameOf(path) === "package.json");
  if (!manifests || !(await allPathsWhere(repo, (path) => CI_FILE.test(path))) || manifests.length > MAX_FILES)
    return undefined;

  let room = MAX_CI_FILES_LENGTH;
  const uncalled = new UncalledScripts();
  for (const path of manifests) {
    const json = await textOf(repo, path);
    if (json === undefined) return undefined;
    room -= json.length;
    if (room < 0 || uncalled.count > MAX_COMMANDS) return undefined;
    uncalled.add(path, json);
  }
  const everyFile = [...pathsWhere(repo, () => true), ...(await leftOutWhere(repo, () => true))];
  const scriptFiles = byEnding(everyFile.filter((path) => SCRIPT_FILE.test(nameOf(path)) && !isTest(path)));
  const isUnread = unreadIn(paths, new Set(everyFile));
  const ci: Ci = { commands: [], onChange: [], scripts: new Set() };
  const seen = new Set<string>();
  let isIncomplete = uncalled.count > MAX_COMMANDS;
  const follow = async (files: readonly string[]): Promise<void> => {
    for (const path of files) {
      if (isIncomplete) return;
      if (seen.has(path)) continue;
      const file = await repo.read(path);
      room -= file.status === "text" ? file.text.length : Number.POSITIVE_INFINITY;
      if (file.status === "text" && room >= 0) ci.commands.push(...commandsIn(path, file.text));
      isIncomplete = room < 0 || seen.add(path).size > MAX_FILES || ci.commands.length > MAX_COMMANDS;
    }
  };
  await follow(ciFiles);
  for (const path of ciFiles) {
    const text = isIncomplete ? "" : await textOf(repo, path);
    if (!text) return undefined;
    if (runsOnChange(path, text)) ci.onChange.push(path);
  }

  let taskFiles = TASK_FILES;
  let length = 0;
  // The list grows as it is read.
  for (const { text, path } of ci.commands) {
    length += text.length;
    if (isIncomplete || text.length > MAX_COMMAND_LENGTH || length > MAX_COMMANDS_LENGTH) return undefined;
    if (ci.commands.length > MAX_COMMANDS || UNSEEN.test(text)) return undefined;
    const words = unique(text.match(/[\w@:*./-]+/g) ?? []);
    const called = SCRIPT_RUNNER.test(text) ? uncalled.take(words) : [];
    if (!called) return undefined;
    for (const { name, commands } of called) {
      ci.scripts.add(name);
      ci.commands.push(...commands);
    }
    for (const entry of taskFiles.filter(([command]) => command.test(text))) {
      taskFiles = taskFiles.filter((each) => each !== entry);
      await follow(everyFile.filter((each) => entry[1].test(nameOf(each))));
    }
    // A program's imports are not followed: that would read the whole product.
    if (/\.(py|rb|[cm]?[jt]s)$/.test(path)) continue;
    for (const word of words.filter((each) => /[./]/.test(each))) {
      const named = word.replace(/^(\.{0,2}\/)+/, "");
      if (isUnread(named)) return undefined;
      const { longer, shorter } = scriptFiles(named);
      await follow(longer);
      await follow(shorter);
    }
  }
  return isIncomplete ? undefined : ci;
}

/** Whether a path is a script that is never read, or lies in a submodule or behind a link. */
function unreadIn(paths: readonly string[], readable: ReadonlySet<string>): (path: string) => boolean {
  const known = new Set(paths);
  return (path) =>
    isExamined(path) &&
    SCRIPT_FILE.test(nameOf(path)) &&
    (known.has(path) ? !readable.has(path) : foldersAbove(path).some((folder) => known.has(folder)));
}

function runsOnChange(path: string, text: string): boolean {
  if (!/^\.(github|gitea|forgejo)\//.test(path)) return true;
  const triggers = text.split(/\n(?=[^ \t#\n-])/).find((block) => /^["']?on["']?:/.test(block)) ?? "";
  return /\bpull_request\b/.test(triggers) || (/\bpush\b/.test(triggers) && !/\btags:/.test(triggers));
}

/** Stops just past the limit. */
function commandsIn(path: string, file: string): CiCommand[] {
  const commands: CiCommand[] = [];
  for (const written of file.split(/(?<!\\)\n/)) {
    const text = written.replaceAll("\\\n", " ").trim();
    if (/^($|#|\/\/|(- )?(name|description):)/.test(text)) continue;
    if (commands.push({ text, path, line: written.split("\n", 1)[0] ?? "" }) > MAX_COMMANDS) break;
  }
  return commands;
}
