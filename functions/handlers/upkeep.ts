import type { Timing } from "../engine/site.ts";
import type { Troubled } from "../engine/troubles.ts";
import { findMissedRuns, refreshPage } from "../features/operate/upkeep.ts";
import { publishMetrics } from "../host/aws/listeners.ts";
import type { AwsRuntime } from "../host/aws/runtime.ts";
import { type Handler, lambdaHandler } from "./lambda.ts";

/** Called every half hour, and not by Scheduler, which it watches. */
export function upkeepHandler(runtime: AwsRuntime, starts: readonly Timing[]): Handler<void> {
  const { name, clients, logger } = runtime;
  const needs = { ...clients, kinds: clients.registry, starts };
  async function render(status: { troubled: Troubled[]; flags: string }): Promise<string> {
    const [{ deployedPage }, { scoreSources }] = await Promise.all([
      import("../features/scores/page/page.ts"),
      import("../host/scores.ts"),
    ]);
    return deployedPage(scoreSources(clients), status);
  }
  return lambdaHandler(runtime, async () => {
    try {
      const missed = await findMissedRuns(needs);
      for (const run of missed) logger.error("A scheduled run never started.", { ...run });
      publishMetrics(name, { RunsMissed: missed.length });
    } finally {
      if (await refreshPage(needs, { name, render })) logger.info("The page is refreshed.");
    }
  });
}
