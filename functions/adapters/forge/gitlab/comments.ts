import * as z from "zod";
import { time } from "../common/api.ts";
import { nothingToCommentOn } from "../common/faults.ts";
import type { Comment } from "../forge.ts";
import { byId } from "./api.ts";
import { authorOf, post, text, withoutQuickActions } from "./replies.ts";
import type { GitlabProject } from "./repository.ts";

/** Issues and merge requests are numbered apart. */
interface Thread {
  kind: "issue" | "pull";
  number: number;
}

const noteReply = post.extend({
  id: z.number(),
  body: text,
  system: z.boolean(),
  internal: z.boolean().nullish(),
  created_at: time,
  updated_at: time,
});
type Note = z.infer<typeof noteReply>;

export const reference = ({ kind, number }: Thread): string => `${kind === "issue" ? "#" : "!"}${number}`;

/** A system note is GitLab's own record of an event. An internal one is for members, and a model might repeat it. */
export const isComment = ({ system, internal }: Note): boolean => !system && !internal;

export function toComment(note: Note, issue: number): Comment {
  const { id, body, created_at: createdAt, updated_at: updatedAt } = note;
  return { id, issue, body, author: authorOf(note), createdAt, updatedAt };
}

async function notesPath({ root }: GitlabProject, { kind, number }: Thread): Promise<string> {
  return `${await root()}/${kind === "issue" ? "issues" : "merge_requests"}/${number}/notes`;
}

export async function notesOn(project: GitlabProject, thread: Thread): Promise<Note[]> {
  const query = { order_by: "created_at", sort: "asc" };
  const notes = await project.api.list(
    { path: await notesPath(project, thread), query, accept: [404] },
    byId(noteReply),
  );
  return notes.sort((a, b) => a.id - b.id);
}

export async function commentsOn(project: GitlabProject, thread: Thread): Promise<Comment[]> {
  return (await notesOn(project, thread)).filter(isComment).map((note) => toComment(note, thread.number));
}

export async function createComment(project: GitlabProject, thread: Thread, body: string): Promise<Comment> {
  const json = { body: withoutQuickActions(body) };
  const note = await project.api.find({ method: "POST", path: await notesPath(project, thread), json }, noteReply);
  if (note) return toComment(note, thread.number);
  throw nothingToCommentOn(project.name, reference(thread));
}
