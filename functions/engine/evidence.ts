import * as z from "zod";
import { writeJson } from "../adapters/store/json.ts";
import { utcDay } from "../base/clock.ts";
import { tryParseJson } from "../base/schema.ts";
import { decodeText } from "../base/text.ts";
import { keys } from "./keys.ts";
import type { RunInfo, Services } from "./step.ts";

/**
 * Why a check's result settles nothing. `broken`: a fixture, hook, teardown or import failed. `unclear`: the report
 * does not tell that from a failure of the test. `flaky`: it both failed and passed. `once`: no second run reached it.
 */
const doubtSchema = z.enum(["broken", "unclear", "flaky", "once"]);
export type Doubt = z.infer<typeof doubtSchema>;

export const checkSchema = z.object({
  name: z.string(),
  passed: z.boolean(),
  detail: z.string(),
  doubt: doubtSchema.optional(),
  /** A figure held to a bound, so that passing says as much as failing. */
  measured: z.boolean().optional(),
  /** The test's bare name, where `name` does not show where that begins. */
  title: z.string().optional(),
});
export type Check = z.infer<typeof checkSchema>;

export const evidenceSchema = z.object({
  schemaVersion: z.literal(1),
  category: z.string(),
  project: z.string(),
  formula: z.string(),
  runId: z.string(),
  /** The id of the step that wrote it. */
  step: z.string().optional(),
  /** Differs each time the step does its work again, such as after a redrive. */
  attempt: z.string().optional(),
  /** Null for evidence that is not about the code. */
  commit: z.string().nullable(),
  startedAt: z.string(),
  finishedAt: z.string(),
  verdict: z.enum(["passed", "failed", "error"]),
  summary: z.string(),
  checks: z.array(checkSchema),
  data: z.unknown(),
  /** Set when its details come from public sources alone. Otherwise strangers see only its checks' names and results. */
  public: z.boolean().optional(),
});
export type Evidence = z.infer<typeof evidenceSchema>;

export type NewEvidence = Omit<
  Evidence,
  "schemaVersion" | "project" | "formula" | "runId" | "step" | "startedAt" | "finishedAt"
>;

export type EvidenceAuthor = RunInfo & Pick<Services, "store" | "clock" | "redactor">;

const authorSchema = evidenceSchema.pick({ runId: true, step: true, attempt: true });

/**
 * Stores the step's evidence under the first free name of the run's day, and returns that name, such as
 * `evidence/predictor/2026-12-25-2.json`. Nothing is overwritten: a retried step gets the name of its earlier file.
 */
export async function writeEvidence(context: EvidenceAuthor, content: NewEvidence): Promise<string> {
  const { store, project, runId, step, startedAt } = context;
  const evidence: Evidence = {
    schemaVersion: 1,
    category: content.category,
    project: project.name,
    formula: context.formula.name,
    runId,
    step: step.id,
    attempt: content.attempt,
    commit: content.commit,
    startedAt,
    finishedAt: context.clock.now().toISOString(),
    verdict: content.verdict,
    ...(content.public && { public: true }),
    ...context.redactor.redactJson({ summary: content.summary, checks: content.checks, data: content.data ?? null }),
  };
  for (let nth = 1; ; nth++) {
    const name = `${content.category}/${utcDay(new Date(startedAt))}${nth === 1 ? "" : `-${nth}`}.json`;
    const key = keys.evidence(project.name) + name;
    if (await writeJson(store, key, evidence, { ifAbsent: true })) return `evidence/${name}`;
    const taken = await store.get(key);
    const author = taken && tryParseJson(decodeText(taken.body), authorSchema);
    if (author?.runId === runId && author.step === step.id && author.attempt === content.attempt)
      return `evidence/${name}`;
  }
}
