import * as z from "zod";
import { toolCalls, turns } from "../../config/formula/formula.ts";
import { questionFields } from "../forecast/settings.ts";

// The `with` tables of the kinds of step. Apart from their code, so that validation and synthesis do not load it.

const limits = {
  max_turns: turns.default(30),
  max_tool_calls: toolCalls.default(60),
};

export { predictorSettings } from "../predictor/settings.ts";

export const agentSettings = z.strictObject({
  ...limits,
  category: z
    .string()
    .regex(/^[a-z0-9][a-z0-9_-]*$/i, "use letters, digits, - and _")
    .optional(),
});

export const forecastSettings = z.strictObject({
  max_turns: questionFields.maxTurns,
  max_tool_calls: questionFields.maxToolCalls,
  options: questionFields.options,
  category: agentSettings.shape.category.unwrap().default("forecast"),
});
