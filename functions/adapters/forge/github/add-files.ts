import { createHash } from "node:crypto";
import * as z from "zod";
import { RetryableError } from "../../../base/errors.ts";
import { HttpRefusal } from "../../../base/http.ts";
import { isRefusal, nothingToCommitTo } from "../common/faults.ts";
import { plainPath } from "../common/parts.ts";
import type { FilesAdded, NewFiles } from "../delivery.ts";
import { branchTip, type GitTree, partialTree, readTree } from "./code.ts";
import type { GithubRepository } from "./repository.ts";

/** For a branch that others keep pushing to. */
const MAX_RACES = 3;
const PROTECTED =
  /protected[ -](?:branch|ref)|rule violation|through a pull request|required status|approving review|not authorized to push/i;
const OVERTAKEN = /not a fast.forward|reference already exists|cannot be updated/i;

const made = z.object({ sha: z.string() });
const parentReply = z.object({ tree: made });
const branchReply = z.object({ protected: z.boolean() });

type Presence = "free" | "same" | "taken";

function blobId(content: Buffer): string {
  return createHash("sha1").update(`blob ${content.length}\0`).update(content).digest("hex");
}

/** A new tree replaces whatever is in its way without a word, so each path is looked up first. */
async function presences(repository: GithubRepository, root: string, files: NewFiles["files"]): Promise<Presence[]> {
  const trees = new Map<string, Promise<GitTree>>();

  async function within(sha: string, [name, ...below]: string[], content: Buffer): Promise<Presence> {
    const reading = trees.get(sha) ?? readTree(repository, sha);
    trees.set(sha, reading);
    const { tree, truncated } = await reading;
    if (truncated) throw partialTree(repository, root);
    const entry = tree.find(({ path }) => path === name);
    if (!entry) return "free";
    if (below.length === 0) return entry.sha === blobId(content) ? "same" : "taken";
    return entry.type === "tree" ? within(entry.sha, below, content) : "taken";
  }
  return Promise.all(files.map(({ path, content }) => within(root, path.split("/"), Buffer.from(content))));
}

/** Nothing points to these objects yet, so making them twice does no harm. */
async function makeCommit(
  { api }: GithubRepository,
  on: { commit: string; tree: string },
  change: NewFiles,
): Promise<string> {
  const repeatable = true;
  const tree = [];
  for (const { path, content } of change.files) {
    const params = { content: Buffer.from(content).toString("base64"), encoding: "base64" };
    const { sha } = await api.json({ route: "POST /repos/{owner}/{repo}/git/blobs", params, repeatable }, made);
    tree.push({ path, mode: "100644", type: "blob", sha } as const);
  }
  const grown = { base_tree: on.tree, tree };
  const { sha } = await api.json({ route: "POST /repos/{owner}/{repo}/git/trees", params: grown, repeatable }, made);
  const params = { message: change.message, tree: sha, parents: [on.commit] };
  return (await api.json({ route: "POST /repos/{owner}/{repo}/git/commits", params, repeatable }, made)).sha;
}

/** Each rule of protection refuses in words of its own, so a refusal that is not known is put to the branch. */
async function isProtected({ api }: GithubRepository, branch: string): Promise<boolean> {
  const call = { route: "GET /repos/{owner}/{repo}/branches/{branch}", params: { branch }, accept: [403] } as const;
  return (await api.find(call, branchReply))?.protected ?? false;
}

/** Undefined when someone else moved the branch first. */
async function attempt(repository: GithubRepository, change: NewFiles): Promise<FilesAdded | undefined> {
  const { api, name } = repository;
  const { branch } = change;
  const tip = await branchTip(repository, branch);
  const parent = tip ?? change.from;
  if (!parent) throw nothingToCommitTo(name, branch);
  const route = "GET /repos/{owner}/{repo}/git/commits/{commit_sha}";
  const tree = (await api.json({ route, params: { commit_sha: plainPath(parent) } }, parentReply)).tree.sha;
  const found = await presences(repository, tree, change.files);
  const done = found.every((presence) => presence === "same");
  if (!done && found.some((presence) => presence !== "free")) return { outcome: "exists" };

  const sha = done ? parent : await makeCommit(repository, { commit: parent, tree }, change);
  const ref = `heads/${branch}`;
  try {
    if (!tip) await api.send({ route: "POST /repos/{owner}/{repo}/git/refs", params: { ref: `refs/${ref}`, sha } });
    else if (!done) await api.send({ route: "PATCH /repos/{owner}/{repo}/git/refs/{ref}", params: { ref, sha } });
    return { outcome: "committed", commit: sha };
  } catch (error) {
    // The message begins with the address, and a branch may be called anything.
    const said = error instanceof HttpRefusal ? error.message.replace(/\S*\/git\/refs\S*/, "") : "";
    if (PROTECTED.test(said)) return { outcome: "protected" };
    if (OVERTAKEN.test(said)) return undefined;
    const isRejected = isRefusal(error, 409) || isRefusal(error, 422);
    if (isRejected && (await isProtected(repository, branch))) return { outcome: "protected" };
    throw error;
  }
}

export async function addFiles(repository: GithubRepository, change: NewFiles): Promise<FilesAdded> {
  for (const { path } of change.files) plainPath(path);
  for (let race = 0; race < MAX_RACES; race++) {
    const added = await attempt(repository, change);
    if (added) return added;
  }
  throw new RetryableError(`The branch "${change.branch}" of ${repository.name} kept moving. Try again later.`);
}
