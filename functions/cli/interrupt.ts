import type { Screen } from "./terminal.ts";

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

/** For a command that does several runs: if it is stopped part of the way, it fails, however well those before went. */
export function stoppable(screen: Screen, command: (signal: AbortSignal) => Promise<number>): Promise<number> {
  return interruptibly(async (signal) => {
    const code = await command(signal);
    if (!signal.aborted || code === STOPPED) return code;
    screen.printFault("Stopped before all of the work was done. To see what ran: goblin runs");
    return STOPPED;
  });
}
