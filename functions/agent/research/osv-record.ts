import * as z from "zod";
import { oneLine } from "../../base/text.ts";

/** Worst first. A malicious package is critical. */
export const SEVERITIES = ["critical", "high", "medium", "unrated", "low"] as const;
type Severity = (typeof SEVERITIES)[number];

export interface Advisory {
  id: string;
  /** Other databases' names for the same flaw. */
  aliases: string[];
  url: string;
  summary: string;
  severity: Severity;
  withdrawn: boolean;
  /** Every release that ends an affected range. */
  fixes: { ecosystem: string; name: string; version: string }[];
}

const list = <T extends z.ZodType>(item: T) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
const scoresSchema = list(z.object({ type: z.string(), score: z.string() }));
// The format leaves this object to each database, so an odd one is no fault.
const extrasSchema = z
  .object({ severity: z.string().optional(), informational: z.string().nullish() })
  .optional()
  .catch({});

export const OsvRecord = z.object({
  id: z.string(),
  aliases: list(z.string()),
  summary: z.string().optional(),
  details: z.string().optional(),
  withdrawn: z.string().optional(),
  severity: scoresSchema,
  database_specific: extrasSchema,
  affected: list(
    z.object({
      package: z.object({ ecosystem: z.string(), name: z.string() }).optional(),
      ranges: list(z.object({ type: z.string(), events: list(z.object({ fixed: z.string().optional() })) })),
      severity: scoresSchema,
      database_specific: extrasSchema,
    }),
  ),
});
type OsvRecord = z.infer<typeof OsvRecord>;

export function advisoryOf(record: OsvRecord): Advisory {
  return {
    id: record.id,
    aliases: record.aliases,
    url: `https://osv.dev/vulnerability/${encodeURIComponent(record.id)}`,
    summary: oneLine(record.summary || record.details || ""),
    severity: severityOf(record),
    withdrawn: record.withdrawn !== undefined,
    fixes: record.affected.flatMap(({ package: affected, ranges }) =>
      ranges
        .flatMap(({ type, events }) => (type === "GIT" ? [] : events))
        .flatMap(({ fixed }) => (affected && fixed ? [{ ...affected, version: fixed }] : [])),
    ),
  };
}

function severityOf(record: OsvRecord): Severity {
  if (record.id.startsWith("MAL-")) return "critical";
  const word = record.database_specific?.severity?.toLowerCase().replace("moderate", "medium");
  const stated = SEVERITIES.find((severity) => severity === word);
  if (stated) return stated;
  const scores = [record, ...record.affected].flatMap(({ severity }) => severity);
  const score = cvss3Score(scores.find(({ type }) => type === "CVSS_V3")?.score ?? "");
  if (!Number.isNaN(score)) return score >= 9 ? "critical" : score >= 7 ? "high" : score >= 4 ? "medium" : "low";
  // RustSec also publishes notices, such as that a crate is unmaintained.
  return record.affected.some(({ database_specific }) => database_specific?.informational) ? "low" : "unrated";
}

/** The base score of a CVSS 3 vector, by the formula of its specification; NaN when a metric is missing. */
export function cvss3Score(vector: string): number {
  const metrics = new Map(vector.split("/").map((part) => [part.split(":")[0], part.split(":")[1]]));
  const weight = (metric: string, weights: Record<string, number>): number =>
    weights[metrics.get(metric) ?? ""] ?? Number.NaN;
  const changesScope = metrics.get("S") === "C";
  const spared = (metric: string): number => 1 - weight(metric, { H: 0.56, L: 0.22, N: 0 });
  const harm = 1 - spared("C") * spared("I") * spared("A");
  const impact = changesScope ? 7.52 * (harm - 0.029) - 3.25 * (harm - 0.02) ** 15 : 6.42 * harm;
  const ease =
    8.22 *
    weight("AV", { N: 0.85, A: 0.62, L: 0.55, P: 0.2 }) *
    weight("AC", { L: 0.77, H: 0.44 }) *
    weight("PR", changesScope ? { N: 0.85, L: 0.68, H: 0.5 } : { N: 0.85, L: 0.62, H: 0.27 }) *
    weight("UI", { N: 0.85, R: 0.62 });
  if (impact <= 0) return 0;
  return Math.ceil(Math.round(Math.min((changesScope ? 1.08 : 1) * (impact + ease), 10) * 1e5) / 1e4) / 10;
}
