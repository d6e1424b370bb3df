import { randomUUID } from "node:crypto";
import {
  DescribeExecutionCommand,
  type DescribeExecutionOutput,
  DescribeStateMachineCommand,
  RedriveExecutionCommand,
  SFNClient,
  StartExecutionCommand,
} from "@aws-sdk/client-sfn";
import { type Clock, SECOND } from "../../base/clock.ts";
import { InputError, PermanentError, RetryableError } from "../../base/errors.ts";
import { tryParseJson } from "../../base/schema.ts";
import type { ExecutionInput } from "../../engine/protocol.ts";
import { runResultSchema } from "../../engine/result.ts";
import type { EndedRun, PendingRun, Watcher } from "../../engine/site.ts";
import { type RunState, summarise } from "../../engine/state.ts";
import { progressOf } from "../../features/operate/start.ts";
import { type AwsAccount, explained, unless } from "./account.ts";
import { failureOf } from "./step-functions.ts";

const FIRST_POLL_MS = 250;
const SLOWEST_POLL_MS = 3 * SECOND;
/** How many polls in a row may fail, or not yet show the execution. */
const MAX_MISSES = 10;

function causeOf({ status, ...execution }: DescribeExecutionOutput): string {
  if (status === "ABORTED") return "The run was stopped.";
  if (status === "TIMED_OUT") return "The run took longer than its timeout_minutes.";
  return failureOf(execution) ?? "The execution failed.";
}

interface Executions {
  isDeployed(formula: string): Promise<boolean>;
  isRunning(arn: string): Promise<boolean>;
  start(formula: string, input: ExecutionInput, watcher: Watcher): Promise<EndedRun | PendingRun>;
  redrive(state: RunState, watcher: Watcher): Promise<EndedRun | PendingRun>;
}

export function executionsOf(account: AwsAccount, clock: Clock): Executions {
  const client = new SFNClient(account.config);

  function describe(executionArn: string): Promise<DescribeExecutionOutput | undefined> {
    const asked = unless("ExecutionDoesNotExist", client.send(new DescribeExecutionCommand({ executionArn })));
    return explained(asked, executionArn, "states:DescribeExecution");
  }

  /** Step Functions may go on showing an execution as it was before its `redrives`th redrive, or not at all. */
  async function follow(
    { arn, project, redrives }: { arn: string; project: string | undefined; redrives: number },
    { log, signal, detach }: Watcher,
  ): Promise<EndedRun | PendingRun> {
    const progress = progressOf(account.store, { project, execution: arn, log });
    let misses = 0;
    for (let pause = FIRST_POLL_MS; !detach && !signal?.aborted; pause = Math.min(SLOWEST_POLL_MS, pause * 1.5)) {
      try {
        const described = await describe(arn);
        if (!described || (described.redriveCount ?? 0) < redrives)
          throw new RetryableError(`AWS does not show ${arn}.`);
        const state = await progress();
        misses = 0;
        const result = tryParseJson(described.output ?? "", runResultSchema);
        if (result) return result;
        if (described.status !== "RUNNING") {
          if (!state) throw new PermanentError(causeOf(described));
          return summarise(state, clock.now(), { outcome: "error", reason: causeOf(described) });
        }
      } catch (error) {
        if (!(error instanceof RetryableError)) throw error;
        if (++misses === MAX_MISSES)
          throw new RetryableError(`${error.message} The run may be going on: goblin runs${account.flag}`);
      }
      await clock.sleep(pause, signal).catch(() => {});
    }
    return { arn };
  }

  return {
    async isDeployed(formula) {
      const stateMachineArn = account.machineArn(formula);
      const command = new DescribeStateMachineCommand({ stateMachineArn });
      const asked = unless("StateMachineDoesNotExist", client.send(command));
      return (await explained(asked, stateMachineArn, "states:DescribeStateMachine")) !== undefined;
    },
    isRunning: async (arn) => (await describe(arn))?.status === "RUNNING",
    async start(formula, input, watcher) {
      const stateMachineArn = account.machineArn(formula);
      // With a name, a request that the SDK sends twice starts one execution.
      const command = new StartExecutionCommand({ stateMachineArn, name: randomUUID(), input: JSON.stringify(input) });
      const arn = (await explained(client.send(command), stateMachineArn, "states:StartExecution")).executionArn ?? "";
      if (!watcher.detach) watcher.log.info(`Started ${arn}`);
      return follow({ arn, project: input.project, redrives: 0 }, watcher);
    },
    async redrive({ project, runId, execution }, watcher) {
      const arn = execution.id;
      const before = await describe(arn);
      const asked =
        before && unless("ExecutionNotRedrivable", client.send(new RedriveExecutionCommand({ executionArn: arn })));
      if (!asked || !(await explained(asked, arn, "states:RedriveExecution"))) {
        const why = before?.redriveStatusReason?.replace(/\.$/, "") ?? "a redrive is possible for 14 days";
        const again = `goblin start ${execution.formula} --project ${project}${account.flag}`;
        throw new InputError(`AWS will not redrive ${runId} (${why}). For a new run: ${again}`);
      }
      if (!watcher.detach) watcher.log.info(`Redriving ${arn}`);
      return follow({ arn, project, redrives: (before.redriveCount ?? 0) + 1 }, watcher);
    },
  };
}
