import { readFile, stat } from "node:fs/promises";
import { resolve } from "node:path";
import { AddressBook } from "../adapters/chain/address-book.ts";
import { withViem } from "../adapters/chain/with-viem.ts";
import { MAX_FILE_BYTES, MB } from "../adapters/repo/limits.ts";
import { codeOf, InputError, messageOf, PermanentError } from "../base/errors.ts";
import { decodeText, plural } from "../base/text.ts";
import { type AttackStep, formatAttack, MAX_ATTACK_STEPS, parseAttack } from "../features/red-team/attack.ts";
import { readDeployment } from "../features/red-team/deployment.ts";
import type { ProjectFlags } from "./flags.ts";
import { interruptibly } from "./progress.ts";
import type { Terminal } from "./terminal.ts";
import { printable } from "./terminal.ts";

export const MAX_LOG_BYTES = 256 * MB;

async function readText(name: string, { cwd, maxBytes }: { cwd: string; maxBytes: number }): Promise<string> {
  let fault = `is larger than ${maxBytes / MB} MB`;
  try {
    if ((await stat(resolve(cwd, name))).size <= maxBytes) return decodeText(await readFile(resolve(cwd, name)));
  } catch (error) {
    fault = codeOf(error) === "ENOENT" ? "does not exist" : `cannot be read (${messageOf(error)})`;
  }
  throw new InputError(`${name} ${fault}. Name another file.`);
}

function describeStep(step: AttackStep): string {
  if (step.op === "advance") return `${step.seconds} s pass`;
  const args = step.args?.length ? ` with ${JSON.stringify(step.args).slice(1, -1)}` : "";
  const what = step.op === "deploy" ? `deploys ${step.name}` : `calls ${step.to} ${step.fn ?? step.data ?? ""}`.trim();
  return `${step.from ?? "attacker"} ${what}${args}${step.value ? `, sending ${step.value}` : ""}`;
}

export async function replayCommand(
  name: string,
  flags: ProjectFlags & { formula: string },
  { env, cwd, stdout }: Terminal,
): Promise<number> {
  const file = { name, text: await readText(name, { cwd, maxBytes: MAX_FILE_BYTES }) };
  const { steps, lines } = parseAttack(file);
  const { replayAttack } = await import("../features/red-team/replay-command.ts");
  const { project, formula, config: configFile, repo: repoFolder } = flags;
  const { broken, setbacks, commit } = await interruptibly((signal) =>
    replayAttack(file, { project, formula, configFile, repoFolder, env, cwd, signal }).catch((error) => {
      throw signal.aborted ? new PermanentError("The replay was stopped.") : error;
    }),
  );
  const played = steps.map((step, place) => ({
    line: lines[place],
    step: describeStep(step),
    setback: setbacks[place],
  }));
  const text = [
    ...played.map(({ line, step, setback }) => `line ${line}: ${step}${setback ? ` (${setback})` : ""}`),
    "",
    ...broken.map((check) => `Broken: ${check.name}. ${check.detail}`),
    `${broken.length === 0 ? "Every invariant holds" : "The attack works"} at ${commit.slice(0, 12)}.`,
  ];
  stdout.write(`${flags.json ? JSON.stringify({ commit, played, broken }) : printable(text.join("\n"))}\n`);
  return broken.length > 0 ? 1 : 0;
}

/** Exits 1 when the attack lacks a command that changed the chain. */
export async function exportCommand(
  name: string,
  { addresses }: { addresses?: string },
  { cwd, stdout, stderr }: Terminal,
): Promise<number> {
  const log = await readText(name, { cwd, maxBytes: MAX_LOG_BYTES });
  const { exportCasts } = await withViem(() => import("../features/red-team/export.ts"));
  const book = addresses ? readDeployment({ path: addresses, name: addresses, cwd, abis: [] }) : new AddressBook([]);
  const { steps, leftOut } = exportCasts(log, book);
  for (const { line, why } of leftOut)
    stderr.write(printable(`${name}, line ${line}: a command is left out. ${why}\n`));
  if (steps.length === 0) {
    throw new InputError(`${name} has no cast send that can be exported. It must hold one JSON event a line.`);
  }
  stdout.write(formatAttack(steps));
  const isLong = steps.length > MAX_ATTACK_STEPS;
  if (isLong) stderr.write(`That is ${plural(steps.length, "step")}. Cut it to ${MAX_ATTACK_STEPS} to replay it.\n`);
  return leftOut.length > 0 || isLong ? 1 : 0;
}
