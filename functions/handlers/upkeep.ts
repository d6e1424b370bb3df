import { findMissedRuns, refreshPage } from "../features/operate/upkeep.ts";
import { publishMetrics } from "../host/aws/listeners.ts";
import type { AwsRuntime } from "../host/aws/runtime.ts";
import type { Timing } from "../host/aws/settings.ts";
import { type Handler, lambdaHandler } from "./lambda.ts";

/** Called every half hour, and not by Scheduler, which it watches. */
export function upkeepHandler(runtime: AwsRuntime, starts: readonly Timing[]): Handler<void> {
  const { name, host, logger } = runtime;
  return lambdaHandler(runtime, async () => {
    try {
      const missed = await findMissedRuns(host, starts);
      for (const run of missed) logger.error("A scheduled run never started.", { ...run });
      publishMetrics(name, { RunsMissed: missed.length });
    } finally {
      if (await refreshPage(host, { name, starts })) logger.info("The page is refreshed.");
    }
  });
}
