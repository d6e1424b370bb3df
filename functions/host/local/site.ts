import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { folderStore } from "../../adapters/store/folder.ts";
import { MINUTE, systemClock } from "../../base/clock.ts";
import { InputError } from "../../base/errors.ts";
import { invalidSettings, readConfigured } from "../../config/configured.ts";
import { loadLocalDeployment } from "../../config/deployment.ts";
import { bindFormula } from "../../config/formula/bind.ts";
import { shortPath } from "../../config/sources.ts";
import { FLEET, keys } from "../../engine/keys.ts";
import { asResumer, followingResumers } from "../../engine/lease.ts";
import type { EndedRun, Site, StartRequest, Watcher } from "../../engine/site.ts";
import { minuteOf, schedulesOf } from "../../features/operate/times.ts";
import { registry } from "../registry.ts";
import { type SiteOptions, shellWord } from "../site.ts";
import { timingsOf } from "../timings.ts";
import { DEFAULT_STATE_FOLDER, localExecutionId, thisMachine as machine, prepareStateFolder } from "./clients.ts";

/** Those that have run in the state folder, as one does with `goblin run --repo`. */
export function projectsIn(folder: string): string[] {
  try {
    return readdirSync(folder).filter((name) => name !== FLEET && existsSync(join(folder, keys.runs(name))));
  } catch {
    // Reading the store, or `doctor`, says what is wrong with the folder.
    return [];
  }
}

/** Opening it writes nothing. */
export function localSite(options: SiteOptions): Site {
  const { env, cwd, clock = systemClock } = options;
  const { deployment, chosen, isImplied } = readConfigured({ ...options, reliesOn: "nothing" });
  const folder = resolve(cwd, options.state ?? DEFAULT_STATE_FOLDER);
  const store = folderStore(folder);
  const configured = deployment.config.projects.map(({ name }) => name);
  const others = (chosen ?? options.repo) ? [] : projectsIn(folder).filter((name) => !configured.includes(name));

  async function start(request: StartRequest, { log, signal }: Watcher): Promise<EndedRun> {
    const { run } = await import("./run.ts");
    return run({ ...options, ...request, log, signal });
  }

  return {
    label: `State folder ${shortPath(folder, cwd)}`,
    flags: (["config", "state", "repo"] as const)
      .map((flag) => (options[flag] ? ` --${flag} ${shellWord(options[flag])}` : ""))
      .join(""),
    needsCron: true,
    prepare: async () => void (await prepareStateFolder(options.state, cwd)),
    store,
    clock,
    chosen,
    projects: [...configured, ...others],
    implied: isImplied ? configured[0] : undefined,
    schedules: async () => schedulesOf(timingsOf(deployment), clock.now()),
    invalidSettings: async () => invalidSettings(configured, options),
    isAlive: async ({ execution }) => !(await followingResumers(store, machine)).hasEnded(execution.id),
    start,
    async startAt(request, at, watcher) {
      // A slip is better told now than then.
      const { project, formula } = await loadLocalDeployment({
        ...request,
        configFile: options.config,
        repoFolder: options.repo,
        state: options.state,
        env,
        cwd,
      });
      bindFormula(formula, { use: project.formulas[formula.name], vars: request.vars, kinds: registry });
      watcher.log.info(`Waiting until ${minuteOf(at)} UTC. Without AWS, this command has to keep running.`);
      // In short sleeps, since a timer stands still while a laptop does.
      for (let left = 1; left > 0; left = at.getTime() - clock.now().getTime()) {
        await clock.sleep(Math.min(left, MINUTE), watcher.signal).catch(() => {
          throw new InputError("Stopped before the time came. Nothing was started.");
        });
      }
      return start(request, watcher);
    },
    async retry(state, watcher) {
      if (others.includes(state.project)) {
        throw new InputError(
          `${state.project} is not configured here. Give retry the --repo or --config that the run had.`,
        );
      }
      const { driveHere } = await import("../../features/operate/start.ts");
      const execution = { ...state.execution, redrives: state.execution.redrives + 1 };
      return asResumer({ store, machine, runner: state, process: localExecutionId() }, () =>
        driveHere(execution, options, watcher),
      );
    },
  };
}
