import { z } from "zod";
import type { Locked } from "./locked.ts";
import { Members, membersOf } from "./parts.ts";

const MAX_NPM_DEPTH = 100;
const FOLDER = "node_modules/";
const RELEASE = /^\d+\.\d+\.\d+/;
/** Every registry, mirrors included, serves `name/-/name-1.0.0.tgz`, except GitHub's with `/download/`. */
export const isFromRegistry = (resolved: string | false | undefined): boolean =>
  !resolved || /^(?!git|file:).*\/(?:-|download)\//.test(resolved);

const LONGEST_ADDRESS = 1000;
/** `npm:^1.0` is a range of the same package, where `npm:7zip` is another package. */
const NPM_RANGE = /^npm:(?:[\^~<>=*]|\d+(?:\.[\dx*]|$)|$)/;

export type Release = Pick<Locked, "name" | "version">;

/** The release that a registry serves at an address. A project may depend on that address, under any name. */
export function releaseAt(address: string): Release | undefined {
  if (address.length > LONGEST_ADDRESS) return undefined;
  const tarball = /^https?:.*?\/((?:@[^/]+\/)?([^/]+))\/-\/(?:@[^/]+\/)?\2-(\d+\.\d+\.\d+[^/]*)\.tgz(?:[#?]|$)/;
  const [, name, , version] = tarball.exec(address) ?? [];
  return name && version ? { name, version } : undefined;
}

const NpmEntry = z.object({
  name: z.string().optional(),
  version: z.string().default(""),
  resolved: z.union([z.string(), z.literal(false)]).optional(),
  dev: z.boolean().default(false),
  dependencies: Members,
});
const NpmLock = z.object({ packages: Members, dependencies: Members });

export function* readPackageLock(text: string): Generator<Locked> {
  const { packages, dependencies } = NpmLock.parse(JSON.parse(text));
  if (!packages) yield* fromNpmTree(dependencies);
  for (const [place, { name, version, resolved, dev }] of membersOf(packages, NpmEntry)) {
    const folder = place.lastIndexOf(FOLDER);
    if (folder < 0 || !RELEASE.test(version) || !isFromRegistry(resolved)) continue;
    yield { name: name ?? place.slice(folder + FOLDER.length), version, dev, anchor: `"${place}"` };
  }
}

function* fromNpmTree(tree: z.infer<typeof Members>, depth = 0): Generator<Locked> {
  if (depth > MAX_NPM_DEPTH) throw new Error(`its dependencies are nested more than ${MAX_NPM_DEPTH} deep`);
  for (const [key, { version: written, resolved, dev, dependencies }] of membersOf(tree, NpmEntry)) {
    const [, name = key, version = written] = /^npm:(.+)@([^@]+)$/.exec(written) ?? [];
    const release = RELEASE.test(version) && isFromRegistry(resolved) ? { name, version } : releaseAt(written);
    if (release) yield { ...release, dev, anchor: `"${key}": {` };
    if (dependencies) yield* fromNpmTree(dependencies, depth + 1);
  }
}

/** Version 1 is not YAML, but all versions share a layout: a heading, then fields indented by two. */
export function* readYarnLock(text: string): Generator<Locked> {
  for (const entry of text.split(/\n(?=[^\s#])/)) if (/^[^\s#]/.test(entry)) yield* fromYarnEntry(entry);
}

function fromYarnEntry(entry: string): Locked[] {
  const heading = (entry.split("\n", 1)[0] ?? "").trimEnd();
  if (!heading.endsWith(":")) throw new Error(`"${heading}" does not start an entry`);
  const field = (name: string): string | undefined =>
    new RegExp(`^ {2}"?${name}"?:? "?([^"\\s]+)`, "m").exec(entry)?.[1];
  const resolution = field("resolution");
  const release = resolution ? releaseOf(resolution) : yarn1Release(heading, field("version"), field("resolved"));
  return release ? [{ ...release, anchor: heading }] : [];
}

/** A name may itself begin with `@`. */
function splitSpec(spec: string): [name: string, source?: string] {
  const at = spec.indexOf("@", 1);
  return at < 0 ? [spec] : [spec.slice(0, at), spec.slice(at + 1)];
}

/** From `name@1.0.0`, `name@npm:1.0.0` or `name@ADDRESS`. */
function releaseOf(spec: string): Release | undefined {
  const [name, source = ""] = splitSpec(spec);
  const version = /^(?:npm:)?(\d+\.\d+\.\d+[^:]*)/.exec(source)?.[1];
  return version ? { name, version } : releaseAt(source);
}

/** The heading lists every request that the entry answers. Any one of them may be the alias that names the package. */
function yarn1Release(heading: string, version?: string, resolved?: string): Release | undefined {
  const requests = heading
    .slice(0, -1)
    .split(",")
    .map((request) => splitSpec(request.replaceAll('"', "").trim()));
  if (!version || !isFromRegistry(resolved)) return undefined;
  const sources = requests.map(([, source = ""]) => source);
  const alias = sources.find((source) => source.startsWith("npm:") && !NPM_RANGE.test(source));
  if (alias) return { name: splitSpec(alias.slice("npm:".length))[0], version };
  if (sources.some((source) => /[:/]/.test(source.replace(/^npm:/, "")))) return releaseAt(resolved ?? "");
  const [name, range] = requests[0] ?? [];
  return name && range !== undefined ? { name, version } : undefined;
}

const BunLock = z.object({ lockfileVersion: z.number(), packages: Members });
const BunPackage = z.tuple([z.string()], z.unknown());

/** JSON, but for the comma that Bun puts at the end of a map's last line. */
export function* readBunLock(text: string): Generator<Locked> {
  const { packages } = BunLock.parse(JSON.parse(text.replace(/,(?=[ \t]*\n\s*[}\]])/g, "")));
  for (const [, [spec]] of membersOf(packages, BunPackage)) {
    const release = releaseOf(spec);
    if (release) yield { ...release, anchor: `"${spec}"` };
  }
}
