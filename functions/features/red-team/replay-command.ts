import { randomBytes } from "node:crypto";
import { tmpdir } from "node:os";
import { copyLocal } from "../../adapters/repo/copy.ts";
import { localSource } from "../../adapters/repo/local.ts";
import { DAY } from "../../base/clock.ts";
import { InputError, PermanentError } from "../../base/errors.ts";
import { type LocalDeploymentOptions, loadLocalDeployment } from "../../config/deployment.ts";
import type { Environment } from "../../config/environment.ts";
import { bindFormula } from "../../config/formula/bind.ts";
import { environmentRedactor, openLocalSandbox } from "../../host/local/clients.ts";
import { registry } from "../../host/registry.ts";
import { type AttackFile, parseAttack } from "./attack.ts";
import type { AttackResult } from "./job.ts";
import { jobOf, readOutcome } from "./job.ts";
import { redTeamSettings } from "./settings.ts";

export type AttackReplayOptions = LocalDeploymentOptions & { env: Environment; formula: string; signal: AbortSignal };

/** Plays one attack on a fresh deployment of the checkout's commit, in a job like a run's. Stores and posts nothing. */
export async function replayAttack(
  only: AttackFile,
  options: AttackReplayOptions,
): Promise<AttackResult & { commit: string }> {
  const { env, cwd, signal } = options;
  parseAttack(only);
  const loaded = await loadLocalDeployment(options);
  const { project, formula, repoFolder = cwd } = loaded;
  const bound = bindFormula(formula, { use: project.formulas[formula.name], vars: {}, kinds: registry });
  const step = bound.steps.find(({ uses }) => uses === "red-team");
  if (!step) throw new InputError(`${formula.name} has no step that uses red-team. Name another with --formula.`);
  const settings = redTeamSettings.parse(step.with);

  const redactor = environmentRedactor(env);
  const sandbox = await openLocalSandbox(env, { loaded, redactor });
  const commit = await (await localSource({ folder: repoFolder, scratchFolder: tmpdir() })).pin();
  const id = randomBytes(16).toString("hex");
  try {
    await sandbox.start(
      jobOf(id, { settings, only, kept: [] }, { PROJECT_NAME: project.name, GOBLIN_COMMIT: commit }),
      {
        trees: { project: { copyTo: (to) => copyLocal({ from: repoFolder, commit, to }) } },
        passEnv: settings.pass_env,
      },
    );
    const progress = await sandbox.progress({ id }, { withinMs: 2 * DAY, signal });
    const { report, fault } =
      progress.status === "ended" ? await readOutcome(progress.inbox) : { report: undefined, fault: undefined };
    const [result] = report?.attacks ?? [];
    if (!result) throw new PermanentError(redactor.redact(fault ?? "The replay did not end."));
    return redactor.redactJson({ ...result, commit });
  } finally {
    await sandbox.stop({ id }, new AbortController().signal);
    await sandbox.discard({ id });
  }
}
