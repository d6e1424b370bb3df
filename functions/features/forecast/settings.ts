import * as z from "zod";
import { InputError } from "../../base/errors.ts";
import { firstFault } from "../../base/schema.ts";
import { toolCalls, turns } from "../../config/formula/formula.ts";

export const DEFAULT_CATEGORY = "forecast";
const DEFAULT_TURNS = 8;
const DEFAULT_TOOL_CALLS = 6;
const MAX_QUESTION_CHARACTERS = 20_000;
const MAX_OPTIONS = 100;
export const MAX_OPTION_CHARACTERS = 200;

/** Picks that differ only in letter case or spacing are the same pick. */
export function pickKey(pick: string): string {
  return pick.normalize("NFKC").toLowerCase().replace(/\s+/g, " ").trim();
}

function text(longest: number): z.ZodString {
  return z.string("give it as text").trim().min(1, "it is empty").max(longest, `use at most ${longest} characters`);
}

/** The flags of `goblin predict`, and the arguments of `predict()`. */
export const questionSchema = z.object({
  model: text(200),
  question: text(MAX_QUESTION_CHARACTERS),
  options: z
    .array(text(MAX_OPTION_CHARACTERS))
    .max(MAX_OPTIONS, `give at most ${MAX_OPTIONS}`)
    .refine((options) => options.length !== 1, "give two or more, or none")
    .refine((options) => new Set(options.map(pickKey)).size === options.length, "two of them are the same")
    .default([]),
  maxTurns: turns.default(DEFAULT_TURNS),
  maxToolCalls: toolCalls.default(DEFAULT_TOOL_CALLS),
  maxSpend: z.number("use an amount in USD, such as 0.50").positive("use an amount above 0").optional(),
});
export type ForecastRequest = z.output<typeof questionSchema>;

/** The `with` table of a forecast step. */
export const forecastSettings = z.strictObject({
  max_turns: questionSchema.shape.maxTurns,
  max_tool_calls: questionSchema.shape.maxToolCalls,
  options: questionSchema.shape.options,
  category: z
    .string()
    .regex(/^[a-z0-9][a-z0-9_-]*$/i, "use letters, digits, - and _")
    .default(DEFAULT_CATEGORY),
});

export function parseQuestion(question: string, place: string): string {
  const parsed = questionSchema.shape.question.safeParse(question);
  if (!parsed.success) throw new InputError(`${place} is the question to forecast: ${firstFault(parsed.error)}.`);
  return parsed.data;
}
