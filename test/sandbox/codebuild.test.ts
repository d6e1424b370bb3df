import { readFileSync } from "node:fs";
import { Readable } from "node:stream";
import { BatchGetBuildsCommand, CodeBuildClient, StartBuildCommand, StopBuildCommand } from "@aws-sdk/client-codebuild";
import { DeleteObjectCommand, GetObjectCommand, PutObjectCommand, S3Client } from "@aws-sdk/client-s3";
import { mockClient } from "aws-sdk-client-mock";
import { expect, test } from "vitest";
import { Objects } from "../../functions/adapters/sandbox/codebuild/objects.ts";
import { codeBuildSandbox } from "../../functions/adapters/sandbox/codebuild/sandbox.ts";
import { jobSchema } from "../../functions/adapters/sandbox/job.ts";
import { PermanentError, RetryableError } from "../../functions/base/errors.ts";
import { readResult } from "../../functions/jobs/files.ts";
import { fakeClock } from "../support/clock.ts";
import { tempFolder } from "../support/files.ts";

const job = jobSchema.parse(JSON.parse(readFileSync("test/fixtures/script/job-v1.json", "utf8")));
const ref = { id: job.id, handle: "goblin--run-check:1" };
const trees = { project: { archiveTo: (to) => new Promise<void>((resolve) => to.end(resolve)) } };
const { signal } = new AbortController();
const fault = (name: string) => Object.assign(new Error(name), { name, $metadata: { httpStatusCode: 400 } });

function mocked() {
  const config = {
    region: "us-east-1",
    endpoint: "http://127.0.0.1:1",
    credentials: { accessKeyId: "a", secretAccessKey: "b" },
  };
  const [client, s3Client, clock] = [new CodeBuildClient(config), new S3Client(config), fakeClock()];
  const [codeBuild, s3] = [mockClient(client), mockClient(s3Client)];
  s3.resolves({}).on(GetObjectCommand).rejects(fault("NoSuchKey"));
  codeBuild.resolves({});
  const objects = new Objects(s3Client, "store");
  const options = { client, objects, bucket: "store", projectName: "goblin--run-check", scratchFolder: tempFolder() };
  const builds = (...states: object[]) =>
    codeBuild
      .on(BatchGetBuildsCommand)
      .callsFake(async () => ({ builds: [{ id: ref.handle, ...(states.length > 1 ? states.shift() : states[0]) }] }));
  return { codeBuild, s3, builds, sandbox: codeBuildSandbox({ ...options, clock }) };
}

test("a build is told only where its job is, and gets longer than the script so that teardown fits", async () => {
  const { codeBuild, s3, sandbox } = mocked();
  codeBuild.on(StartBuildCommand).resolves({ build: { id: ref.handle } });

  expect(await sandbox.start(job, { trees, passEnv: [] })).toBe(ref.handle);
  expect(codeBuild.commandCalls(StartBuildCommand)[0]?.args[0].input).toEqual({
    projectName: "goblin--run-check",
    idempotencyToken: job.id,
    timeoutInMinutesOverride: 60,
    environmentVariablesOverride: [
      { name: "GOBLIN_BUCKET", value: "store" },
      { name: "GOBLIN_JOB_ID", value: job.id },
    ],
  });
  expect(s3.commandCalls(PutObjectCommand).map(({ args }) => args[0].input.Key)).toEqual([
    `_work/_jobs/${job.id}/project.tar.gz`,
    `_work/_jobs/${job.id}/job.json`,
  ]);
});

test.each([
  ["AccountLimitExceededException", RetryableError, /quota/],
  ["ThrottlingException", RetryableError, /goblin--run-check/],
  ["AccessDeniedException", PermanentError, /codebuild:StartBuild/],
])("%s from StartBuild is explained, and retried only if it can pass", async (name, kind, message) => {
  const { codeBuild, sandbox } = mocked();
  codeBuild.on(StartBuildCommand).rejects(fault(name));
  const error = await sandbox.start(job, { trees, passEnv: [] }).catch((thrown) => thrown);

  expect(error).toBeInstanceOf(kind);
  expect(error.message).toMatch(message);
});

test("a build that dies with no result is a fault that names its phase", async () => {
  const { builds, sandbox } = mocked();
  const phases = [{ phaseType: "PROVISIONING", phaseStatus: "FAULT", contexts: [{ message: "No capacity" }] }];
  builds({ buildStatus: "IN_PROGRESS" }, { buildStatus: "FAULT", phases });

  expect(await sandbox.progress(ref, { withinMs: 0, signal })).toEqual({ status: "running", blocks: false });
  const { inbox } = Object(await sandbox.progress(ref, { withinMs: 0, signal }));
  expect((await readResult(inbox)).fault).toContain("ended as FAULT in PROVISIONING with no result (No capacity)");
});

test("an object in the inbox that is over its limit is not read", async () => {
  const { s3, builds, sandbox } = mocked();
  const Body = Readable.from([]);
  builds({ buildStatus: "SUCCEEDED" });
  s3.on(GetObjectCommand).resolves({ ContentLength: 11, Body } as object);

  expect(await (await sandbox.stop(ref, signal)).read("log", 10)).toBeUndefined();
  expect(Body.destroyed).toBe(true);
});

const building = { buildStatus: "IN_PROGRESS", currentPhase: "BUILD" };

test.each([
  ["is left to tear down", [building, building, { buildStatus: "SUCCEEDED" }], 3, 0],
  ["that is still queued is stopped at once", [{ ...building, currentPhase: "QUEUED" }], 1, 1],
  ["that ignores the order is stopped within the clean-up's five minutes", [building], 111, 1],
])("on an order to stop, a build %s", async (_, states, polls, stops) => {
  const { codeBuild, s3, builds, sandbox } = mocked();
  builds(...states);
  await sandbox.stop(ref, signal);

  expect(s3.commandCalls(DeleteObjectCommand)[0]?.args[0].input.Key).toBe(`_work/_jobs/${job.id}/job.json`);
  expect(codeBuild.commandCalls(BatchGetBuildsCommand)).toHaveLength(polls);
  expect(codeBuild.commandCalls(StopBuildCommand)).toHaveLength(stops);
});
