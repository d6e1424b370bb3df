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

export { interruptibly } from "./interrupt.ts";
