import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { lstat, mkdir, readFile, writeFile } from "node:fs/promises";
import { connect, Socket } from "node:net";
import { join } from "node:path";
import { InputError, PermanentError } from "../../base/errors.ts";
import type { Redactor } from "../../base/redact.ts";
import { tryParseJson } from "../../base/schema.ts";
import { clip, oneLine } from "../../base/text.ts";
import { type HostEnvironment, scriptEnvironment } from "./environment.ts";
import { JOB_FILE, RESULT_FILE } from "./job.ts";
import type { Inbox, JobRef, Sandbox, StartOptions } from "./sandbox.ts";
import { until } from "./shell.ts";
import { CONTROL_SOCKET, type LocalJob, localJobSchema } from "./supervise.ts";
import { createWorkspace, outboxOf, removeFolder } from "./workspace.ts";

/** The path of a socket stops at 104 bytes on macOS. */
const MAX_SCRATCH_PATH_LENGTH = 60;

interface LocalSandboxOptions {
  /** The path of the built functions/runner/local.js. */
  runner: string;
  scratchFolder: string;
  env: HostEnvironment;
  secretNames: readonly string[];
  /** Withheld too, unless a job's `passEnv` asks for them. */
  projectSecrets?: readonly string[];
  /** Is told of the project's own secrets that a script is given. */
  redactor: Redactor;
}

/** Resolves once the runner listens. Its input stays open for as long as this process lives. */
function startRunner(
  runner: string,
  folder: string,
  { env, input }: { env: Record<string, string>; input: string },
): Promise<void> {
  // Detached, so that a Ctrl-C or a kill that is meant for Goblin's group leaves it to tear down.
  const child = spawn(process.execPath, [runner, folder], { cwd: folder, env, detached: true });
  child.stdin.on("error", () => {}).write(input);
  let complaint = "";
  child.stderr.on("data", (chunk) => {
    complaint = clip(complaint + chunk, 1000);
  });
  return new Promise((resolve, reject) => {
    const fail = (cause: unknown): void =>
      reject(new PermanentError(`The script's runner did not start (${oneLine(complaint) || cause}).`));
    child.once("error", fail).once("close", fail);
    child.stdout.once("data", () => {
      child.unref();
      for (const stream of child.stdio) if (stream instanceof Socket) stream.unref();
      resolve();
    });
  });
}

/** True when the runner has ended, and false when the signal fired first. */
async function runnerEnd(folder: string, { stop, signal }: { stop: boolean; signal: AbortSignal }): Promise<boolean> {
  const socket = connect(join(folder, CONTROL_SOCKET));
  // With nobody listening, it has ended.
  const closed = new Promise<true>((resolve) => socket.on("error", () => {}).once("close", () => resolve(true)));
  if (stop) socket.write("stop\n");
  const ended = await until(closed, signal);
  socket.destroy();
  return ended ?? false;
}

/** Runs jobs as the user, in a temporary folder. It keeps Goblin's secrets out of reach of mistakes, not of attacks. */
export function localSandbox(options: LocalSandboxOptions): Sandbox {
  const { runner, scratchFolder, env, secretNames, projectSecrets, redactor } = options;
  const base = Buffer.byteLength(scratchFolder) > MAX_SCRATCH_PATH_LENGTH ? "/tmp" : scratchFolder;
  const folderOf = ({ id, handle }: JobRef): string => handle ?? join(base, `goblin-job-${id.slice(0, 16)}`);

  function launch(
    folder: string,
    { passEnv, withheld }: LocalJob,
    secrets: StartOptions["secrets"] = {},
  ): Promise<void> {
    const allowed = scriptEnvironment(env, { secretNames: [...secretNames, ...withheld], projectSecrets, passEnv });
    return startRunner(runner, folder, { env: allowed, input: `${JSON.stringify(secrets)}\n` });
  }

  /** A runner that ended with no result was killed, so another does its teardown. */
  async function inboxOf(folder: string, signal: AbortSignal): Promise<Inbox> {
    const outbox = outboxOf(folder);
    const local = tryParseJson(await readFile(join(folder, JOB_FILE), "utf8").catch(() => ""), localJobSchema);
    for (const name of local?.passEnv ?? []) redactor.add(env[name]?.trim() ?? "");
    if (local?.begun && !existsSync(join(outbox, RESULT_FILE))) {
      await launch(folder, local);
      await runnerEnd(folder, { stop: true, signal });
      signal.throwIfAborted();
    }
    return {
      ending: "The script's runner ended without a result. Check the free disk space and memory.",
      async read(name, maxBytes) {
        const stats = await lstat(join(outbox, name)).catch(() => undefined);
        return stats?.isFile() && stats.size <= maxBytes ? readFile(join(outbox, name)) : undefined;
      },
    };
  }

  return {
    async start(job, { trees, passEnv, secrets = {} }) {
      if (process.platform === "win32") throw new InputError("A script step needs a POSIX shell. Run Goblin in WSL.");
      const folder = folderOf(job);
      await mkdir(folder, { mode: 0o700 });
      const workspace = await createWorkspace(folder, trees);
      const local: LocalJob = { job, workspace, passEnv: [...passEnv], withheld: Object.keys(secrets) };
      await writeFile(join(folder, JOB_FILE), JSON.stringify(local));
      await launch(folder, local, secrets);
      return folder;
    },
    async progress(ref, { withinMs, signal }) {
      const outOfTime = new AbortController();
      const timer = setTimeout(() => outOfTime.abort(), withinMs);
      const ended = await runnerEnd(folderOf(ref), {
        stop: false,
        signal: AbortSignal.any([signal, outOfTime.signal]),
      });
      clearTimeout(timer);
      signal.throwIfAborted();
      if (!ended) return { status: "running", blocks: true };
      return { status: "ended", inbox: await inboxOf(folderOf(ref), signal) };
    },
    async stop(ref, signal) {
      await runnerEnd(folderOf(ref), { stop: true, signal });
      signal.throwIfAborted();
      return inboxOf(folderOf(ref), signal);
    },
    discard: (ref) => removeFolder(folderOf(ref)),
  };
}
