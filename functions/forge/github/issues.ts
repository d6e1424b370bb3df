import { z } from "zod";
import { PermanentError } from "../../base/errors.ts";
import { clip } from "../../base/text.ts";
import { issuesTurnedOff } from "../common/faults.ts";
import { type Issues, sameName } from "../common/parts.ts";
import type { Issue, NewIssue } from "../forge.ts";
import { allComments, changedSince, commentsOn, countComments, createComment, justBefore } from "./comments.ts";
import type { Keep } from "./known-pages.ts";
import type { Overview } from "./overview.ts";
import { issueReply, toIssue } from "./replies.ts";
import type { Repository } from "./repository.ts";

export const MAX_TITLE_LENGTH = 256;
/** Only the empty list is kept: it holds nobody's text, and is written once however often actions come and go. */
const NONE_OPEN: Keep = { name: "none-open", fields: z.array(z.never()) };

async function createIssue({ api, name, pace }: Repository, { title, body, labels }: NewIssue): Promise<Issue> {
  const names = labels.map((label) => label.name);
  const params = { title: clip(title, MAX_TITLE_LENGTH), body, labels: names };
  await pace();
  const made = await api.find({ route: "POST /repos/{owner}/{repo}/issues", params, accept: [410] }, issueReply);
  if (!made) throw issuesTurnedOff(name);
  const dropped = names.filter((label) => !made.labels.some((kept) => sameName(kept, label)));
  if (dropped.length === 0) return toIssue(made);
  throw new PermanentError(
    `${made.html_url} was filed, but the forge dropped its labels (${dropped.join(", ")}). ` +
      `Add them by hand, and check that the token's account has write access to ${name}.`,
  );
}

async function findIssue({ api, describe }: Repository, number: number): Promise<Issue | undefined> {
  const home = `/repos/${(await describe()).full_name}`;
  const route = "GET /repos/{owner}/{repo}/issues/{issue_number}";
  const found = await api.find({ route, params: { issue_number: number }, accept: [410] }, issueReply);
  // One that was transferred redirects to its new repository.
  return found && !found.pull_request && found.repository_url.endsWith(home) ? toIssue(found) : undefined;
}

export function githubIssues(repository: Repository, overview: Overview): Issues {
  const { api, list } = repository;

  /** Oldest first, so that what is filed meanwhile moves nothing between pages. */
  async function listIssues(
    filter: { state: "open" | "all"; since?: string; labels?: string },
    keep?: Keep,
  ): Promise<Issue[]> {
    const params = { ...filter, sort: "created", direction: "asc" } as const;
    const call = { route: "GET /repos/{owner}/{repo}/issues", params } as const;
    const found = await list(call, z.array(issueReply), { identify: ({ number }) => number, keep });
    const issues = found.filter((issue) => !issue.pull_request).map(toIssue);
    return issues.sort((a, b) => a.number - b.number);
  }

  return {
    issues: async (since) =>
      (await listIssues({ state: "all", since: since && justBefore(since) })).filter(changedSince(since)),
    openIssuesLabelled: async (label) => {
      const open = await listIssues({ state: "open", labels: label.includes(",") ? undefined : label }, NONE_OPEN);
      return open.filter(({ labels }) => labels.some((name) => sameName(name, label)));
    },
    comments: (since) => allComments(repository, since),
    totals: async () => {
      const [{ issues }, comments] = await Promise.all([overview.fresh(), countComments(repository)]);
      return { issues, comments };
    },
    issue: (number) => findIssue(repository, number),
    commentsOn: (number) => commentsOn(repository, number),
    createIssue: (issue) => createIssue(repository, issue),
    createComment: (number, body) => createComment(repository, number, body),
    closeIssue: async (number) => {
      const route = "PATCH /repos/{owner}/{repo}/issues/{issue_number}";
      await api.send({ route, params: { issue_number: number, state: "closed" } });
    },
  };
}
