import { type AllIssuesOptions, Issues as IssuesApi, IssuesStatistics } from "@gitbeaker/core";
import * as z from "zod";
import { PermanentError } from "../../../base/errors.ts";
import { clip } from "../../../base/text.ts";
import { type Issues, sameName } from "../common/parts.ts";
import type { Issue, NewIssue, Totals } from "../forge.ts";
import { allLabels } from "./access.ts";
import { allComments, countComments, updatedAfter } from "./all-comments.ts";
import { distinctInOrder, PAGE_SIZE } from "./api.ts";
import { commentsOn, createComment } from "./comments.ts";
import { issueReply, withoutQuickActions } from "./replies.ts";
import type { GitlabProject } from "./repository.ts";

/** GitLab refuses a longer one. */
export const MAX_TITLE_LENGTH = 255;

const statisticsReply = z.object({ statistics: z.object({ counts: z.object({ all: z.number() }) }) });

/** Oldest first, so that a new issue does not shift the pages. */
async function listIssues(project: GitlabProject, filter: AllIssuesOptions & { maxPages?: number }): Promise<Issue[]> {
  const issues = await project.call(z.array(issueReply), (via, projectId) =>
    new IssuesApi(via).all({
      projectId,
      orderBy: "created_at",
      sort: "asc",
      perPage: PAGE_SIZE,
      ...filter,
      withLabelsDetails: false,
    }),
  );
  return distinctInOrder(issues, ({ number }) => number);
}

/** One request while the open issues fit on a page. */
async function openIssuesLabelled(project: GitlabProject, label: string): Promise<Issue[]> {
  const isIt = (name: string): boolean => sameName(name, label);
  let open = await listIssues(project, { state: "opened", maxPages: 1 });
  if (open.length === PAGE_SIZE) {
    // GitLab's filter minds letter case, and each spelling is a label of its own.
    const spellings = new Set((await allLabels(project)).map(({ name }) => name).filter(isIt));
    open = [];
    for (const labels of spellings) open.push(...(await listIssues(project, { state: "opened", labels })));
  }
  return distinctInOrder(open, ({ number }) => number).filter(({ labels }) => labels.some(isIt));
}

async function totals(project: GitlabProject): Promise<Totals> {
  // A list's `x-total` header is left out past 10,000.
  const { statistics } = await project.call(statisticsReply, (via, projectId) =>
    new IssuesStatistics(via).all({ projectId }),
  );
  const issues = statistics.counts.all;
  return { issues, comments: issues <= PAGE_SIZE ? await countComments(project) : undefined };
}

async function createIssue(project: GitlabProject, { title, body, labels, confidential }: NewIssue): Promise<Issue> {
  const names = labels.map(({ name }) => name);
  const issue = await project.call(issueReply, (via, id) =>
    new IssuesApi(via).create(id, clip(title, MAX_TITLE_LENGTH), {
      description: withoutQuickActions(body),
      labels: names.join(","),
      confidential,
    }),
  );
  const dropped = names.filter((name) => !issue.labels.includes(name)).map((name) => `the label ${name}`);
  if (confidential && !issue.confidential) dropped.unshift("its confidentiality");
  if (dropped.length === 0) return issue;
  throw new PermanentError(
    `${issue.url} was filed, but the forge dropped ${dropped.join(" and ")}. ` +
      `Put that right by hand, and check that the token's account has the Developer role in ${project.name}.`,
  );
}

export function gitlabIssues(project: GitlabProject): Issues {
  return {
    issues: (since) => listIssues(project, { updatedAfter: updatedAfter(since) }),
    openIssuesLabelled: (label) => openIssuesLabelled(project, label),
    comments: (since) => allComments(project, since),
    totals: () => totals(project),
    issue: (number) => project.find(issueReply, (via, projectId) => new IssuesApi(via).show(number, { projectId })),
    commentsOn: (number) => commentsOn(project, { kind: "issue", number }),
    createIssue: (issue) => createIssue(project, issue),
    createComment: (number, body) => createComment(project, { kind: "issue", number }, body),
    closeIssue: async (number) => {
      await project.call(issueReply, (via, id) => new IssuesApi(via).edit(id, number, { stateEvent: "close" }));
    },
  };
}
