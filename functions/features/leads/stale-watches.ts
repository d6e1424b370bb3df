import { daysBetween } from "../../base/clock.ts";
import { clip, oneLine } from "../../base/text.ts";
import type { Finding } from "../../issues/findings/finding.ts";
import type { LeadRule, Watch } from "./lead.ts";
import { code, lead } from "./lead.ts";

const QUIET_DAYS = 5;
const RAISED_AGAIN = "Still unresolved: ";
const MAX_OLD_TITLE = 80;

/** A watch with no news. Each is raised again once: people who then choose to go on watching are left in peace. */
export const staleWatches: LeadRule = async ({ watches, now }) =>
  watches
    .filter(({ lastNewsAt }) => daysBetween(lastNewsAt, now) >= QUIET_DAYS)
    .filter(({ issue }) => !issue.title.startsWith(RAISED_AGAIN))
    .toSorted((a, b) => a.lastNewsAt.localeCompare(b.lastNewsAt))
    .map(reminder);

function titleOf({ issue }: Watch): string {
  return RAISED_AGAIN + clip(oneLine(issue.title), MAX_OLD_TITLE);
}

function reminder(watch: Watch): Finding {
  const { issue, lastNewsAt } = watch;
  return lead({
    key: `stale-watch-${issue.number}`,
    kind: "risk",
    title: titleOf(watch),
    observation: `#${issue.number}, ${code(issue.title)}, was put on watch and has had no news since ${lastNewsAt.slice(0, 10)}.`,
    theory: `Nobody is checking on #${issue.number}, so the weakness it describes is still there.`,
    probability: 0.5,
    suggestedAction: `Act on what #${issue.number} describes, or dismiss this. If it is put on watch again, the reminder is not repeated.`,
    supersedes: issue.number,
    citations: [{ source: "issue", ref: `#${issue.number}`, quote: issue.title }],
  });
}
