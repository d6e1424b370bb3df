import { z } from "zod";
import { clip } from "../../base/text.ts";
import { issueSchema } from "../../forge/forge.ts";
import { formulaSchema } from "../../formula/formula.ts";
import type { History } from "../../ledger/history.ts";
import { markerSchema, splitMarker } from "../../ledger/marker.ts";
import { STATUSES } from "../../ledger/triage.ts";
import type { Checked } from "../gate/check.ts";
import type { Decision, GateRules } from "../gate/gate.ts";
import { Memory } from "../gate/memory.ts";
import { placesOf } from "../gate/proof.ts";
import type { Quotable, Span } from "../gate/quotable.ts";
import { COMPARED_CHARACTERS } from "../gate/wording.ts";
import { citationSchema } from "../plan.ts";
import { NEAREST_ISSUES } from "../second-opinion.ts";
import { withheldFindingSchema } from "../withheld.ts";

/** Wider than the longest line that the gate treats as one passage. */
const AROUND = { lines: 1, characters: 400 };
const PLACES_EACH = 3;

const fateSchema = z.object({
  outcome: z.enum(["prediction", "prediction and action", "rejected"]),
  reason: z.string().optional(),
  supersedes: z.number().optional(),
});
export type Fate = z.infer<typeof fateSchema>;

/** What the gate read during a run, as far as it bore on the plan. Its size follows the plan's, not the project's. */
export const tapeSchema = z.object({
  schemaVersion: z.literal(1),
  isPublic: z.boolean(),
  rules: z.object({
    maxIssues: z.number(),
    exploitProbability: z.number(),
    formulas: z.array(formulaSchema),
    canConceal: z.boolean().optional(),
    backlog: z.object({ waiting: z.number(), most: z.number() }).optional(),
    /** Those that the plan repeated. */
    withheld: z.array(withheldFindingSchema).optional(),
  }),
  /** In the plan's order. One with no proofs failed on its own, for the reason in its fate. */
  findings: z.array(
    z.object({
      fate: fateSchema,
      proofs: z.array(citationSchema.extend({ excerpt: z.number().optional() })).optional(),
      otherCases: z.array(z.number()).optional(),
      isInternal: z.boolean().optional(),
    }),
  ),
  /** One for each cited source, redacted. */
  excerpts: z.array(z.string()),
  issues: z.array(
    z.object({
      issue: issueSchema,
      marker: markerSchema.optional(),
      status: z.enum(STATUSES).optional(),
      trusted: z.boolean().default(true),
    }),
  ),
  issuesInAll: z.number(),
});
export type Tape = z.infer<typeof tapeSchema>;

export function fateOf(fate: Decision["fates"][number]): Fate {
  if (typeof fate === "string") return { outcome: "rejected", reason: fate };
  return { outcome: fate.experiment ? "prediction and action" : "prediction", supersedes: fate.supersedes };
}

interface Judgement {
  checked: readonly Checked[];
  history: History;
  rules: GateRules;
  decision: Decision;
}

function issuesOf({ checked, history, rules, decision }: Judgement): Tape["issues"] {
  const sound = checked.filter((item) => "proofs" in item);
  const memory = sound.length > 0 ? new Memory(history, rules.runId) : undefined;
  const nearest = sound.flatMap((item) => memory?.nearest(item, NEAREST_ISSUES) ?? []);
  const numbers = new Set([...decision.consulted, ...nearest.map(({ entry }) => entry.issue.number)]);
  return [...numbers].flatMap((number) => {
    const entry = history.entries.get(number);
    if (!entry) return [];
    const { issue, marker, trusted } = entry;
    const { text } = splitMarker(issue.body);
    // The gate looks for a quote in the whole of an issue that has no citations.
    const body = !marker && decision.consulted.has(number) ? text : clip(text, COMPARED_CHARACTERS + 1);
    const status = history.predictions.find((prediction) => prediction.issue === issue)?.status;
    return [{ issue: { ...issue, body }, marker, status, trusted }];
  });
}

export function recordTape(judgement: Judgement): Tape {
  const { checked, history, rules, decision } = judgement;
  const issues = issuesOf(judgement);
  const withheld = (rules.withheld ?? []).filter(({ key }) => decision.withheld.some(({ repeats }) => repeats === key));
  const remembered = [...issues.map(({ marker }) => marker), ...withheld].flatMap((known) => known?.citations ?? []);
  const spans = new Map<Quotable, Span[]>();
  for (const proof of checked.flatMap((item) => ("proofs" in item ? item.proofs : []))) {
    if (!proof.found) continue;
    const { text, span } = proof.found;
    // Without the passages that earlier issues cite, those would seem to have changed.
    const earlier = spans.has(text) ? [] : remembered.filter(({ ref }) => ref === proof.ref);
    const places = earlier.flatMap((old) =>
      placesOf(old, proof)
        .sort((a, b) => Number(text.hash(b) === old.hash) - Number(text.hash(a) === old.hash))
        .slice(0, PLACES_EACH),
    );
    spans.set(text, [...(spans.get(text) ?? []), span, ...places]);
  }
  const texts = [...spans.keys()];
  const { maxIssues, exploitProbability, formulas, canConceal, backlog } = rules;
  return {
    schemaVersion: 1,
    isPublic: history.isPublic,
    rules: {
      maxIssues,
      exploitProbability,
      canConceal,
      backlog,
      withheld: withheld.length > 0 ? withheld : undefined,
      formulas: formulas.map((it) => ({ ...it, steps: [] })),
    },
    findings: checked.map((item, place) => ({
      fate: fateOf(decision.fates[place] ?? ""),
      isInternal: item.isInternal,
      ...("proofs" in item && {
        proofs: item.proofs.map(({ source, ref, quote, found }) => ({
          source,
          ref,
          quote,
          excerpt: found && texts.indexOf(found.text),
        })),
        otherCases: item.otherCases,
      }),
    })),
    excerpts: [...spans].map(([text, cited]) => text.excerpt(cited, AROUND)),
    issues,
    issuesInAll: history.entries.size,
  };
}
