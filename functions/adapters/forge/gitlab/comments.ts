import { IssueNotes, MergeRequestNotes } from "@gitbeaker/core";
import * as z from "zod";
import { time } from "../common/connection.ts";
import { nothingToCommentOn } from "../common/faults.ts";
import type { Comment } from "../forge.ts";
import { distinctInOrder, PAGE_SIZE } from "./api.ts";
import { authorOf, post, text, withoutQuickActions } from "./replies.ts";
import type { GitlabProject } from "./repository.ts";

/** Issues and merge requests are numbered apart. */
export interface Thread {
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
export type Note = z.infer<typeof noteReply>;

export const reference = ({ kind, number }: Thread): string => `${kind === "issue" ? "#" : "!"}${number}`;

/** A system note is GitLab's own record of an event. An internal one is for members, and a model might repeat it. */
export const isComment = ({ system, internal }: Note): boolean => !system && !internal;

export function toComment(note: Note, issue: number): Comment {
  const { id, body, created_at: createdAt, updated_at: updatedAt } = note;
  return { id, issue, body, author: authorOf(note), createdAt, updatedAt };
}

export async function notesOn(project: GitlabProject, { kind, number }: Thread): Promise<Note[]> {
  const order = { orderBy: "created_at", sort: "asc", perPage: PAGE_SIZE } as const;
  const notes = await project.find(z.array(noteReply), (via, id) =>
    kind === "issue" ? new IssueNotes(via).all(id, number, order) : new MergeRequestNotes(via).all(id, number, order),
  );
  return distinctInOrder(notes ?? [], ({ id }) => id);
}

export async function commentsOn(project: GitlabProject, thread: Thread): Promise<Comment[]> {
  return (await notesOn(project, thread)).filter(isComment).map((note) => toComment(note, thread.number));
}

export async function createComment(project: GitlabProject, thread: Thread, body: string): Promise<Comment> {
  const Notes = thread.kind === "issue" ? IssueNotes : MergeRequestNotes;
  const note = await project.find(noteReply, (via, id) =>
    new Notes(via).create(id, thread.number, withoutQuickActions(body)),
  );
  if (note) return toComment(note, thread.number);
  throw nothingToCommentOn(project.name, reference(thread));
}
