import { publishMetrics } from "../wiring/aws/metrics.ts";
import type { AwsRuntime } from "../wiring/aws/runtime.ts";
import type { Start } from "../wiring/aws/settings.ts";
import { findMissedRuns, refreshPage } from "../wiring/aws/upkeep.ts";
import { type Handler, lambdaHandler } from "./middleware.ts";

/** Called every half hour, and not by Scheduler, which it watches. */
export function upkeepHandler(runtime: AwsRuntime, starts: readonly Start[]): Handler<void> {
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
