import { Rule, Schedule } from "aws-cdk-lib/aws-events";
import { LambdaFunction as FunctionTarget } from "aws-cdk-lib/aws-events-targets";
import type { Construct } from "constructs";
import { awsNames } from "../functions/host/aws/names.ts";
import { needsOf } from "./grants.ts";
import { type Shared, Worker } from "./worker.ts";

/** The function that looks for runs that never started, and refreshes the page. It reaches only the store. */
export function createUpkeep(scope: Construct, shared: Shared): void {
  const { name } = shared.blueprint;
  const deadLetterQueue = shared.alerts.lostEvents;
  const worker = new Worker(scope, "Upkeep", {
    shared,
    functionName: awsNames.upkeepFunction(name),
    description: "Goblin: looks for runs that never started, and refreshes the page",
    entry: "upkeep",
    size: { memoryMb: 1024, timeoutSeconds: 900 },
    needs: needsOf([]),
    projects: [],
    deadLetterQueue,
  });
  // A rule, so that it still runs when Scheduler does not.
  new Rule(worker, "Rule", {
    description: `Goblin: the upkeep of ${name}`,
    schedule: Schedule.cron({ minute: "25,55" }),
    targets: [new FunctionTarget(worker.function, { deadLetterQueue })],
  });
}
