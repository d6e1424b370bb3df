import { z } from "zod";
import type { Prediction } from "../ledger/history.ts";
import { readMarker } from "../ledger/marker.ts";
import type { Draft } from "../run/result.ts";
import type { Activity } from "./activity.ts";

// What the page marks as sensitive. A withheld finding always is, and a run's record says so of its own items.

/** From a predictor's evidence. An ordinary issue in a private repository does not say that it is sensitive. */
export const sensitiveKeysSchema = z
  .object({
    data: z.object({
      plan: z.object({ findings: z.array(z.object({ key: z.string(), sensitive: z.boolean().nullish() })) }),
    }),
  })
  .transform(({ data }) => data.plan.findings.filter(({ sensitive }) => sensitive).map(({ key }) => key));

export function isSensitivePrediction({ issue, marker }: Prediction, { sensitiveKeys }: Activity): boolean {
  return (
    issue.confidential === true || marker?.sensitive === true || (marker !== undefined && sensitiveKeys.has(marker.key))
  );
}

export function isSensitiveDraft({ sensitive, body }: Draft, { sensitiveKeys }: Activity): boolean {
  return sensitive === true || sensitiveKeys.has(readMarker(body)?.key ?? "");
}

export function holdsSensitive(activity: Activity, predictions: readonly Prediction[]): boolean {
  const { withheld, sensitiveKeys, drafts, runs } = activity;
  const items = [...drafts, ...runs.flatMap(({ filed, rejected }) => [...filed, ...rejected])];
  return (
    withheld.length + sensitiveKeys.size > 0 ||
    items.some(({ sensitive }) => sensitive) ||
    predictions.some((prediction) => isSensitivePrediction(prediction, activity))
  );
}
