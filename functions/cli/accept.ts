import { realpathSync } from "node:fs";
import { createInterface } from "node:readline";
import { InputError } from "../base/errors.ts";
import { isError, warningsOrThrow } from "../base/problem.ts";
import { accept, type FileToAccept, filesToAccept, type Reliance, unaccepted } from "../config/acceptance.ts";
import { inspectSources, shortPath } from "../config/sources.ts";
import { printJson } from "./site.ts";
import type { Terminal } from "./terminal.ts";
import { printable } from "./terminal.ts";

/** Not redacted, since a command could hide in what looks like a secret. It shows only what the repository holds. */
function describe(offers: readonly FileToAccept[], { cwd }: Terminal): string {
  const parts = offers.map(({ path, powers }) => {
    const lines = powers.map((power) => `  - ${power}\n`).join("");
    return `${JSON.stringify(shortPath(path, realpathSync(cwd)))} would:\n${lines}`;
  });
  return printable(parts.join(""));
}

/** Throws unless the answer is yes. */
async function ask(offers: readonly FileToAccept[], input: NodeJS.ReadableStream, terminal: Terminal): Promise<void> {
  const { stderr } = terminal;
  stderr.write(`${describe(offers, terminal)}\nThis may have come with a clone or a download. Accept it? [y/N] `);
  const lines = createInterface({ input, terminal: false });
  const { value: answer = "" } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (!/^y(?:es)?$/i.test(answer.trim())) throw new InputError("It was not accepted, so nothing was done.");
}

/** Before a command that relies on the goblin.toml of the current folder. Whatever this leaves, that command refuses. */
export async function askToAccept(reliance: Reliance, input: NodeJS.ReadableStream, terminal: Terminal): Promise<void> {
  const { cwd, env } = terminal;
  const sources = inspectSources({ cwd });
  if (sources.problems.some(isError)) return;
  if (unaccepted(filesToAccept(sources, reliance), env).length === 0) return;
  // Accepting goblin.toml accepts all of it, so all of it is shown.
  const offers = unaccepted(filesToAccept(sources), env);
  await ask(offers, input, terminal);
  accept(offers, env);
}

export async function acceptCommand({ json }: { json?: boolean }, terminal: Terminal): Promise<void> {
  const { cwd, env, stdin, stdout, stderr } = terminal;
  const sources = inspectSources({ cwd });
  warningsOrThrow(sources.problems);
  const offers = unaccepted(filesToAccept(sources), env);
  if (offers.length > 0) {
    if (stdin?.isTTY && stderr.isTTY) await ask(offers, stdin, terminal);
    else if (!json) stdout.write(describe(offers, terminal));
    accept(offers, env);
  }
  const accepted = offers.map(({ path, powers }) => ({ path, powers }));
  if (json) printJson({ accepted }, terminal);
  else stdout.write(offers.length > 0 ? "Accepted.\n" : "Nothing here needs accepting.\n");
}
