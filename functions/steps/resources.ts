import { PermanentError } from "../base/errors.ts";
import { snapshot } from "../evaluator/resources.ts";
import { resourcesSettings } from "../evaluator/resources-settings.ts";
import { reasonFor } from "../ledger/publish.ts";
import { writeEvidence } from "../run/evidence.ts";
import type { StepContext, StepOutcome } from "../run/step.ts";
import type { Ports } from "./ports.ts";

/** Reads what the project could run out of, and holds each figure to its threshold. */
export async function run(context: StepContext, ports: Pick<Ports, "meters">): Promise<StepOutcome> {
  const settings = resourcesSettings.parse(context.step.with);
  const found = await snapshot(await ports.meters(settings.woodpecker_url), settings);
  context.signal.throwIfAborted();
  const evidence = await writeEvidence(context, { category: "resources", commit: null, ...found });
  const over = found.checks.filter(({ passed }) => !passed).map(({ name }) => name);
  const plain = {
    passed: "Every reading is within its threshold.",
    failed: `Past a threshold: ${over.join(", ")}.`,
    error: "A figure could not be read.",
  }[found.verdict];
  const reason = await reasonFor(context, { summary: found.summary, basis: ["internal"], plain, evidence });
  await context.report({ reason, evidence: [evidence] });
  if (found.verdict === "error") throw new PermanentError(reason);
  return { status: "done", gate: found.verdict };
}
