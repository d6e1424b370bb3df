import { statSync } from "node:fs";
import { basename, resolve } from "node:path";
import { describeProblem, type Problem } from "../../base/problem.ts";
import { readToml, type TomlDocument } from "../../base/toml.ts";
import { type FormulaEntry, formulaEntry, formulaFiles } from "../../formula/catalogue.ts";
import { registry } from "../../steps/registry.ts";
import { resolveAllProjects } from "./all.ts";
import type { DeploymentOptions } from "./deployment.ts";
import { readEnvironment } from "./env.ts";
import { CONFIG_FILE, inspectSources, shortPath } from "./sources.ts";

export interface Validation {
  files: string[];
  /** By file, then by line. */
  problems: Problem[];
}

/** Checks the files and folders named. With none, checks goblin.toml and every formula in its reach. */
export function validateFiles(paths: readonly string[], options: DeploymentOptions): Validation {
  const { cwd, configFile } = options;
  const parts = paths
    .map((path) => resolve(cwd, path))
    .flatMap((path) => (isFolder(path) ? formulaFiles(path) : [path]))
    .map((path) => {
      const document = readToml(path, shortPath(path, cwd));
      if (isConfig(document)) return validateConfig({ ...options, configFile: path });
      return ofFormula(formulaEntry(document, registry));
    });
  if (paths.length === 0 || configFile !== undefined) parts.unshift(validateConfig(options));

  // A fault in [defaults] is met once for each project, and a file may be both named and in reach.
  const problems = new Map(
    parts.flatMap((part) => part.problems).map((problem) => [describeProblem(problem), problem]),
  );
  const files = [
    ...new Set([...parts.flatMap((part) => part.files), ...[...problems.values()].map(({ file }) => file)]),
  ];
  const inOrder = (a: Problem, b: Problem): number =>
    files.indexOf(a.file) - files.indexOf(b.file) || (a.line ?? 0) - (b.line ?? 0);
  return { files, problems: [...problems.values()].sort(inOrder) };
}

function validateConfig(options: DeploymentOptions): Validation {
  const sources = inspectSources(options);
  const environment = readEnvironment(options.env ?? {});
  // Variables that are meant for one run among several projects say nothing about the file.
  const { projects } = sources.config;
  const applies =
    environment.name === undefined ? projects.size <= 1 : projects.size === 0 || projects.has(environment.name);
  resolveAllProjects(sources, applies ? environment : { ...environment, keys: {} });
  const formulas = [...sources.catalogue.values()].map(ofFormula);
  return {
    files: [sources.configFile ?? [], ...formulas.map(({ files }) => files)].flat(),
    problems: [...sources.problems, ...formulas.flatMap(({ problems }) => problems)],
  };
}

function ofFormula({ file, problems }: FormulaEntry): Validation {
  return { files: [file], problems };
}

function isConfig({ file, root }: TomlDocument): boolean {
  if (basename(file).toLowerCase() === CONFIG_FILE) return true;
  if (!root || ["name", "formula", "steps"].some((key) => root.has(key))) return false;
  return ["projects", "defaults", "formulas", "prices", "fleet_day_usd"].some((key) => root.has(key));
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    // Reading it as a file reports why.
    return false;
  }
}
