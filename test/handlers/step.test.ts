import { expect, test } from "vitest";
import { InputError, PermanentError, RetryableError } from "../../functions/base/errors.ts";
import { stepHandler } from "../../functions/handlers/step.ts";
import { context, EXECUTION_ARN, testRuntime } from "./runtime.ts";

function setUp() {
  const { runtime, engine, lines } = testRuntime();
  const handler = stepHandler(runtime, engine);
  const call = (execution = {}) => {
    const given = { Id: EXECUTION_ARN, Input: {}, StartTime: "2026-12-25T06:00:03.917Z", ...execution };
    return handler({ formula: "run-predictor", step: "preflight", execution: given }, context);
  };
  return { runtime, engine, lines, handler, call };
}

test("the engine gets the execution and Lambda's deadline, and its reply is the function's", async () => {
  const { engine, call } = setUp();
  engine.invoke.mockResolvedValue({ status: "wait", seconds: 4 });

  expect(await call({ Input: { vars: { pr: 7 } }, RedriveCount: 2 })).toEqual({ status: "wait", seconds: 4 });
  expect(engine.invoke).toHaveBeenCalledExactlyOnceWith({
    stepId: "preflight",
    deadline: new Date("2026-12-25T06:01:40Z"),
    execution: {
      id: EXECUTION_ARN,
      redrives: 2,
      formula: "run-predictor",
      input: { vars: { pr: "7" } },
      startedAt: "2026-12-25T06:00:03.000Z",
    },
  });
});

test("a context with no redrive count means none, and the console's sample input counts as {}", async () => {
  const { engine, call } = setUp();
  await call({ Input: { Comment: "Insert your JSON here" } });
  expect(engine.invoke.mock.calls[0]?.[0].execution).toEqual(expect.objectContaining({ redrives: 0, input: {} }));
});

test.each([
  [{ projet: "shop" }, /Did you mean "project"\?/],
  [{ dryRun: "yes" }, /dryRun: .*expected boolean/],
  [{ scheduledTime: "<aws.scheduler.scheduled-time>" }, /scheduledTime: /],
  ["shop", /expected object/],
  [null, /expected object/],
  [{ ["k".repeat(100_000)]: 1 }, /k…/],
])("bad input %# gives one short line, and no step runs", async (Input, fault) => {
  const { engine, call } = setUp();
  const error = await call({ Input }).catch((thrown) => thrown);

  expect(error.name).toBe("InputError");
  expect(error.message).toMatch(/^The execution's input is not valid .{0,300} has any of: project, vars, .*\.$/);
  expect(error.message).toMatch(fault);
  expect(engine.invoke).not.toHaveBeenCalled();
});

test("a function that is invoked by hand says to start an execution", async () => {
  await expect(setUp().handler({}, context)).rejects.toThrow(/Start an execution instead/);
});

test.each([RetryableError, PermanentError, InputError, TypeError])(
  "a thrown %o keeps its name and loses its secrets",
  async (Fault) => {
    const { runtime, engine, lines, call } = setUp();
    runtime.clients.redactor.add("correct-horse-battery");
    engine.invoke.mockRejectedValue(new Fault("Refused correct-horse-battery"));
    const error = await call().catch((thrown) => thrown);

    expect(error.stack).toBe(`${Fault.name}: Refused [redacted]`);
    expect(lines).toMatchObject([{ level: "ERROR", message: "Refused [redacted]", errorName: Fault.name }]);
    expect("stack" in (lines[0] ?? {})).toBe(Fault === TypeError);
    expect(JSON.stringify(lines)).not.toContain("horse");
  },
);

test("every line of a run has its id, and the next invocation does not inherit it", async () => {
  const { runtime, engine, lines, call } = setUp();
  runtime.clients.redactor.add("correct-horse-battery");
  engine.invoke.mockImplementationOnce(async () => {
    runtime.clients.log.warn("Careful.", { token: "correct-horse-battery" });
    return { status: "done" };
  });
  await call({ Input: { scheduledTime: "2026-12-25T06:00:00Z" } });
  await call({ Input: { project: "unknown" } });

  const run = { runId: "20261225T060000Z-run-predictor", project: "shop", function_request_id: "request-1" };
  expect(lines).toMatchObject([{ ...run, token: "[redacted]" }, run, { executionArn: EXECUTION_ARN }]);
  expect(lines[2]).not.toHaveProperty("runId");
});
