import * as z from "zod";

// A formula once it is read and checked. Plain JSON: a deployment carries it.

const variableSchema = z.object({
  description: z.string().optional(),
  required: z.boolean(),
  default: z.string().optional(),
  enum: z.array(z.string()).optional(),
  pattern: z.string().optional(),
});
export type Variable = z.infer<typeof variableSchema>;

const stepSchema = z.object({
  id: z.string(),
  title: z.string(),
  /** The prompt, for a step that has one. */
  description: z.string(),
  /** The name of its kind. */
  uses: z.string(),
  with: z.record(z.string(), z.unknown()),
  when: z.enum(["passed", "failed"]).optional(),
});
export type Step = z.infer<typeof stepSchema>;

export const formulaSchema = z.object({
  name: z.string(),
  description: z.string(),
  model: z.string().optional(),
  /** Five-field cron, UTC. */
  schedule: z.string().optional(),
  /** The name of its group. */
  exclusive: z.string().optional(),
  dispatchable: z.boolean(),
  minMemoryMb: z.number().optional(),
  timeoutMinutes: z.number().optional(),
  contextFiles: z.array(z.string()),
  vars: z.record(z.string(), variableSchema),
  /** In running order, which meets every `needs`. */
  steps: z.array(stepSchema),
});
export type Formula = z.infer<typeof formulaSchema>;

/** A formula made ready for one run: variables checked and filled in, the project's settings laid over each step. */
export interface BoundFormula extends Formula {
  values: Record<string, string>;
}

/** A formula's steps, with a project's settings, which go by step id, laid over their own. */
export function stepsWith(formula: Formula | undefined, settings: Record<string, Step["with"]> = {}): Step[] {
  return (formula?.steps ?? []).map((step) => ({ ...step, with: { ...step.with, ...settings[step.id] } }));
}

/** What validation needs to know about a kind of step. */
export interface KindSpec {
  name: string;
  /** A strict object: an unknown key of `with` is an error. */
  settings: z.ZodObject;
  /** The names of what it may touch besides the store. */
  ports: readonly PropertyKey[];
}

export function usesPort(formula: Formula, port: string, kinds: readonly KindSpec[]): boolean {
  return formula.steps.some(({ uses }) => kinds.find(({ name }) => name === uses)?.ports.includes(port));
}

const MAX_TURNS = 200;
const MAX_TOOL_CALLS = 500;

function wholeNumber(least: number, most: number): z.ZodNumber {
  const fix = `use a whole number from ${least} to ${most}`;
  return z.number(fix).int(fix).min(least, fix).max(most, fix);
}

/** `max_turns` and `max_tool_calls`, for whatever asks a model. Each gives its own default. */
export const turns = wholeNumber(1, MAX_TURNS);
export const toolCalls = wholeNumber(0, MAX_TOOL_CALLS);
