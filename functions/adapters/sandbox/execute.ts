import { once } from "node:events";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { SECOND } from "../../base/clock.ts";
import { codeOf, messageOf, PermanentError } from "../../base/errors.ts";
import { clip } from "../../base/text.ts";
import { anyFileMatches, collectFiles, type FoundFile, findFiles, watchFiles } from "./collect.ts";
import { EVIDENCE_FILE, type Job, type JobResult, LOG_FILE, RESULT_FILE, TEARDOWN_SECONDS } from "./job.ts";
import { type CommandPlace, Shell } from "./shell.ts";
import type { Task, TaskHost } from "./task.ts";
import { putInOutbox, type Workspace } from "./workspace.ts";

// A server or a stack that stays up while `run` goes on

const PROBE_EVERY_MS = 100;
const PROBE_TIMEOUT_MS = 5 * SECOND;

type Stack = NonNullable<Job["stack"]>;

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const address = server.address();
  await new Promise((resolve) => server.close(resolve));
  if (address === null || typeof address === "string") throw new PermanentError("No port is free for the stack.");
  return address.port;
}

/** Where the stack is to listen, as variables. */
async function stackAddress({ url }: Stack): Promise<{ PORT: string; BASE_URL: string }> {
  if (url === undefined) {
    const port = await freePort();
    return { PORT: String(port), BASE_URL: `http://127.0.0.1:${port}` };
  }
  const { port, protocol } = new URL(url);
  return { PORT: port || (protocol === "https:" ? "443" : "80"), BASE_URL: url.replace(/\/+$/, "") };
}

/** The HTTP status, or why there is none. */
async function probe(url: string): Promise<number | string> {
  try {
    const reply = await fetch(url, { redirect: "manual", signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) });
    await reply.body?.cancel();
    return reply.status;
  } catch (error) {
    return (error instanceof Error && codeOf(error.cause)) || messageOf(error);
  }
}

/** The start command may stay in the foreground, or return once its stack is on its way. */
async function bringUp(
  stack: Stack,
  { shell, cwd, baseUrl, signal }: { shell: Shell; cwd: string; baseUrl: string; signal: AbortSignal },
): Promise<void> {
  const url = baseUrl + stack.health;
  if (stack.url !== undefined && typeof (await probe(url)) === "number") {
    throw new PermanentError(`Something else already answers at ${url}. Stop it, or let the stack listen on $PORT.`);
  }
  signal.throwIfAborted();
  let exit: number | null | undefined;
  void shell.start("start", stack.start, { cwd }).exited.then((code) => {
    exit = code;
  });
  const giveUpAt = performance.now() + stack.seconds * SECOND;
  for (;;) {
    const answer = await probe(url);
    signal.throwIfAborted();
    if (exit !== undefined && exit !== 0) {
      throw new PermanentError(`The stack never came up: start ${exit === null ? "was killed" : `exited ${exit}`}.`);
    }
    if (typeof answer === "number" && answer < 400) return;
    if (performance.now() > giveUpAt) {
      throw new PermanentError(
        `The stack never came up: after ${stack.seconds} s, ${url} still gave ${answer}. ` +
          "It must listen on $PORT, or at the step's url; start_seconds gives it longer.",
      );
    }
    await sleep(PROBE_EVERY_MS);
  }
}

// The job

interface JobExecution {
  job: Job;
  workspace: Workspace;
  /** The host's, with no secret in it. */
  env: Record<string, string>;
  startTime: number | undefined;
  /** Ends the commands, with its reason as the fault. Teardown runs all the same, even if it has fired already. */
  signal: AbortSignal;
  task: Task;
  host: TaskHost;
}

async function variablesOf({ job, workspace, env }: JobExecution): Promise<Record<string, string>> {
  return {
    CI: "true",
    ...env,
    ...job.env,
    ...(job.stack && { ...(await stackAddress(job.stack)), GOBLIN_START: job.stack.start }),
    EVIDENCE_FILE: join(workspace.work, "evidence.json"),
    ARTIFACTS_DIR: join(workspace.work, "artifacts"),
    PROJECT_REPO_ROOT: workspace.project,
    COMPOSE_PROJECT_NAME: `goblin-${job.id.slice(0, 12)}`,
    // An unpacked archive is no repository, and git must not go on to find one above it.
    GIT_CEILING_DIRECTORIES: workspace.work,
  };
}

/** Everything before `run`. Returns the folder that `run` works in. */
async function prepare(shell: Shell, { job, workspace, signal }: JobExecution, baseUrl: string): Promise<string> {
  async function mustPass(
    name: "setup" | "scenarios_setup",
    script: string | undefined,
    place: CommandPlace,
  ): Promise<void> {
    const code = script ? await shell.run(name, script, { ...place, signal }) : 0;
    if (code !== 0) throw new PermanentError(`${name} ${code === null ? "was killed" : `exited ${code}`}.`);
  }
  signal.throwIfAborted();
  await mustPass("setup", job.setup, { cwd: workspace.project });
  const cwd = join(workspace.scenarios ?? workspace.project, job.scenarios?.folder ?? "");
  if (!existsSync(cwd)) {
    throw new PermanentError(`There is no folder "${job.scenarios?.folder}". Correct the step's scenarios setting.`);
  }
  await mustPass("scenarios_setup", job.scenarios?.setup, { cwd });
  if (job.stack) await bringUp(job.stack, { shell, cwd: workspace.project, baseUrl, signal });
  return cwd;
}

function anyCheckoutMatches({ project, scenarios }: Workspace, pattern: string): boolean {
  return [project, scenarios].some((root) => root !== undefined && anyFileMatches(root, new RegExp(pattern)));
}

/** Runs `run` once more, in what is left of the job's time, and gives the reports that it wrote. */
async function runAgain(
  shell: Shell,
  { job, signal }: JobExecution,
  { cwd, evidence }: { cwd: string; evidence: string },
): Promise<FoundFile[]> {
  rmSync(evidence, { force: true });
  const written = watchFiles(() => [
    { role: "second-report", name: EVIDENCE_FILE, path: evidence },
    ...findFiles(cwd, "second-report", job.reports),
  ]);
  await shell.run("run_again", job.run, { cwd, signal });
  return written();
}

/** Runs a job's commands, ends all that they started, and fills the outbox. The result is written last. */
export async function executeJob(execution: JobExecution): Promise<JobResult> {
  const { job, workspace, startTime } = execution;
  const env = await variablesOf(execution);
  const { EVIDENCE_FILE: evidence = "", ARTIFACTS_DIR: artifacts = "", BASE_URL: baseUrl = "" } = env;
  const shell = new Shell({ jobId: job.id, env, startTime });
  const outOfTime = new AbortController();
  const tooLong = `The script took longer than its ${Number((job.timeoutSeconds / 60).toFixed(3))} minutes (timeout_minutes).`;
  const timer = setTimeout(() => outOfTime.abort(new PermanentError(tooLong)), job.timeoutSeconds * SECOND);
  const signal = AbortSignal.any([execution.signal, outOfTime.signal]);

  let fault: string | undefined;
  let found: boolean | undefined;
  let failedIn: string | undefined;
  let written = (): FoundFile[] => [];
  let collected = collectFiles([], workspace.outbox);
  const note = (error: unknown): void => {
    fault ??= clip(messageOf(error), 1000);
  };
  try {
    mkdirSync(artifacts, { recursive: true });
    if (job.lookFor !== undefined && !signal.aborted) found = anyCheckoutMatches(workspace, job.lookFor);
    const cwd = await prepare(shell, { ...execution, signal }, baseUrl);
    written = watchFiles(() => [
      { role: "report", name: EVIDENCE_FILE, path: evidence },
      ...findFiles(cwd, "report", job.reports),
      ...findFiles(cwd, "artifact", job.artifacts),
    ]);
    if (job.task === undefined) {
      const code = await shell.run("run", job.run, { cwd, signal });
      if (code !== null && job.againOn?.includes(code)) failedIn = cwd;
    } else await execution.task({ ...execution.host, order: job.task, shell, cwd, work: workspace.work, signal });
  } catch (error) {
    note(error);
  }
  try {
    // Before a second run or teardown, which may well delete them.
    collected = collectFiles([...written(), ...findFiles(artifacts, "artifact", ["**"])], workspace.outbox);
    if (failedIn !== undefined) {
      const reports = await runAgain(shell, { ...execution, signal }, { cwd: failedIn, evidence });
      collected = collectFiles(reports, workspace.outbox, collected);
    }
  } catch (error) {
    // The first result stands when there was no time for a second.
    if (!outOfTime.signal.aborted || error !== outOfTime.signal.reason) note(error);
  }
  clearTimeout(timer);
  if (job.teardown) {
    const cwd = existsSync(workspace.project) ? workspace.project : workspace.outbox;
    // One that runs out of time shows in its exit code.
    await shell
      .run("teardown", job.teardown, { cwd, signal: AbortSignal.timeout(TEARDOWN_SECONDS * SECOND) })
      .catch(() => undefined);
  }
  const { commands, log } = await shell.close();
  const result: JobResult = { schemaVersion: 1, fault, commands, ...collected, found };
  writeFileSync(join(workspace.outbox, LOG_FILE), log);
  putInOutbox(workspace, RESULT_FILE, JSON.stringify(result));
  return result;
}
