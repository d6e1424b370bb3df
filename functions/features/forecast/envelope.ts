import * as z from "zod";
import type { Failure, Tally } from "../../agent/options.ts";
import { clip } from "../../base/text.ts";
import { usageSchema } from "../../engine/result.ts";
import { type Answer, answerSchema, unseenIn } from "./answer.ts";

const TRACE_OUTPUT_CHARACTERS = 1500;

export const envelopeSchema = z.object({
  model: z.string(),
  question: z.string(),
  /** The answer as one line of JSON. Empty for an abstention. */
  finalText: z.string(),
  trace: z.array(
    z.object({
      tool: z.string(),
      input: z.string(),
      output: z.string().max(TRACE_OUTPUT_CHARACTERS),
      isError: z.boolean(),
    }),
  ),
  turnReason: z.enum(["completed", "max_turns", "budget", "no_progress", "aborted", "error"]),
  error: z.string().optional(),
  usage: usageSchema,
  answer: answerSchema.nullable(),
  /** The addresses that tools returned. */
  sources: z.array(z.string()),
  /** Present when the answer holds odds or links that no tool returned. */
  unseen: z.object({ odds: z.array(z.string()), links: z.array(z.string()) }).optional(),
});
export type Envelope = z.infer<typeof envelopeSchema>;

const TRACE_NAMES: ReadonlyMap<string, string> = new Map([
  ["web_search", "WebSearch"],
  ["web_fetch", "WebFetch"],
  ["exa_search", "ExaSearch"],
  ["exa_answer", "ExaAnswer"],
  ["exa_read", "ExaReadUrls"],
  ["x_search", "SearchX"],
  ["prediction_markets", "PredictionMarket"],
  ["coin_price", "TradingMarket"],
  ["price_history", "TradingSignal"],
  ["token_price", "DeFiLlamaPrice"],
]);

/** The name that readers of the envelope know a tool by. */
export function traceName(tool: string): string {
  return TRACE_NAMES.get(tool) ?? tool;
}

/** JSON leaves these characters bare, and some readers end a line at them. */
export function jsonLine(value: unknown): string {
  return JSON.stringify(value).replace(
    /[\u0085\u2028\u2029]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/**
 * None of the model's own text goes into `finalText`: callers take the first thing there that looks like a pick,
 * which could be a draft, or an answer that was rejected.
 */
export function envelopeOf(
  { model, question }: Pick<Envelope, "model" | "question">,
  tally: Tally,
  ending: { answer: Answer } | Pick<Failure, "reason" | "message">,
): Envelope {
  const answer = "answer" in ending ? ending.answer : null;
  const unseen = answer && unseenIn(answer, tally);
  return {
    model,
    question,
    finalText: answer ? jsonLine(answer) : "",
    trace: tally.trail
      .filter(({ overBudget }) => !overBudget)
      .map(({ tool, input, output, isError }) => ({
        tool: traceName(tool),
        input: JSON.stringify(input ?? {}),
        output: clip(output, TRACE_OUTPUT_CHARACTERS),
        isError,
      })),
    ...("answer" in ending ? { turnReason: "completed" } : { turnReason: ending.reason, error: ending.message }),
    usage: tally.usage,
    answer,
    sources: tally.urls,
    ...(unseen && unseen.odds.length + unseen.links.length > 0 && { unseen }),
  };
}
