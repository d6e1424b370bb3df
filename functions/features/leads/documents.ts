import { pathMatcher } from "../../adapters/repo/match.ts";
import type { Repo } from "../../adapters/repo/repo.ts";
import { isVendored, LINK_REASON } from "../../adapters/repo/unreadable.ts";
import { OPS_PREFIX } from "../../issues/findings/verified.ts";
import { parseTree } from "./done-objectives.ts";
import { depthOf, isSample, nameOf, textOf } from "./files.ts";
import type { ContextDocument } from "./lead.ts";

/** A glob in `[context] files` stops here, since every document goes into the first prompt. */
const MAX_FILES_PER_GLOB = 20;

type Role = ContextDocument["role"];
interface Place {
  repo: Repo;
  prefix: string;
}

/** Each role's file names, the preferred one first. */
const NAMES: readonly [Role, readonly RegExp[]][] = [
  ["agents", [/^agents\.md$/i, /^claude\.md$/i]],
  ["resources", [/^resources\.md$/i]],
  ["vision", [/^vision\.md$/i]],
  ["tree", [/^prerequisites?[-_ ]tree\.md$/i]],
];
/** Far more often this is a page on what to install, so it is a tree only when it holds objectives. */
const MAYBE_TREE = /^prerequisites\.md$/i;
const README = [/^readme\.(md|markdown)$/i, /^readme(\.(rst|txt|adoc|org))?$/i];

/** The planning documents of a project and of its ops repository. A missing one is normal. */
export async function findDocuments(from: {
  main: Repo;
  ops: Repo | undefined;
  extra: readonly string[];
}): Promise<ContextDocument[]> {
  const { main, ops, extra } = from;
  const home: Place = { repo: main, prefix: "" };
  const places = ops ? [home, { repo: ops, prefix: OPS_PREFIX }] : [home];
  const found = new Map<string, ContextDocument>();
  const add = async (role: Role, { repo, prefix }: Place, path: string | undefined): Promise<void> => {
    if (path === undefined || found.has(prefix + path)) return;
    const file = await repo.read(path);
    if (file.status !== "text" || file.text.trim() === "") return;
    const isTree = role === "extra" && parseTree(file.text).some(({ isDone }) => isDone !== undefined);
    found.set(prefix + path, { role: isTree ? "tree" : role, ref: prefix + path, text: file.text });
  };

  for (const [role, names] of NAMES) {
    for (const place of places) await add(role, place, nearestFirst(place.repo, names)[0]);
  }
  for (const place of places) await add("tree", place, await treeByContent(place.repo));
  for (const entry of extra) {
    const inOps = entry.startsWith(OPS_PREFIX);
    for (const place of inOps ? places.slice(1) : places) {
      for (const path of named(place.repo, inOps ? entry.slice(OPS_PREFIX.length) : entry)) {
        await add("extra", place, path);
      }
    }
  }
  if (found.size === 0) await add("readme", home, nearestFirst(main, README)[0]);
  return [...found.values()];
}

/** The planning documents that a person would expect Goblin to have read, and that it cannot read as text. */
export async function unreadDocuments(
  repo: Repo,
  extra: readonly string[],
): Promise<{ path: string; reason: string }[]> {
  const names = [...NAMES.flatMap(([, each]) => each), MAYBE_TREE];
  const readable = new Set(repo.files.map(({ path }) => path));
  const isDocument = (path: string): boolean =>
    extra.includes(path) || (names.some((name) => name.test(nameOf(path))) && !isSample(path));
  const paths = (await repo.paths()).filter((path) => !readable.has(path) && isDocument(path) && !isVendored(path));
  const unread: { path: string; reason: string }[] = [];
  for (const path of paths.slice(0, MAX_FILES_PER_GLOB)) {
    const file = await repo.read(path);
    // CLAUDE.md is often a link to AGENTS.md.
    if (file.status === "withheld" && file.reason !== LINK_REASON) unread.push({ path, reason: file.reason });
  }
  return unread;
}

async function treeByContent(repo: Repo): Promise<string | undefined> {
  for (const path of nearestFirst(repo, [MAYBE_TREE]).slice(0, MAX_FILES_PER_GLOB)) {
    if (parseTree((await textOf(repo, path)) ?? "").length > 0) return path;
  }
  return undefined;
}

function nearestFirst(repo: Repo, names: readonly RegExp[]): string[] {
  return names
    .flatMap((name) => repo.files.filter(({ path, size }) => size > 0 && name.test(nameOf(path)) && !isSample(path)))
    .sort((a, b) => depthOf(a.path) - depthOf(b.path))
    .map(({ path }) => path);
}

function named(repo: Repo, entry: string): string[] {
  const wanted = entry.trim().replace(/^\.?\//, "");
  if (wanted === "") return [];
  const paths = repo.files.map((file) => file.path);
  if (paths.includes(wanted)) return [wanted];
  const matches = pathMatcher(wanted.toLowerCase());
  return paths.filter((path) => matches(path.toLowerCase())).slice(0, MAX_FILES_PER_GLOB);
}
