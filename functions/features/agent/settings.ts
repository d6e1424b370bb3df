import * as z from "zod";
import { toolCalls, turns } from "../../config/formula/formula.ts";

// Apart from the step, so that validation and synthesis do not load it.

export const agentSettings = z.strictObject({
  max_turns: turns.default(30),
  max_tool_calls: toolCalls.default(60),
  category: z
    .string()
    .regex(/^[a-z0-9][a-z0-9_-]*$/i, "use letters, digits, - and _")
    .optional(),
});
