import yoctoSpinner from "yocto-spinner";
import type { Log } from "../base/log.ts";
import { clip, oneLine } from "../base/text.ts";
import { colorsFor, printable, type Terminal } from "./terminal.ts";

interface ProgressLog extends Log {
  stop(): void;
}

/** On a terminal, one line that changes. Anywhere else, a line for each message. Warnings always stay. */
export function progressLog({ stderr, env }: Terminal): ProgressLog {
  const colors = colorsFor(stderr, env);
  const print = (line: string): void => void stderr.write(`${line}\n`);
  const warning = (message: string): string => `${colors.yellow("warning:")} ${printable(message)}`;
  if (stderr !== process.stderr || !stderr.isTTY || env.CI || env.TERM === "dumb") {
    return { info: (message) => print(printable(message)), warn: (message) => print(warning(message)), stop: () => {} };
  }
  const spinner = yoctoSpinner({ stream: process.stderr, handleSignals: false }).start("Starting");
  return {
    info(message) {
      spinner.text = clip(oneLine(printable(message)), Math.max(20, (stderr.columns || 80) - 3));
    },
    warn(message) {
      spinner.stop();
      print(warning(message));
      spinner.start();
    },
    stop: () => void spinner.stop(),
  };
}

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
const STOPPED = 2;

/** Ctrl-C fires `signal` and lets `work` clean up. A second one ends the process at once. */
export async function interruptibly<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  let firstAt = 0;
  const stop = (): void => {
    // npm and npx pass on the Ctrl-C that the terminal has sent already, so one press can arrive twice.
    if (controller.signal.aborted && performance.now() - firstAt > 500) process.exit(STOPPED);
    firstAt ||= performance.now();
    controller.abort();
  };
  for (const name of STOP_SIGNALS) process.on(name, stop);
  try {
    return await work(controller.signal);
  } finally {
    for (const name of STOP_SIGNALS) process.off(name, stop);
  }
}

/** For a command that runs one thing after another. Whatever the first came to, one that was stopped has not succeeded. */
export function stoppable(terminal: Terminal, command: (signal: AbortSignal) => Promise<number>): Promise<number> {
  return interruptibly(async (signal) => {
    const code = await command(signal);
    if (!signal.aborted || code === STOPPED) return code;
    const { printFault } = await import("./faults.ts");
    printFault("Stopped before all of the work was done. To see what ran: goblin runs", terminal);
    return STOPPED;
  });
}
