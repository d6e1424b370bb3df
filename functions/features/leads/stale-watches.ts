import { daysBetween } from "../../base/clock.ts";
import { clip, oneLine } from "../../base/text.ts";
import type { Finding } from "../../issues/findings/finding.ts";
import { code, type LeadRule, lead, type Watch } from "./lead.ts";

const QUIET_DAYS = 5;
const RAISED_AGAIN = "Still unresolved: ";
const MAX_OLD_TITLE = 80;

/** Watches with no news, the longest silent first. People who go on watching after one reminder get no other. */
export const staleWatches: LeadRule = async ({ watches, now }) =>
  watches
    .filter(({ lastNewsAt }) => daysBetween(lastNewsAt, now) >= QUIET_DAYS)
    .filter(({ issue }) => !issue.title.startsWith(RAISED_AGAIN))
    .toSorted((a, b) => a.lastNewsAt.localeCompare(b.lastNewsAt))
    .map(reminder);

function reminder({ issue, lastNewsAt }: Watch): Finding {
  return lead({
    key: `stale-watch-${issue.number}`,
    kind: "risk",
    title: RAISED_AGAIN + clip(oneLine(issue.title), MAX_OLD_TITLE),
    observation: `#${issue.number}, ${code(issue.title)}, was put on watch and has had no news since ${lastNewsAt.slice(0, 10)}.`,
    theory: `Nobody is checking on #${issue.number}, so the weakness it describes is still there.`,
    probability: 0.5,
    suggestedAction: `Act on what #${issue.number} describes, or dismiss this. If it is put on watch again, the reminder is not repeated.`,
    supersedes: issue.number,
    citations: [{ source: "issue", ref: `#${issue.number}`, quote: issue.title }],
  });
}
