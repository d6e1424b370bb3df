import type { Tracker } from "../../adapters/forge/forge.ts";
import type { RepoSource } from "../../adapters/repo/repo.ts";
import type { StepContext, StepOutcome } from "../../engine/step.ts";
import { describeCounts } from "../../issues/history.ts";
import { Ledger } from "../../issues/ledger.ts";

interface Needs {
  tracker(): Promise<Tracker>;
  repo(): Promise<{ main: RepoSource }>;
}

/** Finds out what would stop the run while that is still free, and reads the track record for the steps after it. */
export async function run(context: StepContext, ports: Needs): Promise<StepOutcome> {
  const tracker = await ports.tracker();
  const { main } = await ports.repo();
  await context.commit(() => main.pin());
  const ledger = await Ledger.open(context, tracker, "write");
  // Here as well as after filing, since a run that finds nothing changed never gets that far.
  if (!context.dryRun) await ledger.closeDuplicates();
  const reason = `Earlier predictions: ${describeCounts(ledger.history)}.`;
  context.log.info(reason);
  await context.report({ reason });
  return { status: "done" };
}
