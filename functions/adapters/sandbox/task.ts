import { SECOND } from "../../base/clock.ts";
import { PermanentError } from "../../base/errors.ts";
import { type Shell, until } from "./shell.ts";

/** What a runner lends to a task. */
export interface TaskHost {
  /** Puts a file in the job's inbox at once, where it outlives the job. */
  keep(name: string, content: string): Promise<void>;
  /** One of Goblin's secrets. It is never in the environment of the runner, or of a command. */
  secret(name: string): Promise<string>;
}

export interface Workplace {
  /** Whatever is started here ends with the job. */
  shell: Shell;
  /** The checkout. */
  cwd: string;
  /** For scratch files. */
  work: string;
  signal: AbortSignal;
}

export interface TaskPlace extends TaskHost, Workplace {
  /** The job's `task`. */
  order: unknown;
}

/** Goblin's own code, which a job carries out in place of `run`. What it throws is the job's fault. */
export type Task = (place: TaskPlace) => Promise<void>;

const ASIDE_SECONDS = 120;

/** A short command that may run many times, and so has no place in the job's log. */
export async function runAside(
  { shell, cwd, signal }: Workplace,
  { what, script, env }: { what: string; script: string; env: Record<string, string> },
): Promise<{ code: number | null; lastLine: string }> {
  signal.throwIfAborted();
  const command = shell.aside(script, { cwd, env });
  const outOfTime = new AbortController();
  const timer = setTimeout(() => outOfTime.abort(), ASIDE_SECONDS * SECOND);
  const code = await until(command.exited, AbortSignal.any([signal, outOfTime.signal]));
  clearTimeout(timer);
  // Gives its last words time to arrive, unless it left something running.
  command.terminate();
  await until(command.drained, AbortSignal.timeout(SECOND));
  await command.kill();
  signal.throwIfAborted();
  if (code === undefined) throw new PermanentError(`${what} took longer than ${ASIDE_SECONDS} s.`);
  return { code, lastLine: command.output.lastLines().split("\n").at(-1) ?? "" };
}
