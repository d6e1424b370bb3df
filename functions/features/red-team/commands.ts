import { readFile, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { resolve } from "node:path";
import { AddressBook } from "../../adapters/chain/address-book.ts";
import { withViem } from "../../adapters/chain/with-viem.ts";
import { copyLocal } from "../../adapters/repo/copy.ts";
import { MAX_FILE_BYTES, MB } from "../../adapters/repo/limits.ts";
import { localSource } from "../../adapters/repo/local.ts";
import type { Sandbox } from "../../adapters/sandbox/sandbox.ts";
import { DAY } from "../../base/clock.ts";
import { codeOf, InputError, messageOf, PermanentError } from "../../base/errors.ts";
import type { Redactor } from "../../base/redact.ts";
import { decodeText } from "../../base/text.ts";
import type { Project } from "../../config/config.ts";
import { bindFormula } from "../../config/formula/bind.ts";
import type { Formula, KindSpec } from "../../config/formula/formula.ts";
import { newJobId } from "../../jobs/job.ts";
import { type Attack, formatAttack, MAX_ATTACK_STEPS, parseAttack } from "./attack.ts";
import { readDeployment } from "./deployment.ts";
import { type AttackResult, jobOf, readOutcome } from "./job.ts";
import { redTeamSettings } from "./settings.ts";

// What `goblin attacks` does.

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

export async function readAttack(name: string, cwd: string): Promise<Attack> {
  return parseAttack({ name, text: await readText(name, { cwd, maxBytes: MAX_FILE_BYTES }) });
}

interface ReplayNeeds {
  project: Project;
  /** Its red-team step says how the project is deployed. */
  formula: Formula;
  kinds: readonly KindSpec[];
  /** The project's checkout. */
  folder: string;
  sandbox: Sandbox;
  redactor: Redactor;
  signal: AbortSignal;
}

/** Plays one attack on a fresh deployment of the checkout's commit, in a job like a run's. Stores and posts nothing. */
export async function replayAttack(
  { name, text }: Attack,
  { project, formula, kinds, folder, sandbox, redactor, signal }: ReplayNeeds,
): Promise<AttackResult & { commit: string }> {
  const bound = bindFormula(formula, { use: project.formulas[formula.name], vars: {}, kinds });
  const step = bound.steps.find(({ uses }) => uses === "red-team");
  if (!step) throw new InputError(`${formula.name} has no step that uses red-team. Name another with --formula.`);
  const settings = redTeamSettings.parse(step.with);

  const commit = await (await localSource({ folder, scratchFolder: tmpdir() })).pin();
  const variables = { PROJECT_NAME: project.name, GOBLIN_COMMIT: commit };
  const id = newJobId();
  try {
    await sandbox.start(jobOf(id, { settings, only: { name, text }, kept: [] }, variables), {
      trees: { project: { copyTo: (to) => copyLocal({ from: folder, commit, to }) } },
      passEnv: settings.pass_env,
    });
    const progress = await sandbox.progress({ id }, { withinMs: 2 * DAY, signal });
    const outcome = progress.status === "ended" ? await readOutcome(progress.inbox) : undefined;
    const result = outcome?.report?.attacks[0];
    if (!result) throw new PermanentError(redactor.redact(outcome?.fault ?? "The replay did not end."));
    return redactor.redactJson({ ...result, commit });
  } finally {
    await sandbox.stop({ id }, new AbortController().signal);
    await sandbox.discard({ id });
  }
}

/** The `cast send` commands of an agent's log, as the text of an attack. Only up to `maxSteps` can be replayed. */
export async function exportAttack(
  logFile: string,
  { addresses, cwd }: { addresses: string | undefined; cwd: string },
): Promise<{ text: string; steps: number; maxSteps: number; leftOut: { line: number; why: string }[] }> {
  const log = await readText(logFile, { cwd, maxBytes: MAX_LOG_BYTES });
  const { exportCasts } = await withViem(() => import("./export.ts"));
  const book = addresses ? readDeployment({ path: addresses, name: addresses, cwd, abis: [] }) : new AddressBook([]);
  const { steps, leftOut } = exportCasts(log, book);
  return { text: formatAttack(steps), steps: steps.length, maxSteps: MAX_ATTACK_STEPS, leftOut };
}
