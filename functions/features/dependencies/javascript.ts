import * as z from "zod";
import { type Locked, Members, membersOf, reachable, yamlParts } from "./locked.ts";

const MAX_NPM_DEPTH = 100;
const FOLDER = "node_modules/";
const RELEASE = /^\d+\.\d+\.\d+/;
/** Every registry, mirrors included, serves `name/-/name-1.0.0.tgz`, except GitHub's with `/download/`. */
const isFromRegistry = (resolved: string | false | undefined): boolean =>
  !resolved || /^(?!git|file:).*\/(?:-|download)\//.test(resolved);

const MAX_ADDRESS_LENGTH = 1000;
/** `npm:^1.0` is a range of the same package, where `npm:7zip` is another package. */
const NPM_RANGE = /^npm:(?:[\^~<>=*]|\d+(?:\.[\dx*]|$)|$)/;

type Release = Pick<Locked, "name" | "version">;

/** The release that a registry serves at an address. A project may depend on that address, under any name. */
function releaseAt(address: string): Release | undefined {
  if (address.length > MAX_ADDRESS_LENGTH) return undefined;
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

/** With every value read as text, a key with nothing under it holds "". */
const orEmpty = <T extends z.ZodType>(map: T) => z.preprocess((value) => value || {}, map);

// Every field is optional, since it may be in another part of the file.
const Part = z
  .object({ lockfileVersion: z.string(), importers: Members, packages: Members, snapshots: Members })
  .partial();
const Dependent = orEmpty(z.object({ dependencies: Members, optionalDependencies: Members }));
const Need = z.union([z.string(), z.object({ version: z.string().default("") }).transform(({ version }) => version)]);
const Package = orEmpty(
  z.object({
    dev: z.stringbool().optional(),
    resolution: orEmpty(z.object({ type: z.string(), tarball: z.string() }).partial()),
  }),
);

/** `/name/1.0.0_peer` in version 5, `/name@1.0.0(peer)` in 6, `name@1.0.0` in 9. */
const KEY = /^\/?((?:@[^/]+\/)?[^/@]+)[/@](\d+\.\d+\.\d+[^_(]*)/;

export function* readPnpmLock(text: string): Generator<Locked> {
  const packages = new Set<string>();
  const [flaggedDev, foreign] = [new Set<string>(), new Set<string>()];
  const byAddress = new Map<string, Release | undefined>();
  const roots: string[] = [];
  const snapshots = new Map<string, string[]>();
  let hasVersion = false;
  for (const document of yamlParts(text)) {
    const part = Part.parse(document || {});
    hasVersion ||= part.lockfileVersion !== undefined;
    for (const [, importer] of membersOf(part.importers, Dependent)) addNeeds(roots, importer);
    for (const [id, snapshot] of membersOf(part.snapshots, Dependent)) {
      snapshots.set(id, addNeeds(snapshots.get(id) ?? [], snapshot));
    }
    for (const [key, { dev, resolution }] of membersOf(part.packages, Package)) {
      packages.add(key);
      if (dev) flaggedDev.add(key);
      if (resolution.type || !isFromRegistry(resolution.tarball)) foreign.add(key);
      if (resolution.tarball) byAddress.set(key, releaseAt(resolution.tarball));
    }
  }
  if (!hasVersion && /^[^\s#]/m.test(text)) throw new Error("it has no lockfileVersion");

  // Version 9 dropped the `dev` flag, which leaves the graph to tell.
  const production = snapshots.size > 0 ? neededBy(roots, snapshots) : undefined;
  for (const key of packages) {
    const [, name, version] = KEY.exec(key) ?? [];
    const dev = production ? !production.has(key) : flaggedDev.has(key);
    const release = name && version ? { name, version } : byAddress.get(key);
    if (release && !foreign.has(key)) yield { ...release, dev, anchor: key };
  }
}

function addNeeds(needs: string[], { dependencies, optionalDependencies }: z.infer<typeof Dependent>): string[] {
  for (const group of [dependencies, optionalDependencies]) {
    for (const [name, version] of membersOf(group, Need)) if (version) needs.push(`${name}@${version}`);
  }
  return needs;
}

function neededBy(roots: string[], snapshots: Map<string, string[]>): Set<string> {
  // An alias has the real package's id for its version.
  const idOf = (need: string): string => (snapshots.has(need) ? need : need.slice(need.indexOf("@", 1) + 1));
  const ids = reachable(roots.map(idOf), (id) => snapshots.get(id)?.map(idOf) ?? []);
  return new Set(Array.from(ids, (id) => id.split("(", 1)[0] ?? id));
}
