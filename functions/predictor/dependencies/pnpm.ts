import { z } from "zod";
import { isFromRegistry, type Release, releaseAt } from "./javascript.ts";
import { type Locked, reachable } from "./locked.ts";
import { Members, membersOf, yamlParts } from "./parts.ts";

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
