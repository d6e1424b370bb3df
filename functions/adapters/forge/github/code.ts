import type { Readable } from "node:stream";
import * as z from "zod";
import { PermanentError } from "../../../base/errors.ts";
import { isCommitId } from "../../../base/hash.ts";
import { text, time } from "../common/api.ts";
import { emptyRepository, isRefusal, unknownBranch, unknownCommit } from "../common/faults.ts";
import { ARCHIVE_TIMEOUT_MS, historyPath, isPlainPath, plainPath } from "../common/parts.ts";
import type { CodeHost, HostedCommit } from "../forge.ts";
import type { GithubRepository } from "./repository.ts";

/** For one list of paths. */
const MAX_TREE_REQUESTS = 500;

const treeReply = z.object({
  sha: z.string(),
  truncated: z.boolean(),
  tree: z.array(z.object({ path: z.string(), type: z.string(), sha: z.string() })),
});
export type GitTree = z.infer<typeof treeReply>;

export function readTree({ api }: GithubRepository, sha: string, recursive = false): Promise<GitTree> {
  // Any value of `recursive` turns it on, even "false".
  const params = { tree_sha: plainPath(sha), recursive: recursive ? "1" : undefined };
  return api.json({ route: "GET /repos/{owner}/{repo}/git/trees/{tree_sha}", params }, treeReply);
}

export function partialTree({ name }: GithubRepository, commit: string): PermanentError {
  return new PermanentError(
    `The forge listed only part of the files of ${name} at ${commit}. Use --repo on a checkout.`,
  );
}

/** GitHub cuts a tree at 100,000 entries or 7 MB. One that is cut is read a folder at a time. */
async function allPaths(repository: GithubRepository, commit: string): Promise<string[]> {
  const files: string[] = [];
  const folders = [{ prefix: "", sha: commit }];
  let requests = 0;
  for (const { prefix, sha } of folders) {
    const whole = await readTree(repository, sha, true);
    const { tree, truncated } = whole.truncated ? await readTree(repository, sha) : whole;
    for (const entry of tree) {
      if (entry.type === "blob") files.push(prefix + entry.path);
      if (entry.type === "tree" && whole.truncated) folders.push({ prefix: `${prefix}${entry.path}/`, sha: entry.sha });
    }
    if (whole.truncated) requests++;
    if (truncated || requests + folders.length > MAX_TREE_REQUESTS) throw partialTree(repository, commit);
  }
  return files;
}

const NO_TIME = new Date(0).toISOString();

const refReply = z.object({ object: z.object({ sha: z.string() }) });
const signature = z.object({ name: z.string().optional(), date: time.optional() }).nullable();
const commitReply = z.object({
  sha: z.string(),
  commit: z.object({ message: text, author: signature, committer: signature }),
  files: z.array(z.object({ filename: z.string(), previous_filename: z.string().optional() })).default([]),
});
const contentReply = z.union([
  z.array(z.unknown()).transform(() => undefined),
  z.object({ type: z.string(), sha: z.string(), size: z.number(), content: z.string().optional() }),
]);

function toCommit({ sha, commit: { author, committer, message } }: z.infer<typeof commitReply>): HostedCommit {
  return { sha, date: committer?.date ?? NO_TIME, author: author?.name ?? "", message: message.trimEnd() };
}

export async function branchTip({ api, name }: GithubRepository, branch: string): Promise<string | undefined> {
  const params = { ref: `heads/${plainPath(branch)}` };
  try {
    return (await api.find({ route: "GET /repos/{owner}/{repo}/git/ref/{ref}", params }, refReply))?.object.sha;
  } catch (error) {
    if (!isRefusal(error, 409)) throw error;
    throw emptyRepository(name);
  }
}

async function head(repository: GithubRepository, wanted?: string): Promise<string> {
  const { default_branch } = await repository.describe();
  const branch = wanted || default_branch;
  const tip = await branchTip(repository, branch);
  if (tip) return tip;
  throw unknownBranch(repository.name, branch, default_branch);
}

async function archive({ api, name }: GithubRepository, commit: string): Promise<Readable> {
  const route = "GET /repos/{owner}/{repo}/tarball/{ref}";
  try {
    return await api.stream({ route, params: { ref: plainPath(commit) }, timeoutMs: ARCHIVE_TIMEOUT_MS });
  } catch (error) {
    if (!isRefusal(error, 404)) throw error;
    throw unknownCommit(name, commit);
  }
}

async function file(
  { api }: GithubRepository,
  params: { ref: string; path: string },
  max: number,
): Promise<Buffer | undefined> {
  const found = await api.find({ route: "GET /repos/{owner}/{repo}/contents/{path}", params }, contentReply);
  if (found?.type !== "file" || found.size > max) return undefined;
  if (found.content || found.size === 0) return Buffer.from(found.content ?? "", "base64");
  // A file over 1 MB comes without its content.
  const route = "GET /repos/{owner}/{repo}/git/blobs/{file_sha}";
  const headers = { accept: "application/vnd.github.raw+json" };
  return (await api.send({ route, params: { file_sha: found.sha }, headers, maxBytes: max })).body;
}

async function findCommit({ list }: GithubRepository, given: string): ReturnType<CodeHost["commit"]> {
  const ref = given.toLowerCase();
  if (!isCommitId(ref)) return undefined;
  // Each page repeats the commit, with more of its files.
  const pages = await list(
    { route: "GET /repos/{owner}/{repo}/commits/{ref}", params: { ref }, accept: [404, 409, 422] },
    commitReply.transform((page) => [page]),
    { identify: ({ files }) => files[0]?.filename ?? "" },
  );
  // A branch may be named like a commit.
  if (!pages[0]?.sha.startsWith(ref)) return undefined;
  const files = pages
    .flatMap((page) => page.files)
    .flatMap((one) => [one.previous_filename ?? [], one.filename].flat());
  return { ...toCommit(pages[0]), files };
}

export function githubCode(repository: GithubRepository): CodeHost {
  return {
    head: (branch) => head(repository, branch),
    archive: (commit) => archive(repository, commit),
    paths: (commit) => allPaths(repository, commit),
    file: async (ref, path, maxBytes) => (isPlainPath(path) ? file(repository, { ref, path }, maxBytes) : undefined),
    commits: async ({ commit, path: given, limit }) => {
      const path = historyPath(given);
      if (limit < 1 || (path && !isPlainPath(path))) return [];
      const params = { sha: commit, path };
      const call = { route: "GET /repos/{owner}/{repo}/commits", params } as const;
      return (await repository.list(call, z.array(commitReply), { identify: ({ sha }) => sha, limit })).map(toCommit);
    },
    commit: (sha) => findCommit(repository, sha),
  };
}
