import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import pMap from "p-map";
import { SECOND } from "../../../base/clock.ts";
import { PermanentError } from "../../../base/errors.ts";
import { decodeText } from "../../../base/text.ts";
import { executeJob } from "../execute.ts";
import { fileName, JOB_FILE, LOG_FILE, RESULT_FILE } from "../job.ts";
import type { Tree } from "../sandbox.ts";
import { ownStartTime } from "../shell.ts";
import type { Task, TaskHost } from "../task.ts";
import { createWorkspace } from "../workspace.ts";
import type { Objects } from "./objects.ts";
import { ARCHIVES, buildJobSchema, buildKeys } from "./protocol.ts";

const ORDERS_POLL_MS = 3 * SECOND;
const UPLOADS_AT_ONCE = 8;

export interface BuildRun {
  id: string;
  objects: Objects;
  scratchFolder: string;
  /** For the commands. */
  env: Record<string, string>;
  /** Stops the job. */
  controller: AbortController;
  task: Task;
  secret: TaskHost["secret"];
}

/** The life of the runner in a build: fetch the job, carry it out, and fill the inbox, the result last. */
export async function runInBuild(build: BuildRun): Promise<void> {
  const { id, objects, scratchFolder, env, controller, task, secret } = build;
  const jobKey = buildKeys.job(id, JOB_FILE);
  const order = await objects.read(jobKey, Number.POSITIVE_INFINITY);
  if (!order) throw new PermanentError("The job was withdrawn before its build began.");
  const { job, hasScenarios } = buildJobSchema.parse(JSON.parse(decodeText(order)));
  const tree = (name: string): Tree => ({ archiveTo: (to) => objects.download(buildKeys.job(id, name), to) });
  const workspace = await createWorkspace(await mkdtemp(join(scratchFolder, "goblin-job-")), {
    project: tree(ARCHIVES.project),
    scenarios: hasScenarios ? tree(ARCHIVES.scenarios) : undefined,
  });

  const watch = setInterval(async () => {
    if (await objects.isGone(jobKey)) controller.abort(new PermanentError("The script was stopped."));
  }, ORDERS_POLL_MS);
  const host: TaskHost = { secret, keep: (name, content) => objects.put(buildKeys.inbox(id, name), content) };
  const execution = { job, workspace, env, task, host, startTime: ownStartTime(), signal: controller.signal };
  const { files } = await executeJob(execution).finally(() => clearInterval(watch));

  const send = (name: string): Promise<void> => objects.upload(buildKeys.inbox(id, name), join(workspace.outbox, name));
  await pMap([LOG_FILE, ...files.map((_, index) => fileName(index))], send, { concurrency: UPLOADS_AT_ONCE });
  await send(RESULT_FILE);
}
