import { DescribeExecutionCommand, SFNClient, type SFNClientConfig } from "@aws-sdk/client-sfn";
import type { Launcher } from "../../adapters/launcher/launcher.ts";
import { stepFunctionsLauncher } from "../../adapters/launcher/step-functions.ts";
import { AWS_TIMEOUTS } from "../../base/aws-error.ts";
import { systemClock } from "../../base/clock.ts";
import { PermanentError } from "../../base/errors.ts";
import { awsNames } from "./names.ts";

/** `machines` is the ARN of any state machine of this account and region, with `*` for its name. */
export function awsLauncher(deployment: string, machines: string | undefined, config: SFNClientConfig): Launcher {
  return stepFunctionsLauncher({
    client: new SFNClient(config),
    clock: systemClock,
    machineArn(formula) {
      if (!machines) throw new PermanentError("This function was not deployed to start other runs. Deploy again.");
      return machines.replace("*", awsNames.stateMachine(deployment, formula));
    },
  });
}

/** An execution's input as JSON text. */
export async function fetchExecutionInput(executionArn: string): Promise<string | undefined> {
  return (await new SFNClient(AWS_TIMEOUTS).send(new DescribeExecutionCommand({ executionArn }))).input;
}
