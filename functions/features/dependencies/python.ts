import * as z from "zod";
import { type Locked, Members, membersOf, reachable, tomlPackages } from "./locked.ts";

/** PyPI treats case and runs of `-`, `_` and `.` alike. */
export function pypiName(name: string): string {
  return name.toLowerCase().replace(/[-_.]+/g, "-");
}

const PoetryPackage = z.object({
  name: z.string(),
  version: z.string(),
  category: z.string().optional(),
  groups: z.array(z.unknown()).optional(),
  source: z.object({ type: z.string() }).optional(),
});

export function* readPoetryLock(text: string): Generator<Locked> {
  for (const entry of tomlPackages(text, PoetryPackage)) {
    const { name, version, source, category, groups = category ? [category] : undefined } = entry;
    if (source && source.type !== "legacy") continue;
    yield { name, version, dev: groups && !groups.includes("main"), anchor: `name = "${name}"` };
  }
}

const UvNeed = z.object({ name: z.string() });
const UvPackage = z.object({
  name: z.string(),
  version: z.string().optional(),
  source: z.object({ registry: z.unknown(), editable: z.unknown(), virtual: z.unknown() }).partial(),
  dependencies: Members,
  "optional-dependencies": Members,
});

export function* readUvLock(text: string): Generator<Locked> {
  const releases: { name: string; version: string }[] = [];
  const own: string[] = [];
  const needs = new Map<string, string[]>();
  for (const entry of tomlPackages(text, UvPackage)) {
    const { name, version, source, dependencies, "optional-dependencies": extras } = entry;
    const names = needs.get(name) ?? [];
    needs.set(name, names);
    for (const group of [dependencies, ...Array.from(membersOf(extras, Members), ([, extra]) => extra)]) {
      for (const [, need] of membersOf(group, UvNeed)) names.push(need.name);
    }
    if (source.editable || source.virtual) own.push(name);
    if (source.registry && version) releases.push({ name, version });
  }
  const production = own.length > 0 ? reachable(own, (name) => needs.get(name) ?? []) : undefined;
  for (const { name, version } of releases) {
    yield { name, version, dev: production && !production.has(name), anchor: `name = "${name}"` };
  }
}

const PipfilePackage = z
  .object({ version: z.unknown(), git: z.unknown(), path: z.unknown(), file: z.unknown() })
  .partial();

export function* readPipfileLock(text: string): Generator<Locked> {
  for (const [group, packages] of membersOf(Members.parse(JSON.parse(text)), Members)) {
    if (group === "_meta") continue;
    const dev = group === "default" ? false : group === "develop" || undefined;
    for (const [name, { version, git, path, file }] of membersOf(packages, PipfilePackage)) {
      if (typeof version !== "string" || !version.startsWith("==") || git || path || file) continue;
      yield { name, version: version.replace(/^=+/, ""), dev, anchor: `"${name}": {` };
    }
  }
}

const PINNED = /^([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\]\s*)?===?\s*(\d[\w.!+-]*)(?=$|[\s;#\\])/;

const UNPINNED = /^[A-Za-z0-9][\w.-]*(?=$|[\s[<>=!~;#@])/;

/** Only a `name==version` line locks anything. */
export function* readRequirements(text: string, path: string): Generator<Locked> {
  const fileName = path.slice(path.lastIndexOf("/") + 1);
  const dev = /(?:^|[-_.])(?:dev|development|tests?|testing|lint|docs?)[-_.]/i.test(fileName) || undefined;
  for (const line of text.split("\n")) {
    const [anchor, name, version] = PINNED.exec(line.trim()) ?? [];
    const loose = UNPINNED.exec(line.trim())?.[0];
    if (anchor && name && version) yield { name, version, dev, anchor };
    else if (loose) yield { name: loose, version: "", anchor: loose };
  }
}
