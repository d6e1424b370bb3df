import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import * as z from "zod";
import { PermanentError } from "../../base/errors.ts";
import { executeJob } from "./execute.ts";
import { JOB_FILE, jobSchema } from "./job.ts";
import { ownStartTime } from "./shell.ts";
import type { Task, TaskHost } from "./task.ts";
import { putInOutbox, removeFolder, workspaceSchema } from "./workspace.ts";

/** A runner listens here for as long as it lives. Anything written to it is the order to stop. */
export const CONTROL_SOCKET = "control";

export const localJobSchema = z.object({
  job: jobSchema,
  workspace: workspaceSchema,
  passEnv: z.array(z.string()),
  /** The names of the secrets that its task was handed. */
  withheld: z.array(z.string()).default([]),
  /** Set by the first runner. One that finds it has only to tear down what that one left. */
  begun: z.object({ startTime: z.number().optional() }).optional(),
});
export type LocalJob = z.infer<typeof localJobSchema>;

interface Supervision {
  folder: string;
  env: Record<string, string>;
  /** Stops the job. */
  controller: AbortController;
  task: Task;
  secret: TaskHost["secret"];
  onListening(): void;
}

/** The life of a local runner. */
export async function supervise({ folder, env, controller, task, secret, onListening }: Supervision): Promise<void> {
  const file = join(folder, JOB_FILE);
  const local = localJobSchema.parse(JSON.parse(readFileSync(file, "utf8")));
  const begun = local.begun ?? { startTime: ownStartTime() };
  if (local.begun) controller.abort(new PermanentError("The script's runner was killed."));
  else writeFileSync(file, JSON.stringify({ ...local, begun } satisfies LocalJob));

  const watchers = new Set<Socket>();
  const server = createServer((socket) => {
    watchers.add(socket);
    socket.on("error", () => {}).on("close", () => watchers.delete(socket));
    socket.on("data", () => controller.abort(new PermanentError("The script was stopped.")));
  });
  rmSync(join(folder, CONTROL_SOCKET), { force: true });
  await once(server.listen(join(folder, CONTROL_SOCKET)), "listening");
  onListening();
  const keep: TaskHost["keep"] = async (name, content) => putInOutbox(local.workspace, name, content);
  try {
    await executeJob({
      ...local,
      env,
      task,
      host: { keep, secret },
      startTime: begun.startTime,
      signal: controller.signal,
    });
    // Goblin may be gone, and a checkout can be large. What cannot be removed is reported by `discard`.
    await removeFolder(local.workspace.work).catch(() => undefined);
  } finally {
    server.close();
    for (const socket of watchers) socket.destroy();
  }
}
