import { readFileSync, statSync } from "node:fs";
import { decodeFile } from "../../base/text.ts";
import type { Comment, Issue } from "../forge.ts";
import { parseFrontMatter } from "./front-matter.ts";
import { type Post, parseThread } from "./thread.ts";

/** The author of whatever carries no name. */
export const UNNAMED = "maintainer";
const LONGEST_DATE = 100;
const COMMENT_IDS_PER_ISSUE = 1_000_000;

export interface IssueFile {
  issue: Issue;
  comments: Comment[];
  /** Goblin sets a file's time to its `updated` field. Any other time shows that something else saved it. */
  editedByHand: boolean;
}

/** Undefined for a spelling that could mean two days, such as 01/02/2026. A time without a zone is UTC. */
function toTime(text: string | undefined): string | undefined {
  if (!text || text.length > LONGEST_DATE || !/^\d{4}\D|[a-z]{3}.*\d{4}/i.test(text)) return undefined;
  const zoned = /:\d\d(?:\.\d+)? ?(?:Z|UTC|GMT|[+-]\d\d:?\d\d)$/i.test(text);
  const time = new Date(zoned ? text : `${text.replace(/(\d)T(\d)/, "$1 $2")} UTC`);
  return Number.isNaN(time.getTime()) ? undefined : time.toISOString();
}

/** A comment without a date takes that of the one after it, or of the last save, which keeps them in order. */
function toComments(posts: Post[], { number, updatedAt }: Issue): Comment[] {
  let createdAt = updatedAt;
  return [...posts.entries()]
    .reverse()
    .map(([index, { body, author = UNNAMED, date }]) => {
      createdAt = toTime(date) ?? createdAt;
      return { id: number * COMMENT_IDS_PER_ISSUE + index + 1, issue: number, body, author, createdAt, updatedAt };
    })
    .reverse();
}

export function readIssueFile(path: string, number: number): IssueFile {
  const savedAt = new Date(Math.round(statSync(path).mtimeMs)).toISOString();
  const { fields, thread } = parseFrontMatter(decodeFile(readFileSync(path), path), path);
  const { body, comments } = parseThread(thread);
  const writtenAt = toTime(fields.updated);
  const updatedAt = writtenAt && writtenAt > savedAt ? writtenAt : savedAt;
  const issue: Issue = {
    number,
    title: fields.title,
    body,
    state: fields.state,
    labels: fields.labels,
    author: fields.author || UNNAMED,
    url: path,
    createdAt: toTime(fields.created) ?? updatedAt,
    updatedAt,
    ...(fields.state === "closed" && { closedAt: toTime(fields.closed) ?? updatedAt }),
  };
  return { issue, comments: toComments(comments, issue), editedByHand: writtenAt !== savedAt };
}
