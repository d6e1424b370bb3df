import * as z from "zod";
import { text, time } from "../common/api.ts";
import type { Comment, Issue, Label } from "../forge.ts";

export const account = z.object({ login: z.string() });

/** Go writes an empty list as null. */
export function listOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
}

const post = z.object({
  body: text,
  user: account.nullish(),
  original_author: z.string().nullish(),
  created_at: time,
  updated_at: time,
});

/** What was imported from another forge belongs neither to the importer nor to a namesake here. */
function authorOf({ user, original_author }: z.infer<typeof post>): string {
  return original_author ? `${original_author} (imported)` : (user?.login ?? "Ghost");
}

export const labelReply = z
  .object({ id: z.number(), name: z.string() })
  .transform(({ id, name }): Label => ({ id: String(id), name }));

const issueFields = post.extend({
  number: z.number(),
  title: z.string(),
  state: z.enum(["open", "closed"]),
  labels: listOf(labelReply),
  html_url: z.string(),
  closed_at: time.nullish(),
  pull_request: z.object({}).nullish(),
});

function toIssue(issue: z.infer<typeof issueFields>): Issue {
  return {
    number: issue.number,
    title: issue.title,
    body: issue.body,
    state: issue.state,
    labels: issue.labels.map((label) => label.name),
    author: authorOf(issue),
    url: issue.html_url,
    createdAt: issue.created_at,
    updatedAt: issue.updated_at,
    ...(issue.closed_at && { closedAt: issue.closed_at }),
  };
}

export const issueReply = issueFields.transform(toIssue);
export const issueUnlessPull = issueFields.transform((issue) => (issue.pull_request ? undefined : toIssue(issue)));

// A comment gives the number of its issue only inside its address.
const COMMENT_ADDRESS = /\/(\d+)#issuecomment-\d+$/;

export const commentReply = post.extend({ id: z.number(), html_url: z.string().regex(COMMENT_ADDRESS) }).transform(
  (comment): Comment => ({
    id: comment.id,
    issue: Number(COMMENT_ADDRESS.exec(comment.html_url)?.[1]),
    body: comment.body,
    author: authorOf(comment),
    createdAt: comment.created_at,
    updatedAt: comment.updated_at,
  }),
);
