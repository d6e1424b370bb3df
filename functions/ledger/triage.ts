import { DAY, MINUTE } from "../base/clock.ts";
import { clip, oneLine } from "../base/text.ts";
import type { Comment, Issue } from "../forge/forge.ts";
import { hasLabel, LABELS } from "./labels.ts";
import { splitMarker } from "./marker.ts";

/** `closed` is closed with no verdict: never filed again, and neither scored nor taught. */
export const STATUSES = ["unreviewed", "watching", "actioned", "dismissed", "superseded", "closed"] as const;
export type Status = (typeof STATUSES)[number];

export interface Triage {
  status: Status;
  /** In the words of whoever decided, when they left any. */
  reason: string;
}

const LONGEST_REASON = 300;

// A verdict opens the comment, perhaps in bold or behind an emoji. A question is not one.
const VERDICT = /^[^\p{L}\p{N}>]{0,8}(dismiss(?:ed|ing)|actioned|watching|superseded)\b(?![^\n.!]{0,200}\?)/iu;

function verdictOf(comment: Comment): Status | undefined {
  const word = VERDICT.exec(comment.body.trimStart())?.[1]?.toLowerCase();
  return word?.startsWith("dismiss") ? "dismissed" : STATUSES.find((status) => status === word);
}

function statusByLabel(issue: Issue): Status {
  if (hasLabel(issue, LABELS.dismissed) || issue.closedAs === "not_planned") return "dismissed";
  if (hasLabel(issue, LABELS.actioned)) return "actioned";
  if (hasLabel(issue, LABELS.watching)) return "watching";
  return issue.state === "closed" ? "closed" : "unreviewed";
}

function words(comment: Comment): string {
  return clip(oneLine(splitMarker(comment.body).text.slice(0, 4 * LONGEST_REASON)), LONGEST_REASON);
}

/** Whether someone came back and closed the issue in another spirit. A comment sent with the closing is one act with it. */
function isOutlived(decisive: Comment, { closedAt, closedAs }: Issue): boolean {
  const said = verdictOf(decisive);
  const closedAfter = Date.parse(closedAt ?? "") - Date.parse(decisive.createdAt);
  if (closedAs === "not_planned") return (said === "watching" || said === "actioned") && closedAfter > MINUTE;
  return said === "watching" && closedAfter > DAY;
}

/** What people made of a prediction. `comments` are its trusted ones, oldest first. A verdict in words beats a label. */
export function triageOf(issue: Issue, comments: readonly Comment[]): Triage {
  const place = comments.findLastIndex((comment) => verdictOf(comment) !== undefined);
  const decisive = comments[place];
  const said = decisive && verdictOf(decisive);
  if (decisive && said && !isOutlived(decisive, issue)) return { status: said, reason: words(decisive) };

  const status = statusByLabel(issue);
  const remark = comments.slice(place + 1).findLast((comment) => splitMarker(comment.body).tag === undefined);
  if (remark) return { status, reason: words(remark) };
  return { status, reason: issue.state === "closed" ? "Closed without a comment." : "" };
}
