import * as z from "zod";
import {
  amountSchema,
  hasDistinctNames,
  isReading,
  readingFields,
  readingSchema,
} from "../../adapters/chain/notation.ts";
import { toolCalls, turns } from "../../config/formula/formula.ts";
import { secretFor } from "../../config/secrets.ts";
import { environmentFields, jobMinutes, shellCommand, shellText } from "../../jobs/settings.ts";

const MAX_INVARIANTS = 100;

const path = z
  .string()
  .regex(/^(?!\/)(?!(?:.*\/)?\.\.(?:\/|$))[^\0\\]{1,500}$/, "use a path inside the checkout")
  .transform((written) => written.replace(/^(?:\.\/)+|\/+$/g, ""));

const bound = z
  .union([amountSchema, z.boolean(), readingSchema], "use a whole number in quotes, true, false, or another reading")
  .optional();

const invariantSchema = z
  .strictObject({
    name: z.string().min(1).max(100),
    description: z.string().max(2000).optional(),
    ...readingFields,
    min: bound,
    max: bound,
    equals: bound,
    command: shellCommand.optional(),
  })
  .refine(({ name: _name, description: _description, command, ...view }) => {
    if (command !== undefined) return Object.keys(view).length === 0;
    return isReading(view) && (view.min ?? view.max ?? view.equals) !== undefined;
  }, "give either a command, or a reading (balance, or to and fn) with min, max or equals");
export type Invariant = z.infer<typeof invariantSchema>;

/** The `with` table of a red-team step. */
export const redTeamSettings = z.strictObject({
  setup: shellText.optional(),
  teardown: shellText.optional(),
  ...environmentFields,
  anvil: shellCommand.default("anvil"),
  port: z.number().int().min(1).max(65_535).optional(),
  deploy: shellCommand,
  addresses: path.optional(),
  abis: z.array(path).max(50).default(["out", "artifacts"]),
  invariants: z
    .array(invariantSchema)
    .min(1)
    .max(MAX_INVARIANTS)
    .refine(hasDistinctNames, "give each invariant its own name"),
  attacks: path.pipe(z.string().regex(/^[\w-][\w./-]*$/, "use a folder, like test/attacks")).default("attacks"),
  solc: shellCommand.optional(),
  disclose: z.boolean().default(false),
  model_key: secretFor("model").default("ANTHROPIC_API_KEY"),
  max_turns: turns.default(60),
  max_tool_calls: toolCalls.default(200),
  search_minutes: z.number().positive().max(600).default(30),
  timeout_minutes: jobMinutes.default(60),
});
export type RedTeamSettings = z.infer<typeof redTeamSettings>;
