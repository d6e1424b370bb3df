import { withViem } from "../../adapters/chain/with-viem.ts";
import type { Forge } from "../../adapters/forge/forge.ts";
import { messageOf, PermanentError } from "../../base/errors.ts";
import { OvertakenError } from "../../engine/state.ts";
import type { StepContext, StepOutcome } from "../../engine/step.ts";
import { findingsOf } from "./record.ts";

interface Needs {
  forges(): Promise<{ main: Forge } | undefined>;
}

/** Proposes the red team's new attacks as regression tests. A token that may not costs a warning, and not the verdict. */
export async function run(context: StepContext, needs: Needs): Promise<StepOutcome> {
  const findings = await findingsOf(context).load();
  const forges = findings?.attacks.length ? await needs.forges() : undefined;
  if (!findings || !forges) return { status: "done" };
  const { promote } = await withViem(() => import("./promote.ts"));
  try {
    const reason = await promote(context, forges.main, findings);
    context.log.info(reason);
    await context.report({ reason });
  } catch (error) {
    if (!(error instanceof PermanentError) || error instanceof OvertakenError || context.signal.aborted) throw error;
    context.log.warn(`Could not propose the attacks, which stay in the store: ${messageOf(error)}`);
  }
  return { status: "done" };
}
