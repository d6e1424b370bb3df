import { DescribeExecutionCommand, type SFNClient, StartExecutionCommand } from "@aws-sdk/client-sfn";
import { awsFault } from "../../base/aws-error.ts";
import { type Clock, MINUTE } from "../../base/clock.ts";
import { messageOf, PermanentError, RetryableError } from "../../base/errors.ts";
import { shortHash } from "../../base/hash.ts";
import type { Launch, Launcher } from "./launcher.ts";

const MAX_NAME_LENGTH = 80;
/** `finish` runs after the execution's end, and may yet report on it. */
const FINISH_MINUTES = 2;
const PERMANENT_FAULTS = [
  "AccessDeniedException",
  "StateMachineDoesNotExist",
  "InvalidArn",
  "InvalidExecutionInput",
  "InvalidName",
  "KmsAccessDeniedException",
  "KmsInvalidStateException",
  "StateMachineDeleting",
  "ValidationException",
];

function nameOf({ runId }: Launch): string {
  if (runId.length <= MAX_NAME_LENGTH && /^[\w-]+$/.test(runId)) return runId;
  return `${runId.replace(/[^\w-]/g, "_").slice(0, MAX_NAME_LENGTH - 9)}-${shortHash(runId, 8)}`;
}

function explain(error: unknown, what: string): Error {
  const Fault = PERMANENT_FAULTS.includes(awsFault(error).name) ? PermanentError : RetryableError;
  return new Fault(`Could not ${what}: ${messageOf(error)}`, { cause: error });
}

/** An execution is named after its run, and Step Functions refuses a second of that name for 90 days. */
export function stepFunctionsLauncher({
  client,
  clock,
  machineArn,
}: {
  client: SFNClient;
  clock: Clock;
  machineArn(formula: string): string;
}): Launcher {
  return {
    handleOf: (launch) => `${machineArn(launch.formula).replace(":stateMachine:", ":execution:")}:${nameOf(launch)}`,
    async start(launch) {
      const request = {
        stateMachineArn: machineArn(launch.formula),
        name: nameOf(launch),
        input: JSON.stringify(launch.input),
      };
      await client.send(new StartExecutionCommand(request)).catch((error: unknown) => {
        if (awsFault(error).name !== "ExecutionAlreadyExists") throw explain(error, `start ${launch.formula}`);
      });
    },
    async stateOf(executionArn) {
      try {
        const { status, stopDate } = await client.send(new DescribeExecutionCommand({ executionArn }));
        const isFinishing = clock.now().getTime() - (stopDate?.getTime() ?? 0) < FINISH_MINUTES * MINUTE;
        return status === "RUNNING" || isFinishing ? "running" : "ended";
      } catch (error) {
        if (awsFault(error).name === "ExecutionDoesNotExist") return "unstarted";
        throw explain(error, `look at ${executionArn}`);
      }
    },
  };
}
