import * as z from "zod";
import { RetryableError } from "../../../base/errors.ts";
import { clip } from "../../../base/text.ts";
import { isRefusal } from "../common/faults.ts";
import { duplicatePull, type Pulls } from "../common/parts.ts";
import type { NewPullRequest, PullRequest } from "../delivery.ts";
import { findBranch } from "./code.ts";
import { commentsOn, createComment } from "./comments.ts";
import { MAX_TITLE_LENGTH } from "./issues.ts";
import { authorOf, post, text, withoutQuickActions } from "./replies.ts";
import type { GitlabProject } from "./repository.ts";

/** `locked` lasts while a merge is under way. */
const STATES = { opened: "open", locked: "open", closed: "closed", merged: "merged" } as const;

const mergeRequestReply = post.extend({
  iid: z.number(),
  title: z.string(),
  description: text,
  state: z.enum(["opened", "locked", "closed", "merged"]),
  web_url: z.string(),
  source_branch: z.string(),
  target_branch: z.string(),
  /** Null once the fork is deleted. */
  source_project_id: z.number().nullable(),
  target_project_id: z.number(),
  sha: z.string().nullable(),
});
type MergeRequest = z.infer<typeof mergeRequestReply>;

/** Undefined while its head is unknown: GitLab prepares a new merge request in the background. */
async function toPull(project: GitlabProject, found: MergeRequest): Promise<PullRequest | undefined> {
  const { iid: number, title, description: body, web_url: url, source_branch: branch, target_branch: base } = found;
  const fromFork = found.source_project_id !== found.target_project_id;
  const commit = found.sha ?? (fromFork ? undefined : (await findBranch(project, branch))?.commit.id);
  if (!commit) return undefined;
  return {
    number,
    title,
    body,
    state: STATES[found.state],
    author: authorOf(found),
    url,
    branch,
    base,
    commit,
    fromFork,
  };
}

async function withHead(project: GitlabProject, found: MergeRequest): Promise<PullRequest> {
  const pull = await toPull(project, found);
  if (pull) return pull;
  throw new RetryableError(`GitLab does not yet know the head commit of ${project.name}!${found.iid}.`);
}

export async function openPullRequests(project: GitlabProject): Promise<PullRequest[]> {
  const request = { path: `${await project.root()}/merge_requests`, query: { state: "opened", sort: "asc" } };
  const found = await project.api
    .list(request, { page: z.array(mergeRequestReply), identify: ({ iid }) => iid })
    .catch((error): MergeRequest[] => {
      // Merge requests are turned off.
      if (isRefusal(error, 403)) return [];
      throw error;
    });
  const pulls = await Promise.all(found.sort((a, b) => a.iid - b.iid).map((one) => toPull(project, one)));
  return pulls.filter((pull) => pull !== undefined);
}

async function createPullRequest(project: GitlabProject, pull: NewPullRequest): Promise<PullRequest> {
  const { title, body, branch, base } = pull;
  const json = {
    source_branch: branch,
    target_branch: base,
    title: clip(title, MAX_TITLE_LENGTH),
    description: withoutQuickActions(body),
    // In a fork, the default target can be the project that it was forked from.
    target_project_id: (await project.describe()).id,
  };
  const path = `${await project.root()}/merge_requests`;
  try {
    const made = await project.api.json({ method: "POST", path, json }, mergeRequestReply);
    return await withHead(project, made);
  } catch (error) {
    const duplicate = isRefusal(error, 409) && duplicatePull(pull, await openPullRequests(project));
    if (duplicate) return duplicate;
    throw error;
  }
}

export function gitlabPulls(project: GitlabProject): Pulls {
  return {
    pullRequest: async (number) => {
      const found = await project.api.find(
        { path: `${await project.root()}/merge_requests/${number}` },
        mergeRequestReply,
      );
      return found && withHead(project, found);
    },
    openPullRequests: () => openPullRequests(project),
    createPullRequest: (pull) => createPullRequest(project, pull),
    commentsOnPull: (number) => commentsOn(project, { kind: "pull", number }),
    createPullComment: (number, body) => createComment(project, { kind: "pull", number }, body),
  };
}
