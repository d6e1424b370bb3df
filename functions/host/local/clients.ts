import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { lstat, mkdir, readdir, writeFile } from "node:fs/promises";
import { freemem, hostname, tmpdir, totalmem } from "node:os";
import { basename, join, resolve } from "node:path";
import { type LaunchQueue, launchQueue } from "../../adapters/launcher/launcher.ts";
import type { Sandbox } from "../../adapters/sandbox/sandbox.ts";
import { folderStore } from "../../adapters/store/folder.ts";
import { type Clock, systemClock } from "../../base/clock.ts";
import { codeOf, InputError, messageOf } from "../../base/errors.ts";
import { type Log, silentLog } from "../../base/log.ts";
import { Redactor } from "../../base/redact.ts";
import { holdsSecret } from "../../base/secrets.ts";
import type { LocalDeployment } from "../../config/deployment.ts";
import {
  ALLOW_HTTP,
  checkOwners,
  checkRoutes,
  chosenSecrets,
  modelRoutes,
  serviceRoutes,
} from "../../config/destinations.ts";
import { type Environment, wantsMatrix } from "../../config/environment.ts";
import { DEFAULT_STATE_FOLDER } from "../../config/home.ts";
import { type LoadedConfig, namedSecrets } from "../../config/named-secrets.ts";
import { isForeignFolder } from "../../config/provenance.ts";
import type { News } from "../../engine/news.ts";
import type { Machine } from "../../engine/runtime.ts";
import { type Clients, MODEL_KEY } from "../clients.ts";
import { registry } from "../registry.ts";
import { runnerPath } from "../runner-path.ts";

export function localExecutionId(): string {
  return `local:${hostname()}:${process.pid}:${randomBytes(4).toString("hex")}`;
}

function freeBytes(): number {
  if (process.platform !== "darwin") return freemem();
  // macOS fills idle memory with caches and does not count them as free. This is the percentage that it can give back.
  try {
    const percent = Number(execFileSync("/usr/sbin/sysctl", ["-n", "kern.memorystatus_level"], { encoding: "utf8" }));
    return percent > 0 ? (totalmem() * percent) / 100 : totalmem();
  } catch {
    return totalmem();
  }
}

export const thisMachine: Machine = {
  freeMemoryMb: () => freeBytes() / 2 ** 20,
  hasEnded(executionId) {
    const [, host, pid] = /^local:(.*):([1-9]\d*):\w+$/.exec(executionId) ?? [];
    if (host !== hostname()) return false;
    try {
      // Signal 0 only asks whether the process exists.
      process.kill(Number(pid), 0);
      return false;
    } catch (error) {
      return codeOf(error) === "ESRCH";
    }
  },
};

/** A sandbox that withholds every secret that goblin.toml names, for any project and any formula. */
export async function openLocalSandbox(
  env: Environment,
  { loaded, redactor }: { loaded: LoadedConfig; redactor: Redactor },
): Promise<Sandbox> {
  const { goblins, projects } = namedSecrets(loaded);
  const { localSandbox } = await import("../../adapters/sandbox/local.ts");
  return localSandbox({
    runner: runnerPath(),
    scratchFolder: tmpdir(),
    env,
    redactor,
    secretNames: goblins,
    projectSecrets: projects,
  });
}

export { DEFAULT_STATE_FOLDER };

/** The state holds actions, runs to resume and what Goblin believes, so a clone's is used only when it is named. */
export function stateFolderOf(state: string | undefined, cwd: string): string {
  const folder = resolve(cwd, state ?? DEFAULT_STATE_FOLDER);
  if (state !== undefined || !isForeignFolder(folder)) return folder;
  throw new InputError(
    `${folder} came with this repository, so its actions and runs may be a stranger's. ` +
      `Choose another folder with --state, or pass --state ${DEFAULT_STATE_FOLDER} if you trust this one.`,
  );
}

/** Makes the folder, which ignores itself in git. One that holds other things already is not ours to hide. */
export async function prepareStateFolder(state: string | undefined, cwd: string): Promise<string> {
  const folder = stateFolderOf(state, cwd);
  try {
    await mkdir(folder, { recursive: true });
    const [names, ignore] = [await readdir(folder), join(folder, ".gitignore")];
    // A full disk lets a file be made, and leaves it empty.
    const isCutShort = names.includes(".gitignore") && (await lstat(ignore)).size === 0;
    const isOurs = names.length === 1 || basename(folder) === DEFAULT_STATE_FOLDER;
    if (names.length === 0 || (isCutShort && isOurs)) await writeFile(ignore, "*\n");
  } catch (error) {
    throw new InputError(
      `The state folder ${folder} cannot be used (${messageOf(error)}). Put that right, or choose another with --state.`,
    );
  }
  return folder;
}

/** Knows every secret of the environment, not only Goblin's own: any of them may turn up in a log or a file. */
export function environmentRedactor(env: Environment, named: readonly string[] = []): Redactor {
  const redactor = new Redactor();
  for (const [name, value = ""] of Object.entries(env)) {
    if (named.includes(name) || holdsSecret(name, value)) redactor.add(value.trim());
  }
  return redactor;
}

export interface LocalClientsOptions {
  loaded: Pick<LocalDeployment, "deployment" | "repoFolder" | "otherTokens" | "otherSettings">;
  stateFolder: string;
  useModel: boolean;
  jobKeys?: readonly string[] | undefined;
  env: Environment;
  log?: Log | undefined;
  clock?: Clock | undefined;
}

/** Throws, before anything is sent, if a secret would go in the clear or to a service that it is not for. */
export function localClients(options: LocalClientsOptions): Clients & { launches: LaunchQueue } {
  const { loaded, stateFolder, useModel, jobKeys, env, log = silentLog, clock = systemClock } = options;
  const modelKeys = [...(useModel ? [MODEL_KEY] : []), ...(jobKeys ?? [])];
  checkOwners(chosenSecrets(loaded.deployment), env);
  checkRoutes([...serviceRoutes(loaded.deployment, env), ...modelRoutes(env, modelKeys)], env);
  const redactor = environmentRedactor(env, Object.values(namedSecrets(loaded)).flat());
  const launches = launchQueue({ owner: localExecutionId(), hasEnded: thisMachine.hasEnded });
  async function tellMatrix(news: News): Promise<void> {
    const { matrixChannel, notify } = await import("../../features/notify/notify.ts");
    await notify(host, { Matrix: matrixChannel(host, env) }, news);
  }
  const host: Clients & { launches: LaunchQueue } = {
    listeners: wantsMatrix(env) ? [tellMatrix] : undefined,
    launches,
    launcher: async () => launches,
    sandbox: () => openLocalSandbox(env, { loaded, redactor }),
    deployment: loaded.deployment,
    registry,
    store: folderStore(stateFolder),
    clock,
    log,
    redactor,
    async secret(name) {
      const value = env[name]?.trim();
      if (!value) throw new InputError(`${name} is not set. Export it in the environment that runs Goblin.`);
      redactor.add(value);
      return value;
    },
    allowHttp: env[ALLOW_HTTP],
    endpoints: {
      anthropic: env.ANTHROPIC_BASE_URL,
      osv: env.GOBLIN_OSV_URL || undefined,
      research: env.GOBLIN_RESEARCH_URL,
    },
    local: { stateFolder, repoFolder: loaded.repoFolder, useModel, jobKeys, machine: thisMachine },
  };
  return host;
}
