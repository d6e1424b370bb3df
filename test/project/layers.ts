import { readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";

/** A folder of functions/ imports only from the lines below its own. */
const LINES = [
  ["index.ts", "cli", "handlers", "runner"],
  ["host"],
  ["features"],
  ["issues"],
  ["jobs"],
  ["agent"],
  ["engine"],
  ["config"],
  ["adapters"],
  ["base"],
];

/** Libraries that only one folder may know. */
const HOMES: [RegExp, string][] = [
  [/^@octokit\//, "adapters/forge/github/"],
  [/^(aws-cdk-lib|constructs)\b/, "../infra/"],
];

export const lineOf = (path: string) => LINES.findIndex((line) => line.includes(path.split("/")[0]));
const unitOf = (path: string) => path.split("/", /^(features|adapters)\//.test(path) ? 2 : 1).join("/");

function importsOf(path: string, source: string) {
  return [...source.matchAll(/(?:\bfrom|\bimport)\s*\(?\s*"([^"\s]+)"/g)].map(([, specifier]) => ({
    specifier,
    target: specifier.startsWith(".") ? posix.join(posix.dirname(path), specifier) : undefined,
  }));
}

function mayImport(path: string, target: string) {
  if (unitOf(target) === unitOf(path) || lineOf(target) > lineOf(path)) return true;
  return path.startsWith("features/") && /^features\/[^/]+\/index\.ts$/.test(target);
}

export function faultsIn(path: string, source: string): string[] {
  if (lineOf(path) < 0) return [`${path} is in no layer`];
  return importsOf(path, source).flatMap(({ specifier, target }) => {
    const allowed = target
      ? mayImport(path, target)
      : HOMES.every(([library, home]) => !library.test(specifier) || path.startsWith(home));
    return allowed ? [] : [`${path} imports ${target ?? specifier}`];
  });
}

/** Each way in which a feature comes to depend on itself. */
export function circlesIn(sources: { path: string; source: string }[]): string[] {
  const uses = new Map<string, Set<string>>();
  for (const { path, source } of sources.filter(({ path }) => path.startsWith("features/"))) {
    const others = importsOf(path, source).flatMap(({ target }) =>
      target?.startsWith("features/") ? unitOf(target) : [],
    );
    uses.set(unitOf(path), new Set([...(uses.get(unitOf(path)) ?? []), ...others.filter((it) => it !== unitOf(path))]));
  }
  const walk = (trail: string[]): string[] =>
    [...(uses.get(trail.at(-1)) ?? [])].flatMap((next) => {
      if (next === trail[0]) return [[...trail, next].join(" -> ")];
      return trail.includes(next) || next < trail[0] ? [] : walk([...trail, next]);
    });
  return [...uses.keys()].flatMap((feature) => walk([feature]));
}

export function sourcesIn(folder: string) {
  return readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((path) => path.endsWith(".ts"))
    .map((path) => ({ path: path.replaceAll("\\", "/"), source: readFileSync(join(folder, path), "utf8") }));
}
