import * as z from "zod";
import { text, time } from "../common/api.ts";
import type { Comment, Issue, Label } from "../forge.ts";

/** The published types allow a bigint, which `JSON.parse` never gives. */
export const id = z.union([z.number(), z.bigint()]).transform(Number);
/** A deleted account is null. */
export const login = z
  .object({ login: z.string() })
  .nullish()
  .transform((user) => user?.login ?? "ghost");

export const labelFields = z.object({ id, name: z.string() });
export const labelReply = labelFields.transform(({ id, name }): Label => ({ id: String(id), name }));

const post = z.object({ body: text, user: login, created_at: time, updated_at: time });

export const issueReply = post.extend({
  number: z.number(),
  title: z.string(),
  state: z.string(),
  state_reason: z.string().nullish(),
  labels: z.array(z.union([z.string(), z.object({ name: z.string().default("") }).transform(({ name }) => name)])),
  html_url: z.string(),
  repository_url: z.string(),
  closed_at: time.nullish(),
  pull_request: z.looseObject({}).nullish(),
});

export function toIssue(issue: z.infer<typeof issueReply>): Issue {
  const closed = issue.state === "closed";
  const closedAs = (["completed", "not_planned", "duplicate"] as const).find((why) => why === issue.state_reason);
  return {
    number: issue.number,
    title: issue.title,
    body: issue.body,
    state: closed ? "closed" : "open",
    labels: issue.labels,
    author: issue.user,
    url: issue.html_url,
    createdAt: issue.created_at,
    updatedAt: issue.updated_at,
    ...(closed && closedAs && { closedAs }),
    ...(closed && issue.closed_at && { closedAt: issue.closed_at }),
  };
}

// A comment gives the number of its issue only inside an address.
export const commentReply = post.extend({ id, issue_url: z.string().regex(/\/\d+$/) }).transform(
  (comment): Comment => ({
    id: comment.id,
    issue: Number(comment.issue_url.split("/").at(-1)),
    body: comment.body,
    author: comment.user,
    createdAt: comment.created_at,
    updatedAt: comment.updated_at,
  }),
);
