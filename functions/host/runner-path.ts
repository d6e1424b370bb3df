import { fileURLToPath } from "node:url";

/** The built local runner. This file must stay as deep as cli/, because the command's bundle runs it from there. */
export function runnerPath(): string {
  const runner = import.meta.url.endsWith(".ts") ? "../../dist/functions/runner/local.js" : "../runner/local.js";
  return fileURLToPath(new URL(runner, import.meta.url));
}
