import { EVIDENCE_FILE, fileName, type Job, RESULT_FILE } from "../../functions/adapters/sandbox/job.ts";
import type { Inbox, JobRef } from "../../functions/adapters/sandbox/sandbox.ts";
import type { Timeline } from "./time.ts";

const CHECK = "refunds are paid once";

export interface Build {
  runId: string;
  project: string;
  endsAt: number;
  /** 0 passes, 1 fails the check, and 127 is a script that cannot run. */
  code: number;
  isStopped?: boolean;
  isDiscarded?: boolean;
}

/** Builds that outlive the invocation which starts them. */
export function memorySandbox(time: Timeline, script: (job: Job) => { code: number; milliseconds: number }) {
  const builds = new Map<string, Build>();
  const isRunning = (build?: Build) => build !== undefined && !build.isStopped && time.now() < build.endsAt;

  function inboxOf(build: Build | undefined): Inbox {
    const files = build &&
      !build.isStopped &&
      !build.isDiscarded && {
        [RESULT_FILE]: {
          schemaVersion: 1,
          commands: [{ name: "run", code: build.code, lastLines: "" }],
          files: ["report", "second-report"].map((role) => ({ role, name: EVIDENCE_FILE })),
          leftOut: { report: 0, artifact: 0 },
        },
        [fileName(0)]: { checks: [{ name: CHECK, passed: build.code === 0 }] },
        [fileName(1)]: { checks: [{ name: CHECK, passed: build.code === 0 }] },
      };
    return {
      ending: "The build left no result.",
      read: async (name) => (files && name in files ? Buffer.from(JSON.stringify(files[name])) : undefined),
    };
  }

  const api = {
    start(job: Job) {
      const { code, milliseconds } = script(job);
      const { GOBLIN_RUN_ID: runId, PROJECT_NAME: project } = job.env;
      builds.set(job.id, { runId, project, code, endsAt: time.now() + milliseconds });
      return job.id;
    },
    progress: ({ id }: JobRef) =>
      isRunning(builds.get(id))
        ? { status: "running", blocks: false }
        : { status: "ended", inbox: inboxOf(builds.get(id)) },
    stop({ id }: JobRef) {
      const build = builds.get(id);
      if (build && isRunning(build)) build.isStopped = true;
      return inboxOf(build);
    },
    discard({ id }: JobRef) {
      const build = builds.get(id);
      if (build) build.isDiscarded = true;
    },
  };
  return { api, builds, isRunning };
}
