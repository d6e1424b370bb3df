import { readdirSync, readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { SECOND } from "../../base/clock.ts";
import { type Command, startCommand } from "./command.ts";
import type { CommandName, JobResult } from "./job.ts";

/** Every process of a job inherits this variable, even one that leaves its process group to become a daemon. */
const JOB_MARK = "GOBLIN_JOB";

/** Between SIGTERM and SIGKILL: for a command that is interrupted, and for what is left when the job is over. */
const INTERRUPT_GRACE_MS = 10 * SECOND;
const LEFTOVER_GRACE_MS = 2 * SECOND;
const STRAY_ROUNDS = 50;

const START_TIME_FIELD = 19;

function startTimeOf(pid: string): number {
  const status = readFileSync(`/proc/${pid}/stat`, "latin1");
  return Number(status.slice(status.lastIndexOf(")") + 2).split(" ")[START_TIME_FIELD]);
}

/** When this process began, in the kernel's ticks. Undefined where there is no /proc. */
export function ownStartTime(): number | undefined {
  try {
    return startTimeOf("self");
  } catch {
    return undefined;
  }
}

/**
 * Kills the processes that carry the job's mark, and says how many there were. Each id is used in the instant after
 * its mark was read, and never kept.
 */
function killStrays(jobId: string, notBefore: number): number {
  let killed = 0;
  for (const pid of readdirSync("/proc").filter((name) => /^\d+$/.test(name))) {
    try {
      if (startTimeOf(pid) < notBefore) continue;
      if (!readFileSync(`/proc/${pid}/environ`).includes(`${JOB_MARK}=${jobId}\0`)) continue;
      process.kill(Number(pid), "SIGKILL");
      killed++;
    } catch {
      // It has ended, or is another user's.
    }
  }
  return killed;
}

interface ShellOptions {
  jobId: string;
  env: Record<string, string>;
  /** From `ownStartTime`, in the first process to work on the job. */
  startTime: number | undefined;
}

export interface CommandPlace {
  cwd: string;
  env?: Record<string, string>;
}

/** Resolves when `work` does, or when the signal fires. */
export function until<T>(work: Promise<T>, signal: AbortSignal): Promise<T | undefined> {
  return new Promise((resolve) => {
    const giveUp = (): void => resolve(undefined);
    if (signal.aborted) return giveUp();
    signal.addEventListener("abort", giveUp, { once: true });
    void work.then(resolve).finally(() => signal.removeEventListener("abort", giveUp));
  });
}

/** The commands of one job. What one leaves running stays for the next, until `close`. */
export class Shell {
  readonly #options: ShellOptions;
  readonly #started: { name: CommandName; command: Command; code: number | null }[] = [];

  constructor(options: ShellOptions) {
    this.#options = options;
  }

  /** A command that is left out of the result and the log. The caller kills it. */
  aside(script: string, { cwd, env }: CommandPlace, strict = false): Command {
    return startCommand(script, {
      cwd,
      env: { ...this.#options.env, ...env, [JOB_MARK]: this.#options.jobId },
      strict,
    });
  }

  start(name: CommandName, script: string, place: CommandPlace): Command {
    // The exit code of `run` is the script's own to choose, and teardown should get as far as it can.
    const command = this.aside(script, place, !["run", "run_again", "teardown"].includes(name));
    const entry: { name: CommandName; command: Command; code: number | null } = { name, command, code: null };
    this.#started.push(entry);
    void command.exited.then((code) => {
      entry.code = code;
    });
    return command;
  }

  /** The exit code. When the signal fires, ends the command and throws the signal's reason. */
  async run(name: CommandName, script: string, place: CommandPlace & { signal: AbortSignal }): Promise<number | null> {
    place.signal.throwIfAborted();
    const command = this.start(name, script, place);
    const code = await until(command.exited, place.signal);
    if (code !== undefined) return code;
    command.terminate();
    await until(command.exited, AbortSignal.timeout(INTERRUPT_GRACE_MS));
    await command.kill();
    throw place.signal.reason;
  }

  /** Ends every process, and gives what the commands came to. */
  async close(): Promise<{ commands: JobResult["commands"]; log: Buffer }> {
    const started = this.#started.map((entry) => ({ ...entry }));
    for (const { command } of started) command.terminate();
    await until(Promise.all(started.map(({ command }) => command.drained)), AbortSignal.timeout(LEFTOVER_GRACE_MS));
    await Promise.all(started.map(({ command }) => command.kill()));
    await this.#endStrays();
    return {
      commands: started.map(({ name, code, command }) => ({ name, code, lastLines: command.output.lastLines() })),
      log: Buffer.concat(
        started.flatMap(({ name, code, command }) => [
          Buffer.from(`== ${name} (${code === null ? "ended by Goblin" : `exit ${code}`})\n`),
          command.output.bytes(),
          Buffer.from("\n"),
        ]),
      ),
    };
  }

  async #endStrays(): Promise<void> {
    const { jobId, startTime } = this.#options;
    if (startTime === undefined) return;
    for (let round = 0; round < STRAY_ROUNDS && killStrays(jobId, startTime) > 0; round++) await setTimeout(10);
  }
}
