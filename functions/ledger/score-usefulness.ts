import { DAY } from "../base/clock.ts";
import type { Prediction } from "./history.ts";
import { type Figure, figure, median, share } from "./score-figure.ts";
import type { Status } from "./triage.ts";

export interface Costed {
  prediction: Prediction;
  /** Its even share of its run's cost. Undefined for a model with no known price. */
  costUsd: number | undefined;
}

/** What people made of the predictions, whether or not they were true. */
export interface Usefulness {
  counts: Record<Status, number>;
  /** The three shares are of these three alone: the rest were given no verdict. */
  actioned: Figure;
  dismissed: Figure;
  watching: Figure;
  /** The median, of those where a comment or the closing gives a date. */
  daysToTriage: Figure;
  /** Of the runs that filed something: the forge shows no others. */
  costUsd: number;
  /** Predictions left out of both costs, for want of a price. */
  unpriced: number;
  /** Its n is the number actioned. */
  costPerActionedUsd: Figure;
}

function isTriaged({ status }: Prediction): boolean {
  return status === "actioned" || status === "dismissed" || status === "watching";
}

/** A forge does not say when a label was set, so the first thing that a trusted person said or did stands for it. */
function daysToTriage({ issue, comments }: Prediction): number[] {
  const answer = comments.find(({ trusted, marker }) => trusted && !marker);
  const first = Math.min(...[answer?.createdAt, issue.closedAt].flatMap((time) => (time ? Date.parse(time) : [])));
  const days = (first - Date.parse(issue.createdAt)) / DAY;
  return Number.isFinite(days) ? [Math.max(0, days)] : [];
}

function costPerActioned(priced: readonly Costed[], costUsd: number): Figure {
  const n = priced.filter(({ prediction }) => prediction.status === "actioned").length;
  const rate = share(n, priced.length).interval;
  if (n === 0 || rate === null) return figure(n, null, null);
  const each = costUsd / priced.length;
  return figure(n, costUsd / n, [each / rate[1], each / rate[0]]);
}

export function scoreUsefulness(all: readonly Costed[]): Usefulness {
  const counts = { unreviewed: 0, watching: 0, actioned: 0, dismissed: 0, superseded: 0, closed: 0 };
  for (const { prediction } of all) counts[prediction.status]++;
  const triaged = all.map(({ prediction }) => prediction).filter(isTriaged);
  const priced = all.filter(({ costUsd }) => costUsd !== undefined);
  const costUsd = Math.round(priced.reduce((sum, it) => sum + (it.costUsd ?? 0), 0) * 1e6) / 1e6;
  return {
    counts,
    actioned: share(counts.actioned, triaged.length),
    dismissed: share(counts.dismissed, triaged.length),
    watching: share(counts.watching, triaged.length),
    daysToTriage: median(triaged.flatMap(daysToTriage)),
    costUsd,
    unpriced: all.length - priced.length,
    costPerActionedUsd: costPerActioned(priced, costUsd),
  };
}
