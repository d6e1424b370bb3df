import * as z from "zod";
import { orElse } from "../../agent/answer.ts";
import { clip, oneLine } from "../../base/text.ts";
import { pickKey } from "./settings.ts";

/** How far a model's probabilities may be from adding up before they contradict each other. */
const TOLERANCE = 0.1;

const probability = z.number().min(0).max(1);

export const answerSchema = z.object({
  pick: z.string().min(1),
  confidence: probability,
  rationale: z.string(),
  analysis: z.string(),
  marketOdds: z.string(),
  /** By option, when the picks were given. */
  probabilities: z.record(z.string(), probability).optional(),
});
export type Answer = z.infer<typeof answerSchema>;

type Chance = { option: string; probability: number };
export type UncheckedAnswer = Omit<Answer, "probabilities"> & { probabilities?: Chance[] };

/** What the model is asked for. Ranges and picks are left to `checkAnswer`, which can say what was wrong. */
export function draftSchema(options: readonly string[]): z.ZodType<UncheckedAnswer> {
  const pick = options.length > 0 ? z.string().meta({ enum: [...options] }) : z.string();
  const draft = z.object({
    analysis: orElse(z.string(), "").describe(
      "3 to 5 sentences: the base rate, the news, the best case against, and why you differ from the market.",
    ),
    marketOdds: z
      .preprocess((odds) => (typeof odds === "number" ? String(odds) : (odds ?? "n/a")), z.string())
      .describe('The venue and the figure that a tool returned, such as "Kalshi: Yes 41%". "n/a" if there was none.'),
    pick: pick.describe("The outcome, as a short label from the question."),
    confidence: z.number().describe("From 0 to 1: the probability that the pick is right."),
    rationale: orElse(z.string(), "").describe("One sentence of at most 22 words."),
  });
  if (options.length === 0) return draft;
  const chances = z.array(z.object({ option: pick, probability: z.number() }));
  return draft.extend({
    probabilities: z.preprocess(asChances, chances).describe("One for each option, adding up to 1."),
  });
}

// Without structured output, models tend to write an object by option.
function asChances(value: unknown): unknown {
  if (Array.isArray(value)) return value;
  return Object.entries(value ?? {}).map(([option, probability]) => ({ option, probability }));
}

/** Nothing is guessed: a confidence of 85 is not read as 0.85, nor a pick bent to the nearest option. */
export function checkAnswer(
  draft: UncheckedAnswer,
  options: readonly string[],
): { answer: Answer } | { fault: string } {
  const { confidence, rationale, analysis, marketOdds } = draft;
  const said = oneLine(draft.pick);
  if (said === "") return { fault: "The model's pick is empty." };
  const pick = options.length > 0 ? options.find((option) => pickKey(option) === pickKey(said)) : said;
  if (pick === undefined) {
    return { fault: `The model's pick, ${clip(said, 80)}, is not one of the options: ${options.join(", ")}.` };
  }
  if (confidence < 0 || confidence > 1) return { fault: `The model's confidence, ${confidence}, is not from 0 to 1.` };
  const answer = {
    pick,
    confidence,
    rationale: oneLine(rationale),
    analysis: oneLine(analysis),
    marketOdds: oneLine(marketOdds) || "n/a",
  };
  if (options.length === 0) return { answer };
  const probabilities = spread(answer, draft.probabilities ?? [], options);
  return typeof probabilities === "string" ? { fault: probabilities } : { answer: { ...answer, probabilities } };
}

/** The pick keeps its confidence, and the other options share the rest in the model's proportions. */
function spread(answer: Answer, chances: Chance[], options: readonly string[]): Record<string, number> | string {
  const { pick, confidence } = answer;
  const given = new Map(chances.map((chance) => [pickKey(chance.option), chance.probability]));
  if ([...given.values()].some((value) => value < 0 || value > 1)) return "A probability is not from 0 to 1.";
  if (Math.abs((given.get(pickKey(pick)) ?? confidence) - confidence) > TOLERANCE) {
    return `The model's confidence, ${confidence}, contradicts the probability that it gave ${pick}.`;
  }
  const others = options.filter((option) => option !== pick);
  const missing = others.filter((option) => !given.has(pickKey(option)));
  if (missing.length > 1) return `The model gave no probability for ${missing.join(", ")}.`;
  const rest = 1 - confidence;
  const stated = others.reduce((sum, option) => sum + (given.get(pickKey(option)) ?? 0), 0);
  const remainder = missing.length > 0 ? Math.max(0, rest - stated) : 0;
  const total = stated + remainder;
  if (Math.abs(total - rest) > TOLERANCE) {
    return `The model's probabilities add up to ${(total + confidence).toFixed(2)}, not 1.`;
  }
  const share = (option: string): number =>
    total === 0 ? 1 / others.length : (given.get(pickKey(option)) ?? remainder) / total;
  return Object.fromEntries(
    options.map((option) => [option, option === pick ? confidence : Number((rest * share(option)).toFixed(4))]),
  );
}
