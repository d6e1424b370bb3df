import * as z from "zod";
import { withUnixLineEnds } from "../../../base/text.ts";
import { time } from "../common/api.ts";
import type { Issue, Label } from "../forge.ts";

/** A word joiner, which cannot be seen. */
const GUARD = "\u2060";

// Any word counts, in code blocks too: the commands, and the places where they are spared, differ between versions.
const COMMAND_LINE = /^(?=[ \t\u2060]*\/\w+(?:\s|$))/gm;
const GUARDED = /^\u2060(?=[ \t\u2060]*\/\w+(?:\s|$))/gm;

/** GitLab runs a line such as `/close` and removes it. It deletes carriage returns first, so `/cl\rose` runs too. */
export function withoutQuickActions(text: string): string {
  return withUnixLineEnds(text).replace(COMMAND_LINE, GUARD);
}

/** The text as it was before it was posted. */
export function asWritten(text: string): string {
  const unix = withUnixLineEnds(text);
  return unix.includes(GUARD) ? unix.replace(GUARDED, "") : unix;
}

export const text = z
  .string()
  .nullish()
  .transform((value) => asWritten(value ?? ""));

export const post = z.object({ author: z.object({ username: z.string() }).nullish(), imported: z.boolean().nullish() });

/** An import credits whoever ran it with the words of everyone it could not match. */
export function authorOf({ author, imported }: z.infer<typeof post>): string {
  return `${author?.username ?? "(deleted)"}${imported ? " (imported)" : ""}`;
}

export const labelReply = z
  .object({ id: z.number(), name: z.string() })
  .transform(({ id, name }): Label => ({ id: String(id), name }));

export const issueReply = post
  .extend({
    iid: z.number(),
    title: z.string(),
    description: text,
    state: z.enum(["opened", "closed"]),
    labels: z.array(z.string()),
    confidential: z.boolean(),
    web_url: z.string(),
    created_at: time,
    updated_at: time,
    closed_at: time.nullish(),
    closed_by: z.object({ username: z.string() }).nullish(),
    _links: z.object({ closed_as_duplicate_of: z.string().nullish() }).optional(),
  })
  .transform(
    (issue): Issue => ({
      number: issue.iid,
      title: issue.title,
      body: issue.description,
      state: issue.state === "opened" ? "open" : "closed",
      ...(issue.state === "closed" && issue._links?.closed_as_duplicate_of && { closedAs: "duplicate" }),
      ...(issue.state === "closed" && issue.closed_by && { closedBy: issue.closed_by.username }),
      labels: issue.labels,
      ...(issue.confidential && { confidential: true }),
      author: authorOf(issue),
      url: issue.web_url,
      createdAt: issue.created_at,
      updatedAt: issue.updated_at,
      ...(issue.closed_at && { closedAt: issue.closed_at }),
    }),
  );
