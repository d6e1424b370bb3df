import * as z from "zod";
import type { Failure, Tally } from "../../agent/options.ts";
import { clip } from "../../base/text.ts";
import { usageSchema } from "../../engine/result.ts";
import { type Answer, answerSchema } from "./answer.ts";

/** In percentage points: 61.5% may be quoted as 61% or 62%. */
const ROUNDING = 0.51;
const VENUES = /polymarket|kalshi|manifold/g;
const LINK = /https?:\/\/[^\s<>"'`\]|]+/gi;
// 62%, 62 percent, 62¢ and 0.62 are one price.
const PRICE = /(?<![\d.])(?:(\d{1,3}(?:\.\d{1,4})?) ?(?:%|¢|c\b|cents?\b|per ?cent\b)|(0\.\d{1,4})(?!\d))/gi;
// Bookmakers write +150, 5/2 or 2.50.
const BOOKMAKER_ODDS = /(?<![\w./$-])(?:[+-]\d{3,5}|\d{1,3}\/\d{1,2}|[1-9]\d?\.\d\d)(?![\w/%¢]| %)/g;

export interface Unseen {
  odds: string[];
  links: string[];
}

/** The odds in `marketOdds`, and the links anywhere in the answer, that no tool returned. */
export function unseenIn(answer: Answer, { trail, urls }: Pick<Tally, "trail" | "urls">): Unseen {
  const outputs = trail.filter(({ isError }) => !isError).map(({ output }) => output);
  const known = new Set([...urls, ...outputs.flatMap(linksIn)].map(linkKey));
  const written = [answer.pick, answer.rationale, answer.analysis, answer.marketOdds].flatMap(linksIn);
  const lines = outputs.flatMap((output) => output.toLowerCase().split("\n"));
  const clauses = answer.marketOdds.replace(LINK, "").split(";");
  return {
    odds: [...new Set(clauses.flatMap((clause) => unseenOdds(clause, lines)))],
    links: [...new Set(written.filter((link) => !known.has(linkKey(link))))],
  };
}

/** A figure credited to a venue has to stand on a line that names that venue. */
function unseenOdds(clause: string, lines: string[]): string[] {
  const venues = clause.toLowerCase().match(VENUES);
  const source = (venues ? lines.filter((line) => venues.some((venue) => line.includes(venue))) : lines).join("\n");
  const seen = pricesIn(source);
  const prices = pricesIn(clause).filter(({ points }) => !seen.some((it) => Math.abs(it.points - points) <= ROUNDING));
  const quoted = (clause.match(BOOKMAKER_ODDS) ?? []).filter((odds) => !source.includes(odds));
  return [...prices.map(({ text }) => text), ...quoted];
}

function pricesIn(text: string): { text: string; points: number }[] {
  return [...text.matchAll(PRICE)].map(([found, points, fraction]) => ({
    text: found,
    points: points === undefined ? Number(fraction) * 100 : Number(points),
  }));
}

function linksIn(text: string): string[] {
  return (text.match(LINK) ?? []).map((link) => {
    // A closing bracket belongs to the link only when the link opened one.
    const trailing = link.includes("(") ? ".,;:!?" : ".,;:!?)";
    let end = link.length;
    while (trailing.includes(link.charAt(end - 1))) end--;
    return link.slice(0, end);
  });
}

function linkKey(link: string): string {
  if (!URL.canParse(link)) return link;
  const { host, pathname, search } = new URL(link);
  return host.replace(/^www\./, "") + pathname.replace(/\/$/, "") + search;
}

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
