import { printFault } from "./faults.ts";
import type { Terminal } from "./terminal.ts";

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
    printFault("Stopped before all of the work was done. To see what ran: goblin runs", terminal);
    return STOPPED;
  });
}
