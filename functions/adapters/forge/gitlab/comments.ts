import * as z from "zod";
import { MINUTE } from "../../../base/clock.ts";
import { PermanentError, RetryableError } from "../../../base/errors.ts";
import { clip, oneLine } from "../../../base/text.ts";
import { MAX_PAGES, time } from "../common/api.ts";
import { nothingToCommentOn, tooManyPages, unlessTooLarge } from "../common/faults.ts";
import type { Comment } from "../forge.ts";
import { byId, type GitlabProject, PAGE_SIZE } from "./project.ts";
import { authorOf, post, text, withoutQuickActions } from "./replies.ts";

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
const isComment = ({ system, internal }: Note): boolean => !system && !internal;

function toComment(note: Note, issue: number): Comment {
  const { id, body, created_at: createdAt, updated_at: updatedAt } = note;
  return { id, issue, body, author: authorOf(note), createdAt, updatedAt };
}

async function notesPath({ root }: GitlabProject, { kind, number }: Thread): Promise<string> {
  return `${await root()}/${kind === "issue" ? "issues" : "merge_requests"}/${number}/notes`;
}

export async function notesOn(project: GitlabProject, thread: Thread): Promise<Note[]> {
  const path = await notesPath(project, thread);
  const query = { order_by: "created_at", sort: "asc" };
  const notes = await project.api.list({ path, query, accept: [404] }, byId(noteReply));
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

// A whole project's comments come from GraphQL. The REST API lists notes one issue at a time, and the events API misses
// edits and forgets after three years.

export const QUERY = `query GoblinComments($path: ID!, $since: Time, $first: Int, $after: String) {
  project(fullPath: $path) {
    issues(updatedAfter: $since, sort: CREATED_ASC, first: $first, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes {
        iid
        notes(filter: ONLY_COMMENTS, first: ${PAGE_SIZE}) {
          pageInfo { hasNextPage }
          nodes { id body system internal imported createdAt updatedAt author { username } }
        }
      }
    }
  }
}`;

const noteNode = post
  .extend({
    id: z.string().regex(/^gid:\/\/gitlab\/\w+\/\d+$/),
    body: text,
    system: z.boolean(),
    internal: z.boolean().nullable(),
    createdAt: time,
    updatedAt: time,
  })
  .transform(({ id, createdAt, updatedAt, ...note }) => ({
    ...note,
    id: Number(id.slice(id.lastIndexOf("/") + 1)),
    created_at: createdAt,
    updated_at: updatedAt,
  }));

const pageInfo = z.object({ hasNextPage: z.boolean(), endCursor: z.string().nullish() });
const issueNode = z.object({
  iid: z.string().regex(/^\d+$/).transform(Number),
  notes: z.object({ pageInfo, nodes: z.array(noteNode.nullable()) }),
});
const issuesPage = z.object({ pageInfo, nodes: z.array(issueNode.nullable()) });
const pageReply = z.union([
  z.object({ errors: z.array(z.object({ message: z.string() })).min(1) }),
  z.object({ data: z.object({ project: z.object({ issues: issuesPage.nullable() }).nullable() }) }),
]);

type NotesPage = z.infer<typeof issuesPage>;
type Variables = { first: number; since?: string; after?: string | null };

class OutOfTimeError extends RetryableError {}

/** Issues with their first 100 comments each. */
async function readPage(project: GitlabProject, variables: Variables): Promise<NotesPage> {
  const { api, name, describe } = project;
  const reply = await api.graphql(pageReply, QUERY, { path: (await describe()).path_with_namespace, ...variables });
  // A fault comes with status 200, and perhaps with part of the data. Part of a history would pass for all of it.
  if ("errors" in reply) {
    const said = clip(oneLine(reply.errors.map(({ message }) => message).join(" ")), 300);
    const failed = `${api.webUrl} did not list the comments of ${name} (${said})`;
    if (/doesn't (?:exist|accept)/.test(said)) throw new PermanentError(`${failed}. Upgrade GitLab.`);
    if (/Timeout on \w+\.\w+/.test(said)) throw new OutOfTimeError(`${failed}. Try again later.`);
    throw new RetryableError(`${failed}. Try again later.`);
  }
  if (reply.data.project?.issues) return reply.data.project.issues;
  throw new PermanentError(`The token may not read the issues of ${name}. Check its role, and that issues are on.`);
}

/** Undefined when GitLab runs out of time, or the reply is too large: 100 issues may bring 10,000 notes. */
function readPageIfLight(project: GitlabProject, variables: Variables): Promise<NotesPage | undefined> {
  return readPage(project, variables).catch((error) =>
    error instanceof OutOfTimeError ? undefined : unlessTooLarge(error),
  );
}

/** A note or a label moves its issue's `updated_at` only if that is more than this old. */
const TOUCH_INTERVAL_MS = MINUTE;
/** For a write that was still under way, and a database replica that lags. */
const SETTLING_MS = MINUTE;
const SMALL_PAGE_SIZE = 10;

/** How far back to ask for issues, so as to miss none that changed at or after `since`. */
export function updatedAfter(since: string | undefined): string | undefined {
  return since && new Date(Date.parse(since) - TOUCH_INTERVAL_MS).toISOString();
}

/** The time of the newest change would do too, but each run would then read again all that changed just before it. */
export function bookmark({ api }: GitlabProject): string | undefined {
  const now = api.lastReplyAt();
  return now === undefined ? undefined : new Date(now - SETTLING_MS).toISOString();
}

/** One request per 100 issues, and one more per 100 notes of an issue that has over 100 comments. */
export async function allComments(project: GitlabProject, since?: string): Promise<Comment[]> {
  // An issue can come twice, when the pages shift.
  const comments = new Map<number, Comment>();
  const from = since ? Date.parse(since) : 0;
  let after: string | null | undefined;
  let first = PAGE_SIZE;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const read = first === PAGE_SIZE ? readPageIfLight : readPage;
    const page = await read(project, { since: updatedAfter(since), first, after });
    if (!page) {
      // For the rest of the list too, since each try that fails may take half a minute.
      first = SMALL_PAGE_SIZE;
      continue;
    }
    for (const { iid, notes } of page.nodes.filter((node) => node !== null)) {
      const found = notes.pageInfo.hasNextPage
        ? await commentsOn(project, { kind: "issue", number: iid })
        : notes.nodes.flatMap((note) => (note && isComment(note) ? [toComment(note, iid)] : []));
      // GraphQL gives whole seconds.
      const changed = found.filter(({ updatedAt }) => Date.parse(updatedAt) >= from - (from % 1000));
      for (const comment of changed) comments.set(comment.id, comment);
    }
    if (!page.pageInfo.hasNextPage) return [...comments.values()].sort((a, b) => a.id - b.id);
    after = page.pageInfo.endCursor;
  }
  throw tooManyPages(project.api.webUrl, "issues");
}

/** Undefined unless they all fit in one reply. GitLab keeps no count of a project's comments. */
export async function countComments(project: GitlabProject): Promise<number | undefined> {
  const page = await readPageIfLight(project, { first: PAGE_SIZE });
  if (!page) return undefined;
  const threads = page.nodes.flatMap((node) => node?.notes ?? []);
  if ([page, ...threads].some(({ pageInfo }) => pageInfo.hasNextPage)) return undefined;
  return threads.flatMap(({ nodes }) => nodes).filter((note) => note && isComment(note)).length;
}
