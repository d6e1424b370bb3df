import { join } from "node:path";
import { folderStore } from "../../adapters/store/folder.ts";
import { DAY, systemClock } from "../../base/clock.ts";
import { InputError, messageOf } from "../../base/errors.ts";
import { readConfigured } from "../../config/configured.ts";
import { loadLocalDeployment } from "../../config/deployment.ts";
import { keepHome } from "../../config/home.ts";
import { wasUnpacked } from "../../config/provenance.ts";
import { runnerOf } from "../../engine/identity.ts";
import { FLEET, keys, WORK_PREFIX } from "../../engine/keys.ts";
import type { Execution } from "../../engine/protocol.ts";
import type { EndedRun, Watcher } from "../../engine/site.ts";
import { readState } from "../../engine/state.ts";
import { localClients, localExecutionId, prepareStateFolder, stateFolderOf } from "../../host/local/clients.ts";
import { chooseModelUse, driveWithExperiments } from "../../host/local/run.ts";
import { localSite } from "../../host/local/site.ts";
import { registry } from "../../host/registry.ts";
import type { SiteOptions } from "../../host/site.ts";
import { timingsOf } from "../../host/timings.ts";
import { lastFiring } from "./times.ts";

/** A start that was missed, as while the machine was off, is made up for within this time. */
const CATCH_UP_MS = DAY;

/** Resumes a run from its checkpoints, which say what to run. */
export async function driveHere(execution: Execution, options: SiteOptions, watcher: Watcher): Promise<EndedRun> {
  const folder = stateFolderOf(options.state, options.cwd);
  const checkpoints = options.state === undefined ? await folderStore(folder).list(WORK_PREFIX) : [];
  if (checkpoints.some(({ key }) => key.endsWith("/state.json") && wasUnpacked(join(folder, key)))) {
    throw new InputError(
      `${folder} holds runs that came from an archive, and may be a stranger's. If they are yours, pass --state .goblin.`,
    );
  }
  const { repoFolder, noModel } = execution.local ?? {};
  return drive(execution, { ...options, repo: options.repo ?? repoFolder, ...(noModel && { model: false }) }, watcher);
}

/** Carries out an execution that `goblin run` cannot describe: a scheduled one, or one that is resumed. */
async function drive(execution: Execution, options: SiteOptions, { log, signal }: Watcher): Promise<EndedRun> {
  const { config: configFile, repo: repoFolder, state, env, cwd, clock } = options;
  const { formula, input } = execution;
  const loaded =
    input.project === undefined
      ? { deployment: readConfigured(options).deployment, repoFolder, homed: undefined }
      : await loadLocalDeployment({ configFile, repoFolder, project: input.project, formula, state, env, cwd });
  const analyst = chooseModelUse(loaded.deployment, { formula, model: options.model, env });
  const stateFolder = await prepareStateFolder(options.state, cwd);
  const host = localClients({ loaded, stateFolder, ...analyst, env, log, clock });
  if (loaded.homed) await keepHome(host.store, loaded.homed);
  return driveWithExperiments(host, execution, signal);
}

/**
 * Does for this machine what the Scheduler does on AWS: runs, one at a time, whatever has come due and has not begun.
 * A run's id is its scheduled time, so any number of calls start it once. One that cannot begin stops no other.
 */
export async function startDue(
  options: SiteOptions & { formula: string | undefined },
  watcher: Watcher,
): Promise<{ runs: EndedRun[]; faults: string[] }> {
  const { clock = systemClock } = options;
  const { store } = localSite(options);
  const { deployment } = readConfigured(options);
  const { projects } = deployment.config;
  const now = clock.now();
  const runs: EndedRun[] = [];
  const faults: string[] = [];
  for (const { project: scope, formula, cron } of timingsOf(deployment)) {
    const due = lastFiring(cron, now);
    if (
      watcher.signal?.aborted ||
      formula !== (options.formula ?? formula) ||
      now.getTime() - due.getTime() >= CATCH_UP_MS
    )
      continue;
    const project = scope !== FLEET ? scope : projects.length === 1 ? projects[0]?.name : undefined;
    const input = { project, scheduledTime: due.toISOString() };
    const execution = { id: localExecutionId(), redrives: 0, formula, input, startedAt: clock.now().toISOString() };
    try {
      const runner = runnerOf({ ...deployment, kinds: registry }, execution);
      if ((await store.get(keys.record(runner.project, runner.runId))) ?? (await readState(store, runner))) continue;
      runs.push(await drive(execution, options, watcher));
    } catch (error) {
      faults.push(`${scope}, ${formula}: ${messageOf(error)}`);
    }
  }
  return { runs, faults };
}
