#!/usr/bin/env node
import { isatty } from "node:tty";
import { runProgram } from "./program.ts";

const { env, stdout, stderr } = process;
// A reader that has seen enough, such as `head`, closes the pipe. The run must still finish and let go of its lease.
for (const stream of [stdout, stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
  });
}
await runProgram(process.argv.slice(2), {
  env,
  cwd: process.cwd(),
  stdin: isatty(0) ? process.stdin : undefined,
  stdout,
  stderr,
});
