import * as z from "zod";
import { clip } from "../../../base/text.ts";
import { text } from "../common/api.ts";
import { isRefusal } from "../common/faults.ts";
import { duplicatePull, type Pulls } from "../common/parts.ts";
import type { NewPullRequest, PullRequest } from "../delivery.ts";
import { commentsOn, createComment, MAX_TITLE_LENGTH } from "./issues.ts";
import { account, listOf } from "./replies.ts";
import type { GiteaRepository } from "./repository.ts";

const side = z.object({ label: z.string(), ref: z.string(), sha: z.string(), repo_id: z.number() });

const pullReply = z
  .object({
    number: z.number(),
    title: z.string(),
    body: text,
    state: z.enum(["open", "closed"]),
    merged: z.boolean(),
    user: account.nullish(),
    html_url: z.string(),
    head: side,
    base: side,
  })
  .transform(
    ({ number, title, body, state, merged, user, html_url, head, base }): PullRequest => ({
      number,
      title,
      body,
      state: merged ? "merged" : state,
      author: user?.login ?? "Ghost",
      url: html_url,
      branch: head.label || head.ref,
      base: base.ref,
      commit: head.sha,
      // Any reader can open one with no fork by pushing to `refs/for/…`. It then has a pull ref and no branch.
      fromFork: head.repo_id !== base.repo_id || head.ref.startsWith("refs/pull/"),
    }),
  );

export function giteaPulls(repository: GiteaRepository): Pulls {
  const { api, root } = repository;
  const path = `${root}/pulls`;

  async function openPullRequests(): Promise<PullRequest[]> {
    // An empty repository, or one with pull requests turned off, answers 404.
    const request = { path, query: { state: "open" }, accept: [404] };
    const pulls = await api.list(request, { page: listOf(pullReply), identify: (pull) => pull.number });
    if (pulls.length === 0) await repository.describe();
    return pulls.sort((a, b) => a.number - b.number);
  }

  async function createPullRequest(pull: NewPullRequest): Promise<PullRequest> {
    const { title, body, branch, base } = pull;
    const json = { title: clip(title, MAX_TITLE_LENGTH), body, head: branch, base };
    try {
      return await api.json({ method: "POST", path, json }, pullReply);
    } catch (error) {
      const duplicate = isRefusal(error, 409) && duplicatePull(pull, await openPullRequests());
      if (duplicate) return duplicate;
      throw error;
    }
  }

  return {
    pullRequest: (number) => api.find({ path: `${path}/${number}` }, pullReply),
    openPullRequests,
    createPullRequest,
    commentsOnPull: (number) => commentsOn(repository, number),
    createPullComment: (number, body) => createComment(repository, number, body),
  };
}
