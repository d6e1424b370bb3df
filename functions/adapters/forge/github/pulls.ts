import * as z from "zod";
import { clip } from "../../../base/text.ts";
import { text } from "../common/api.ts";
import { isRefusal } from "../common/faults.ts";
import { duplicatePull, type Pulls } from "../common/parts.ts";
import type { NewPullRequest, PullRequest } from "../delivery.ts";
import { commentsOn, createComment, MAX_TITLE_LENGTH } from "./issues.ts";
import { id, login } from "./replies.ts";
import type { GithubRepository } from "./repository.ts";

/** A fork that was deleted is null. */
const side = z.object({ ref: z.string(), sha: z.string(), repo: z.object({ id }).nullable() });

const pullReply = z
  .object({
    number: z.number(),
    title: z.string(),
    body: text,
    state: z.string(),
    merged_at: z.string().nullable(),
    user: login,
    html_url: z.string(),
    head: side,
    base: side,
  })
  .transform(
    ({ number, title, body, state, merged_at, user, html_url, head, base }): PullRequest => ({
      number,
      title,
      body,
      state: merged_at ? "merged" : state === "open" ? "open" : "closed",
      author: user,
      url: html_url,
      branch: head.ref,
      base: base.ref,
      commit: head.sha,
      fromFork: !head.repo || head.repo.id !== base.repo?.id,
    }),
  );

export function githubPulls(repository: GithubRepository): Pulls {
  const { api, list, pace } = repository;

  function openPullRequests(): Promise<PullRequest[]> {
    const params = { state: "open", sort: "created", direction: "asc" } as const;
    const call = { route: "GET /repos/{owner}/{repo}/pulls", params } as const;
    return list(call, z.array(pullReply), { identify: ({ number }) => number });
  }

  async function createPullRequest(pull: NewPullRequest): Promise<PullRequest> {
    const { title, body, branch, base } = pull;
    const params = { title: clip(title, MAX_TITLE_LENGTH), body, head: branch, base };
    await pace();
    try {
      return await api.json({ route: "POST /repos/{owner}/{repo}/pulls", params }, pullReply);
    } catch (error) {
      const duplicate = isRefusal(error, 422) && duplicatePull(pull, await openPullRequests());
      if (duplicate) return duplicate;
      throw error;
    }
  }

  return {
    pullRequest: (number) =>
      api.find({ route: "GET /repos/{owner}/{repo}/pulls/{pull_number}", params: { pull_number: number } }, pullReply),
    openPullRequests,
    createPullRequest,
    commentsOnPull: (number) => commentsOn(repository, number),
    createPullComment: (number, body) => createComment(repository, number, body),
  };
}
