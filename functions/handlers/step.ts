import * as z from "zod";
import type { Engine, Execution, StepReply } from "../engine/protocol.ts";
import type { AwsRuntime } from "../host/aws/runtime.ts";
import { type Handler, lambdaHandler, logRun, parseEvent, parseExecutionInput, wholeSecond } from "./lambda.ts";

/** What a Task sends. `execution` is the state machine's `$$.Execution`. */
const stepEventSchema = z.object({
  formula: z.string(),
  step: z.string(),
  execution: z.object({
    Id: z.string(),
    Input: z.unknown(),
    StartTime: z.iso.datetime({ offset: true }).transform(wholeSecond),
    RedriveCount: z.number().default(0),
  }),
});

/** The handler of every step's function. The event says which step it is. */
export function stepHandler(runtime: AwsRuntime, engine: Engine): Handler<StepReply> {
  return lambdaHandler(runtime, async (event, context) => {
    const deadline = new Date(runtime.clients.clock.now().getTime() + context.getRemainingTimeInMillis());
    const { formula, step, execution: given } = parseEvent(event, stepEventSchema);
    runtime.logger.appendKeys({ executionArn: given.Id, formula, step });

    const execution: Execution = {
      id: given.Id,
      redrives: given.RedriveCount,
      formula,
      input: parseExecutionInput(given.Input),
      startedAt: given.StartTime,
    };
    logRun(runtime, execution);
    const reply = await engine.invoke({ execution, stepId: step, deadline });
    runtime.logger.info(`The step replied "${reply.status}".`);
    return reply;
  });
}
