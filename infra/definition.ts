import { Duration } from "aws-cdk-lib";
import type { IFunction } from "aws-cdk-lib/aws-lambda";
import {
  Choice,
  Condition,
  type IChainable,
  JitterType,
  JsonPath,
  Succeed,
  TaskInput,
  type TaskStateBase,
  Wait,
  WaitTime,
} from "aws-cdk-lib/aws-stepfunctions";
import { LambdaInvoke } from "aws-cdk-lib/aws-stepfunctions-tasks";
import type { Construct } from "constructs";
import type { Formula, Step } from "../functions/config/formula/formula.ts";
import { RETRY, type StepReply } from "../functions/engine/protocol.ts";

/** The step said so, or it was cut off by its timeout, its memory or a crash. */
const STEP_FAULTS = [
  "RetryableError",
  "Sandbox.Timedout",
  "Lambda.Unknown",
  "Runtime.ExitError",
  "Runtime.OutOfMemory",
];

/** Lambda did not run the step. Trying costs nothing, and a fleet that starts together can be throttled for minutes. */
const LAMBDA_FAULTS = [
  "Lambda.TooManyRequestsException",
  "Lambda.ServiceException",
  "Lambda.AWSLambdaException",
  "Lambda.SdkClientException",
  "Lambda.ClientExecutionTimeoutException",
  // In a VPC, a function that has been idle for weeks loses its network interface, and takes minutes to get it back.
  "Lambda.ResourceNotReadyException",
  "Lambda.ResourceConflictException",
];
const LAMBDA_RETRIES = 12;

function replied(status: StepReply["status"]): Condition {
  return Condition.stringEquals("$.status", status);
}

function task(scope: Construct, formula: Formula, step: Step, lambdaFunction: IFunction): TaskStateBase {
  return new LambdaInvoke(scope, step.id, {
    lambdaFunction,
    // The whole object: a path to `RedriveCount` would fail the execution on an engine that leaves it out.
    payload: TaskInput.fromObject({
      formula: formula.name,
      step: step.id,
      execution: JsonPath.objectAt("$$.Execution"),
    }),
    outputPath: "$.Payload",
    retryOnServiceExceptions: false,
  })
    .addRetry({
      errors: STEP_FAULTS,
      maxAttempts: RETRY.attempts,
      interval: Duration.seconds(RETRY.firstDelaySeconds),
      backoffRate: RETRY.backoffRate,
      jitterStrategy: JitterType.FULL,
    })
    .addRetry({
      errors: LAMBDA_FAULTS,
      maxAttempts: LAMBDA_RETRIES,
      interval: Duration.seconds(2),
      backoffRate: 2,
      maxDelay: Duration.minutes(2),
      jitterStrategy: JitterType.FULL,
    });
}

/**
 * Task -> Choice (-> Wait) for each step. Nothing is caught, so a broken run fails at the broken step and a redrive
 * resumes there. Every state but a Task has a space in its name, which no step's id has.
 */
export function compileFormula(scope: Construct, formula: Formula, functionOf: (step: Step) => IFunction): IChainable {
  const end = new Succeed(scope, "Run ended", { outputPath: "$.result" });
  return formula.steps.reduceRight<IChainable>((next, step) => {
    const invoke = task(scope, formula, step, functionOf(step));
    const wait = new Wait(scope, `${step.id} waits`, { time: WaitTime.secondsPath("$.seconds") });
    return invoke.next(
      new Choice(scope, `${step.id} replied`)
        .when(replied("again"), invoke)
        .when(replied("wait"), wait.next(invoke))
        .when(replied("end"), end)
        .otherwise(next),
    );
  }, end);
}
