import * as z from "zod";
import { PermanentError } from "../base/errors.ts";
import { evidenceSchema } from "../engine/evidence.ts";
import type { Reporter, StepOutcome } from "../engine/step.ts";
import { basisSchema } from "./disclosure.ts";
import { type RunAudience, reasonFor } from "./publish.ts";

/** What a step's experiment came to. */
export const conclusionSchema = z.object({
  verdict: evidenceSchema.shape.verdict,
  reason: z.string(),
  /** What `reason` rests on: by default, internal things. `plain` is for readers who may not see those. */
  basis: z.array(basisSchema).optional(),
  plain: z.string().optional(),
  evidence: z.string(),
});
export type Conclusion = z.infer<typeof conclusionSchema>;

/** Makes the conclusion the step's gate, and gives the run a reason that its readers may see. */
export async function endStepWith(context: RunAudience & Reporter, conclusion: Conclusion): Promise<StepOutcome> {
  const { verdict, evidence, basis = ["internal"], plain } = conclusion;
  const reason = await reasonFor(context, { summary: conclusion.reason, basis, plain, evidence });
  await context.report({ evidence: [evidence], reason });
  if (verdict === "error") throw new PermanentError(reason);
  return { status: "done", gate: verdict };
}
