import { groupBy } from "../base/lists.ts";
import type { Prediction } from "./history.ts";
import type { Marker } from "./marker.ts";
import { type Case, scoreCases, type Truth } from "./score-truth.ts";
import { type Costed, scoreUsefulness, type Usefulness } from "./score-usefulness.ts";
import { TWIN_COMMENT } from "./twins.ts";

export interface Scorecard {
  /** Those that Goblin filed. */
  predictions: number;
  /** Of the confirmed and the refuted alone. */
  truth: Truth;
  /** What `truth` leaves out. */
  unsettled: { untested: number; inconclusive: number };
  usefulness: Usefulness;
}

export interface Split extends Scorecard {
  name: string;
}

export interface Score extends Scorecard {
  /** Predictions that people or other tools filed. They are in no figure. */
  filedByOthers: number;
  /** Each has the largest group first. */
  byKind: Split[];
  byModel: Split[];
  byPrompt: Split[];
}

type Own = Prediction & { marker: Marker };

/** Every marker of a run repeats the whole run's cost. Sharing it out counts it once, and lets the splits add up. */
function withCosts(predictions: readonly Prediction[]): Costed[] {
  const own = predictions.filter((prediction): prediction is Own => prediction.marker !== undefined);
  return [...groupBy(own, ({ marker }) => marker.runId).values()].flatMap((run) => {
    const costs = run.flatMap(({ marker }) => marker.costUsd ?? []).filter((usd) => usd >= 0);
    const costUsd = costs.length > 0 ? costs.reduce((a, b) => Math.max(a, b)) / run.length : undefined;
    return run.map((prediction) => ({ prediction, costUsd }));
  });
}

/** A verdict stands even if the prediction is superseded later, or Goblin could erase its own misses. */
function caseOf({ marker, settled, comments }: Prediction): Case[] {
  // Both copies of what was filed twice may have been tested.
  if (comments.some((comment) => comment.marker?.type === TWIN_COMMENT)) return [];
  const probability = marker?.probability;
  if (!settled || settled.verdict === "inconclusive") return [];
  if (probability === undefined || probability < 0 || probability > 1) return [];
  return [{ probability, cameTrue: settled.verdict === "confirmed" }];
}

function scorecardOf(all: readonly Costed[]): Scorecard {
  const standing = all.map(({ prediction }) => prediction).filter(({ status }) => status !== "superseded");
  return {
    predictions: all.length,
    truth: scoreCases(all.flatMap(({ prediction }) => caseOf(prediction))),
    unsettled: {
      untested: standing.filter(({ settled }) => !settled).length,
      inconclusive: standing.filter(({ settled }) => settled?.verdict === "inconclusive").length,
    },
    usefulness: scoreUsefulness(all),
  };
}

function splitBy(all: readonly Costed[], field: "kind" | "analyst" | "prompt"): Split[] {
  return [...groupBy(all, ({ prediction }) => prediction.marker?.[field] || "unknown")]
    .map(([name, group]) => ({ name, ...scorecardOf(group) }))
    .sort((a, b) => b.predictions - a.predictions || (a.name < b.name ? -1 : 1));
}

/** One score for several projects. Runs that were scheduled for the same minute may share an id, so each is costed apart. */
export function scoreHistories(projects: readonly (readonly Prediction[])[]): Score {
  const all = projects.flatMap(withCosts);
  return {
    ...scorecardOf(all),
    filedByOthers: projects.reduce((sum, predictions) => sum + predictions.length, 0) - all.length,
    byKind: splitBy(all, "kind"),
    byModel: splitBy(all, "analyst"),
    byPrompt: splitBy(all, "prompt"),
  };
}

/** How useful and how true a project's predictions were, from what its forge holds and nothing else. */
export function scoreHistory(predictions: readonly Prediction[]): Score {
  return scoreHistories([predictions]);
}
