import { DescribeExecutionCommand, SFNClient, StartExecutionCommand } from "@aws-sdk/client-sfn";
import { mockClient } from "aws-sdk-client-mock";
import { expect, test } from "vitest";
import { stepFunctionsLauncher } from "../../functions/adapters/launcher/step-functions.ts";
import { PermanentError, RetryableError } from "../../functions/base/errors.ts";
import { fakeClock } from "../support/clock.ts";

const ARN = "arn:aws:states:eu-west-1:123456789012";
const launch = (runId: string) => ({
  formula: "run-check",
  runId,
  input: { project: "shop", action: 7, attempt: 1, byBot: true, vars: {} },
});
const fault = (name: string) => Object.assign(new Error(name), { name });

function setUp() {
  const credentials = { accessKeyId: "test", secretAccessKey: "test" };
  const client = new SFNClient({ region: "eu-west-1", endpoint: "http://127.0.0.1:9", credentials });
  const machineArn = (formula: string) => `${ARN}:stateMachine:goblin--${formula}`;
  return { mock: mockClient(client), launcher: stepFunctionsLauncher({ client, clock: fakeClock(), machineArn }) };
}

test("an execution has a legal name of its own, which its handle foretells", async () => {
  const { mock, launcher } = setUp();
  mock.on(StartExecutionCommand).resolves({});
  const runIds = [
    "shop-action-7",
    "shop.io-action-7",
    "shop_io-action-7",
    `${"p".repeat(80)}-action-7`,
    `${"p".repeat(80)}-action-8`,
  ];
  for (const runId of runIds) await launcher.start(launch(runId));
  const names = mock.commandCalls(StartExecutionCommand).map(({ args }) => args[0].input.name);
  expect(new Set(names).size).toBe(runIds.length);
  for (const name of names) expect(name).toMatch(/^[\w-]{1,80}$/);
  expect(runIds.map((runId) => launcher.handleOf(launch(runId)))).toEqual(
    names.map((name) => `${ARN}:execution:goblin--run-check:${name}`),
  );
});

test("a start that has happened is no fault, throttling is retried, and a missing right is not", async () => {
  const { mock, launcher } = setUp();
  mock
    .on(StartExecutionCommand)
    .rejectsOnce(fault("ExecutionAlreadyExists"))
    .rejectsOnce(fault("ThrottlingException"))
    .rejects(fault("AccessDeniedException"));
  await expect(launcher.start(launch("a"))).resolves.toBeUndefined();
  await expect(launcher.start(launch("a"))).rejects.toBeInstanceOf(RetryableError);
  await expect(launcher.start(launch("a"))).rejects.toBeInstanceOf(PermanentError);
});

test("an execution counts as running until its finish has had time to report", async () => {
  const { mock, launcher } = setUp();
  mock
    .on(DescribeExecutionCommand)
    .rejectsOnce(fault("ExecutionDoesNotExist"))
    .resolvesOnce({ status: "RUNNING" })
    .resolvesOnce({ status: "FAILED", stopDate: new Date("2026-12-25T05:59:30Z") })
    .resolvesOnce({ status: "FAILED", stopDate: new Date("2026-12-25T05:50:00Z") });
  const states = [];
  for (let asked = 0; asked < 4; asked++) states.push(await launcher.stateOf("arn"));
  expect(states).toEqual(["unstarted", "running", "running", "ended"]);
});
