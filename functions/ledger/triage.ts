import { MINUTE } from "../base/clock.ts";
import { clip, oneLine } from "../base/text.ts";
import type { Comment, Issue } from "../forge/forge.ts";
import { hasLabel, LABELS } from "./labels.ts";
import { readMarker, splitMarker } from "./marker.ts";
import { castsDoubt, type Said, saidIn } from "./phrases.ts";
import type { Entry } from "./trust.ts";

/** `closed` is closed with no verdict: never filed again, and neither scored nor taught. */
export const STATUSES = ["unreviewed", "watching", "actioned", "dismissed", "superseded", "closed"] as const;
export type Status = (typeof STATUSES)[number];

/** The type of the marker on Goblin's comment that a prediction's citations no longer hold. */
export const FOLLOW_UP_COMMENT = "follow-up";
/** And on the one that names the commit that fixed it, where no forge does that. */
export const FIXED_COMMENT = "fixed";

export interface Triage {
  status: Status;
  /** In the words of whoever decided, when they left any. */
  reason: string;
  /** Closed with nothing to say why, so that a change to what it cites would make it actioned. */
  isUnexplained?: boolean;
}

interface Decision {
  said: Said;
  comment: Comment;
}

const LONGEST_REASON = 300;

// The labels that GitHub and Gitea give a new repository.
const REJECTED_LABEL = /^(?:reviewed\/)?(?:won'?t ?fix|invalid)$/i;
const DUPLICATE_LABEL = /^(?:reviewed\/)?duplicate$/i;

function isByPerson({ body }: Comment): boolean {
  return splitMarker(body).tag === undefined;
}

function words(comment: Comment): string {
  return clip(oneLine(splitMarker(comment.body).text.slice(0, 4 * LONGEST_REASON)), LONGEST_REASON);
}

/** Goblin's comments repeat code and the output of tests, so their words are not read. */
function saidBy(comment: Comment, { state }: Issue): Said | undefined {
  if (isByPerson(comment)) return saidIn(comment.body);
  const type = readMarker(comment.body)?.type;
  if (type === "superseded" || type === "twin") return "superseded";
  return type === FIXED_COMMENT && state === "closed" ? "actioned" : undefined;
}

function lastDecision(issue: Issue, comments: readonly Comment[]): Decision | undefined {
  for (const comment of comments.toReversed()) {
    const said = saidBy(comment, issue);
    if (said) return { said, comment };
  }
  return undefined;
}

/** A comment that is sent with the closing is one act with it. */
function precedesClosing({ createdAt }: Comment, { closedAt }: Issue): boolean {
  return Date.parse(closedAt ?? "") - Date.parse(createdAt) > MINUTE;
}

/** What a comment still decides, given how the issue was closed since. */
function statusByWord({ said, comment }: Decision, issue: Issue): Status | undefined {
  const isOpen = issue.state === "open";
  const isEarlier = precedesClosing(comment, issue);
  if (isEarlier && issue.closedByCommit) return undefined;
  if (said === "watching") return isOpen ? said : undefined;
  if (said === "duplicate") return isOpen ? "unreviewed" : "closed";
  if (said === "undone") return isOpen || isEarlier ? undefined : "closed";
  if (said === "actioned" && isEarlier && issue.closedAs === "not_planned") return "closed";
  return said;
}

function statusByLabel(issue: Issue): Status | undefined {
  if (hasLabel(issue, LABELS.dismissed)) return "dismissed";
  if (hasLabel(issue, LABELS.actioned)) return "actioned";
  return issue.state === "open" && hasLabel(issue, LABELS.watching) ? "watching" : undefined;
}

/** `since` are the comments after the last that decided anything. */
function triageByClosing(issue: Issue, since: readonly Comment[], isFollowedUp: boolean): Triage {
  const { closedAs, closedByCommit, labels } = issue;
  const remark = since.findLast(isByPerson);
  const as = (status: Status, otherwise: string): Triage => ({ status, reason: remark ? words(remark) : otherwise });
  const unlessInDoubt = (status: "actioned" | "dismissed", otherwise: string): Triage =>
    as(remark && castsDoubt(remark.body, status) ? "closed" : status, otherwise);

  if (closedByCommit) return { status: "actioned", reason: `Closed by commit ${closedByCommit.slice(0, 10)}.` };
  if (closedAs === "duplicate" || labels.some((label) => DUPLICATE_LABEL.test(label))) {
    return as("closed", "Closed as a duplicate.");
  }
  const labelled = statusByLabel(issue);
  if (labelled) return as(labelled, "Closed without a comment.");
  if (closedAs === "not_planned" || labels.some((label) => REJECTED_LABEL.test(label))) {
    return unlessInDoubt("dismissed", "Closed as not planned.");
  }
  if (closedAs === "completed") return unlessInDoubt("actioned", "Closed as completed.");
  if (isFollowedUp) return unlessInDoubt("actioned", "Closed, and what it cited has changed.");
  const isUnexplained = !(remark && castsDoubt(remark.body, "actioned"));
  return { ...as("closed", "Closed without a comment."), isUnexplained };
}

/** What people made of a prediction. `comments` are its trusted ones, oldest first. A verdict in words beats a label. */
export function triageOf(entry: Pick<Entry, "issue" | "closedByOutsider">, comments: readonly Comment[]): Triage {
  const { issue, closedByOutsider } = entry;
  const decision = lastDecision(issue, comments);
  const status = decision && statusByWord(decision, issue);
  if (decision && status) return { status, reason: words(decision.comment) };

  const since = comments.slice(decision ? comments.indexOf(decision.comment) + 1 : 0);
  if (issue.state === "open" || closedByOutsider) {
    const remark = comments.findLast(isByPerson);
    return {
      status: statusByLabel(issue) ?? (closedByOutsider ? "closed" : "unreviewed"),
      reason: remark ? words(remark) : "",
    };
  }
  const standing = decision?.said === "undone" ? since : comments;
  const isFollowedUp = standing.some(({ body }) => readMarker(body)?.type === FOLLOW_UP_COMMENT);
  return triageByClosing(issue, since, isFollowedUp);
}
