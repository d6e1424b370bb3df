import * as z from "zod";

// A formula as it is written. The descriptions are what an editor shows.

export const MAX_STEPS = 50;
export const MAX_VARIABLES = 50;
const MAX_CONTEXT_FILES = 100;
export const MAX_NAME_LENGTH = 48;
export const MAX_PATTERN_LENGTH = 500;
/** The longest that a Step Functions execution can last: a year. */
const MAX_TIMEOUT_MINUTES = 365 * 24 * 60;

/** Fit for a store key and for the name of a function, a state or a state machine. */
const name = z
  .string()
  .max(MAX_NAME_LENGTH)
  .regex(/^[A-Za-z0-9][A-Za-z0-9_-]*$/, "use letters, digits, - and _, starting with a letter or digit");

const scalar = z.union([z.string(), z.number(), z.boolean()], "use text, a number, true or false");

export const VARIABLE_NAME = /^[A-Za-z_][A-Za-z0-9_-]{0,63}$/;

export const variableKeys = z.object({
  description: z.string().optional().describe("What the variable means. The predictor reads this to choose a value."),
  required: z.boolean().optional().describe("Refuse to run without a value."),
  default: scalar.optional().describe("The value when neither the project nor the run gives one."),
  enum: z.array(scalar).min(1).optional().describe("The only values allowed."),
  pattern: z.string().max(MAX_PATTERN_LENGTH).optional().describe("An RE2 expression that the whole value must match."),
});

export const stepKeys = z.object({
  id: name.describe("Unique in the formula. Projects use it to give the step settings."),
  title: z.string().optional().describe("Shown while the step runs. The id by default."),
  description: z.string().optional().describe("The prompt, for a step that has one."),
  needs: z
    .union([z.array(z.string()).max(MAX_STEPS), z.string()], 'use a list of step ids, like ["preflight"]')
    .optional()
    .describe("The ids of the steps that run first. The step above by default."),
  uses: z.string().optional().describe("The kind of step."),
  with: z.record(z.string(), z.unknown()).optional().describe("The settings of that kind."),
  when: z.enum(["passed", "failed"]).optional().describe("Run only when the gate's result so far is this."),
});

export const contextKeys = z.object({
  files: z
    .array(z.string().min(1))
    .max(MAX_CONTEXT_FILES)
    .optional()
    .describe("Files that the model is given to read."),
});

export const formulaKeys = z.object({
  name: name.optional().describe("What commands and goblin.toml call the formula. Required."),
  formula: name.optional().describe("Another spelling of name."),
  description: z.string().optional().describe("What the formula does."),
  version: z.union([z.number(), z.string()], "use a number or text").optional().describe("Your own revision number."),
  model: z.string().min(1).optional().describe("A model id or alias, unless the project names one."),
  schedule: z.string().optional().describe("Five-field cron, in UTC."),
  exclusive: z
    .union([name, z.boolean()], "use the name of a group, or true")
    .optional()
    .describe('Formulas of one group never overlap. true is the group "default".'),
  dispatchable: z.boolean().optional().describe("Whether an action issue may start it. False by default."),
  min_memory_mb: z.number().min(0).optional().describe("A local run skips when the host has less free memory."),
  timeout_minutes: z
    .number()
    .positive()
    .max(MAX_TIMEOUT_MINUTES)
    .optional()
    .describe("The longest that a run may take."),
});

export const formulaFileSchema = formulaKeys
  .extend({
    context: contextKeys.loose().optional().describe("What the model knows before it starts."),
    vars: z.record(z.string().regex(VARIABLE_NAME), variableKeys.loose()).optional().describe("Variables, by name."),
    steps: z.array(stepKeys.loose()).min(1).max(MAX_STEPS).describe("The steps. They run one at a time."),
  })
  .loose()
  .refine((file) => file.name !== undefined || file.formula !== undefined, { path: ["name"], error: "give it a name" })
  .meta({ title: "Goblin formula", anyOf: [{ required: ["name"] }, { required: ["formula"] }] });
