import { createWriteStream } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import {
  BatchGetBuildsCommand,
  type Build,
  type CodeBuildClient,
  StartBuildCommand,
  StopBuildCommand,
} from "@aws-sdk/client-codebuild";
import { awsFault, explainAws } from "../../../base/aws-error.ts";
import { type Clock, SECOND } from "../../../base/clock.ts";
import { InputError, RetryableError } from "../../../base/errors.ts";
import { clip, oneLine } from "../../../base/text.ts";
import { JOB_FILE, TEARDOWN_SECONDS } from "../job.ts";
import type { Inbox, JobRef, Sandbox, Tree } from "../sandbox.ts";
import type { Objects } from "./objects.ts";
import { ARCHIVES, type BuildEnvironment, type BuildJob, buildKeys } from "./protocol.ts";

/** Beyond the script's own time: the machine's start, the checkout, teardown and the upload. */
const EXTRA_MINUTES = 15;
const STOP_POLL_MS = 2 * SECOND;
const STOP_WAIT_MS = (TEARDOWN_SECONDS + 40) * SECOND;
/** In these the runner has not started, so there is nothing to tear down. */
const EARLY_PHASES = ["SUBMITTED", "QUEUED", "PROVISIONING", "DOWNLOAD_SOURCE", "INSTALL", "PRE_BUILD"];

interface CodeBuildOptions {
  client: CodeBuildClient;
  objects: Objects;
  bucket: string;
  /** The CodeBuild project that new jobs go to. Any other's can be watched and stopped. */
  projectName: string;
  scratchFolder: string;
  clock: Clock;
}

function endingOf(build: Build | undefined): string {
  if (!build) return "CodeBuild no longer knows the script's build.";
  const broken = build.phases?.find(({ phaseStatus }) => phaseStatus && phaseStatus !== "SUCCEEDED");
  const said = clip(oneLine(broken?.contexts?.map(({ message }) => message ?? "").join(" ") ?? ""), 300);
  return (
    `The build ${build.id} ended as ${build.buildStatus}${broken ? ` in ${broken.phaseType}` : ""} with no result` +
    `${said && ` (${said})`}. See its log in CodeBuild.`
  );
}

const isRunning = (build: Build | undefined): boolean => build?.buildStatus === "IN_PROGRESS";

export function codeBuildSandbox(options: CodeBuildOptions): Sandbox {
  const { client, objects, bucket, projectName, scratchFolder, clock } = options;

  function explain(action: string): (error: unknown) => never {
    return (error) => {
      if (awsFault(error).name === "AccountLimitExceededException") {
        throw new RetryableError("CodeBuild is at its limit of builds. Raise the quota, or spread the schedules.");
      }
      throw explainAws(error, { place: `The CodeBuild project ${projectName}`, rights: `codebuild:${action}` });
    };
  }

  async function describe({ handle }: JobRef): Promise<Build | undefined> {
    if (handle === undefined) return undefined;
    return (await client.send(new BatchGetBuildsCommand({ ids: [handle] })).catch(explain("BatchGetBuilds")))
      .builds?.[0];
  }

  /** Through a file, because S3 must be told the length first. */
  async function upload(key: string, tree: Tree): Promise<void> {
    if (!("archiveTo" in tree)) throw new InputError("A build cannot read a folder. Name a repository on the forge.");
    const folder = await mkdtemp(join(scratchFolder, "goblin-tree-"));
    try {
      await tree.archiveTo(createWriteStream(join(folder, "archive")));
      await objects.upload(key, join(folder, "archive"));
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }

  const inboxOf = ({ id }: JobRef, build: Build | undefined): Inbox => ({
    ending: endingOf(build),
    read: (name, maxBytes) => objects.read(buildKeys.inbox(id, name), maxBytes),
  });

  return {
    async start(job, { trees }) {
      await upload(buildKeys.job(job.id, ARCHIVES.project), trees.project);
      if (trees.scenarios) await upload(buildKeys.job(job.id, ARCHIVES.scenarios), trees.scenarios);
      const order: BuildJob = { job, hasScenarios: trees.scenarios !== undefined };
      await objects.put(buildKeys.job(job.id, JOB_FILE), JSON.stringify(order));
      const variables: BuildEnvironment = { GOBLIN_BUCKET: bucket, GOBLIN_JOB_ID: job.id };
      const command = new StartBuildCommand({
        projectName,
        idempotencyToken: job.id,
        timeoutInMinutesOverride: Math.ceil(job.timeoutSeconds / 60) + EXTRA_MINUTES,
        environmentVariablesOverride: Object.entries(variables).map(([name, value]) => ({ name, value })),
      });
      const { build } = await client.send(command).catch(explain("StartBuild"));
      if (!build?.id) throw new RetryableError(`CodeBuild did not name the build that it started in ${projectName}.`);
      return build.id;
    },
    async progress(ref) {
      const build = await describe(ref);
      return isRunning(build) ? { status: "running", blocks: false } : { status: "ended", inbox: inboxOf(ref, build) };
    },
    async stop(ref, signal) {
      await objects.delete(buildKeys.job(ref.id, JOB_FILE));
      const giveUpAt = clock.now().getTime() + STOP_WAIT_MS;
      let build = await describe(ref);
      while (
        isRunning(build) &&
        !EARLY_PHASES.includes(build?.currentPhase ?? "") &&
        clock.now().getTime() < giveUpAt
      ) {
        await clock.sleep(STOP_POLL_MS, signal);
        build = await describe(ref);
      }
      if (isRunning(build)) {
        await client.send(new StopBuildCommand({ id: ref.handle })).catch(explain("StopBuild"));
        build = { ...build, buildStatus: "STOPPED" };
      }
      return inboxOf(ref, build);
    },
    async discard({ id }) {
      await Promise.all([objects.deleteUnder(buildKeys.job(id, "")), objects.deleteUnder(buildKeys.inbox(id, ""))]);
    },
  };
}
