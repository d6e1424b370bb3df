import { tmpdir } from "node:os";
import { CodeBuildClient, type CodeBuildClientConfig } from "@aws-sdk/client-codebuild";
import { codeBuildSandbox } from "../../adapters/sandbox/codebuild/sandbox.ts";
import type { Sandbox } from "../../adapters/sandbox/sandbox.ts";
import { systemClock } from "../../base/clock.ts";
import { openObjects } from "./build.ts";

export function openBuildSandbox(
  { projectName, bucket }: { projectName: string; bucket: string },
  config: CodeBuildClientConfig,
): Sandbox {
  const clients = { client: new CodeBuildClient(config), objects: openObjects(bucket) };
  return codeBuildSandbox({ ...clients, bucket, projectName, scratchFolder: tmpdir(), clock: systemClock });
}
