import { existsSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { InputError, PermanentError } from "../base/errors.ts";
import { isError, type Problem, warningsOrThrow } from "../base/problem.ts";
import { readToml } from "../base/toml.ts";
import type { TomlTable } from "../base/toml-table.ts";
import { acceptQuietly, type FileToAccept, filesToAccept, type Reliance, refusal, unaccepted } from "./acceptance.ts";
import type { Environment } from "./environment.ts";
import { type FormulaEntry, formulaFiles, readCatalogue } from "./formula/catalogue.ts";
import type { KindSpec } from "./formula/formula.ts";
import { type ConfigFile, type ProjectLayer, readConfigFile } from "./read.ts";

export const CONFIG_FILE = "goblin.toml";

/** goblin.toml and the formulas that it can use, as far as they could be read. */
export interface ConfigSources {
  /** As messages give it. Undefined when there is no file. */
  configFile: string | undefined;
  configPath: string;
  configText: string | undefined;
  config: ConfigFile;
  /** The faults of goblin.toml. Grows as projects are resolved and checked. */
  problems: Problem[];
  /** What relative paths in the file start from. */
  folder: string;
  catalogue: Map<string, FormulaEntry>;
  kinds: readonly KindSpec[];
}

export interface SourceOptions {
  /** Naming the file accepts it. */
  configFile?: string | undefined;
  cwd: string;
  /** The kinds of step that a formula may use. */
  kinds: readonly KindSpec[];
  /** Says where the record of what the user has accepted is. */
  env?: Environment | undefined;
  /** "all" by default. "nothing" is for a caller that uses no secret and runs no command. */
  reliesOn?: Reliance | "nothing" | undefined;
}

type ConfigLocation = Pick<SourceOptions, "configFile" | "cwd" | "kinds">;

/** Throws for a file that came with a clone, until the user accepts it. */
export function readSources(options: SourceOptions): ConfigSources {
  const { configFile, env = {}, reliesOn = "all" } = options;
  const sources = inspectSources(options);
  if (reliesOn === "nothing") return sources;
  const files = filesToAccept(sources, reliesOn);
  if (configFile !== undefined) {
    acceptQuietly(files, env);
    return sources;
  }
  const waiting = unaccepted(files, env);
  if (waiting.length === 0) return sources;
  warningsOrThrow(sources.problems);
  throw refusal(waiting, sources.folder);
}

/** The files as they are, accepted or not. Only for checking and showing them. */
export function inspectSources({ configFile, cwd, kinds }: ConfigLocation): ConfigSources {
  const path = resolve(cwd, configFile ?? CONFIG_FILE);
  const show = (file: string): string => shortPath(file, cwd);
  const document = configFile !== undefined || existsSync(path) ? readToml(path, show(path)) : undefined;
  const config = readConfigFile(document?.root);
  const folder = dirname(path);
  const own = config.formulaFolders.flatMap((name, index) => ownFormulas(resolve(folder, name), index, document?.root));
  return {
    configFile: document?.file,
    configPath: path,
    configText: document?.root && document.text,
    config,
    problems: document?.problems ?? [],
    folder,
    catalogue: readCatalogue({ shipped: formulaFiles(shippedFolder()), own, kinds, show }),
    kinds,
  };
}

export type WaitingFile = FileToAccept & { shown: string };
type AcceptOptions = Pick<SourceOptions, "cwd" | "kinds"> & { env: Environment };

/** The files here that wait to be accepted, each with its path as it is shown. Throws if goblin.toml has errors. */
export function waitingFiles({ env, ...where }: AcceptOptions): WaitingFile[] {
  const sources = inspectSources(where);
  warningsOrThrow(sources.problems);
  const files = unaccepted(filesToAccept(sources), env);
  return files.map((file) => ({ ...file, shown: shortPath(file.path, realpathSync(where.cwd)) }));
}

/** Whether accepting is all that a command which relies on this much of goblin.toml lacks. */
export function needsAccepting(reliance: Reliance, { env, ...where }: AcceptOptions): boolean {
  const sources = inspectSources(where);
  return !sources.problems.some(isError) && unaccepted(filesToAccept(sources, reliance), env).length > 0;
}

/** For a command that takes nothing else from the file. */
export function readPrices(options: Omit<SourceOptions, "reliesOn">): ConfigFile["prices"] {
  const { config, problems } = readSources({ ...options, reliesOn: "spending" });
  warningsOrThrow(problems);
  return config.prices;
}

/** The projects that goblin.toml names, accepted or not. */
export function projectsInFile(options: ConfigLocation): string[] {
  return [...inspectSources(options).config.projects.keys()];
}

export function layersOf({ defaults, projects }: ConfigFile, name: string): ProjectLayer[] {
  return [defaults, projects.get(name)].filter((layer) => layer !== undefined);
}

export function shortPath(path: string, cwd: string): string {
  const inside = relative(cwd, path);
  return inside === "" || inside.startsWith("..") || isAbsolute(inside) ? path : inside;
}

/** The package's own `formulas`, found by looking upwards, as the source, the build and the bundle differ in depth. */
export function shippedFolder(start = dirname(fileURLToPath(import.meta.url))): string {
  for (let folder = start; folder !== dirname(folder); folder = dirname(folder)) {
    if (existsSync(join(folder, "package.json")) && existsSync(join(folder, "formulas")))
      return join(folder, "formulas");
  }
  throw new PermanentError(`Goblin's own formulas are not in any folder above ${start}. Install the package again.`);
}

function ownFormulas(folder: string, index: number, root: TomlTable | undefined): string[] {
  try {
    return formulaFiles(folder);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const fix = 'Correct the folder, or take it out of "formulas".';
    root?.error(["formulas", index], { cause: error.message, fix });
    return [];
  }
}
