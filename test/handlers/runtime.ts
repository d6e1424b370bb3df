import type { Context } from "aws-lambda";
import { onTestFinished, vi } from "vitest";
import type { Deployment } from "../../functions/config/config.ts";
import type { Engine } from "../../functions/engine/protocol.ts";
import { awsRuntime } from "../../functions/host/aws/runtime.ts";
import { DEPLOYMENT_FILE } from "../../functions/host/aws/settings.ts";
import { fakeClock } from "../support/clock.ts";
import { tempFolder } from "../support/files.ts";

export const MACHINE_ARN = "arn:aws:states:us-east-1:123456789012:stateMachine:goblin--run-predictor";
export const EXECUTION_ARN = "arn:aws:states:us-east-1:123456789012:execution:goblin--run-predictor:one";

const deployment: Deployment = {
  config: {
    projects: [{ name: "shop", trusted: [], dispatch: true, dryRun: false, runUsd: 2, formulas: {} }],
    prices: {},
  },
  formulas: [{ name: "run-predictor", description: "", dispatchable: false, contextFiles: [], vars: {}, steps: [] }],
};

export const context = { awsRequestId: "request-1", getRemainingTimeInMillis: () => 90_000 } as Context;

/** A function's runtime over an engine that only records its calls, and the lines that it logs. No client is used. */
export function testRuntime() {
  const runtime = awsRuntime({
    GOBLIN_DEPLOYMENT: "goblin",
    GOBLIN_BUCKET: "store",
    AWS_REGION: "us-east-1",
    LAMBDA_TASK_ROOT: tempFolder({ [DEPLOYMENT_FILE]: JSON.stringify(deployment) }),
  });
  runtime.clients.clock = fakeClock("2026-12-25T06:00:10Z");

  const lines: Record<string, unknown>[] = [];
  for (const stream of [process.stdout, process.stderr]) {
    const spy = vi.spyOn(stream, "write").mockImplementation((line) => {
      if (String(line).startsWith("{")) lines.push(JSON.parse(String(line)));
      return true;
    });
    onTestFinished(() => spy.mockRestore());
  }
  const engine = {
    invoke: vi.fn<Engine["invoke"]>(async () => ({ status: "done" })),
    finish: vi.fn<Engine["finish"]>(),
  };
  return { runtime, engine, lines };
}
