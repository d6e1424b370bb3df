import * as z from "zod";
import { InputError } from "../base/errors.ts";
import { tryParseJson } from "../base/schema.ts";
import type { Ending, Engine, Execution, ExecutionInput } from "../engine/protocol.ts";
import { awsNames } from "../host/aws/names.ts";
import type { AwsRuntime } from "../host/aws/runtime.ts";
import { failureOf } from "../host/aws/step-functions.ts";
import { type Handler, lambdaHandler, logRun, parseEvent, parseExecutionInput, wholeSecond } from "./lambda.ts";

/** EventBridge's "Step Functions Execution Status Change". */
const statusEventSchema = z.object({
  detail: z.object({
    executionArn: z.string(),
    stateMachineArn: z.string(),
    status: z.enum(["SUCCEEDED", "FAILED", "ABORTED", "TIMED_OUT"]),
    startDate: z.number().transform(wholeSecond),
    /** JSON text. Left out when the event would be too large. */
    input: z.string().nullish(),
    redriveCount: z.number().nullish(),
    error: z.string().nullish(),
    cause: z.string().nullish(),
  }),
});
type StatusDetail = z.infer<typeof statusEventSchema>["detail"];

const ENDINGS: Record<StatusDetail["status"], Ending["status"]> = {
  SUCCEEDED: "succeeded",
  FAILED: "failed",
  ABORTED: "aborted",
  TIMED_OUT: "timed-out",
};

/** Gives an execution's input as JSON text. */
type InputSource = (executionArn: string) => Promise<string | undefined>;

/** Undefined for an input that the first step refused. */
async function inputOf(detail: StatusDetail, fetchInput: InputSource): Promise<ExecutionInput | undefined> {
  const input =
    tryParseJson(detail.input ?? "", z.unknown()) ?? JSON.parse((await fetchInput(detail.executionArn)) ?? "{}");
  try {
    return parseExecutionInput(input);
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

/** Called with the status event of every execution that ends. When it throws, Lambda tries twice more. */
export function finishHandler(runtime: AwsRuntime, engine: Engine, fetchInput: InputSource): Handler<void> {
  const { name, clients, logger } = runtime;
  return lambdaHandler(runtime, async (event) => {
    const { detail } = parseEvent(event, statusEventSchema);
    const formula = clients.deployment.formulas.find((candidate) =>
      detail.stateMachineArn.endsWith(`:${awsNames.stateMachine(name, candidate.name)}`),
    );
    logger.appendKeys({ executionArn: detail.executionArn, formula: formula?.name });
    if (!formula) return logger.warn("Nothing to finish: the execution's formula is no longer deployed.");

    const input = await inputOf(detail, fetchInput);
    if (!input) return logger.warn("Nothing to finish: the execution's input was refused, so no run began.");

    const execution: Execution = {
      id: detail.executionArn,
      redrives: detail.redriveCount ?? 0,
      formula: formula.name,
      input,
      startedAt: detail.startDate,
    };
    logRun(runtime, execution);
    const result = await engine.finish(execution, { status: ENDINGS[detail.status], cause: failureOf(detail) });
    if (!result) return logger.warn("Nothing to finish: the execution's input named no run.");
    logger.info(`The run is recorded: ${result.reason}`, { outcome: result.outcome, costUsd: result.usage.costUsd });
  });
}
