import { tmpdir } from "node:os";
import { isAbsolute, join } from "node:path";
import { InputError } from "../base/errors.ts";
import { once } from "../base/once.ts";
import type { ForgeSettings, Project } from "../config/config.ts";
import { isPolled } from "../config/polled.ts";
import type { Forge } from "../forge/forge.ts";
import type { Formula } from "../formula/formula.ts";
import type { RepoSource } from "../repo/repo.ts";
import { FLEET } from "../run/keys.ts";
import type { StepContext } from "../run/step.ts";
import type { Ports } from "../steps/ports.ts";
import { connectForge, forgeCache } from "./forge.ts";
import { type Host, MODEL_KEY, modelNameOf } from "./host.ts";
import { openLogs } from "./logs.ts";
import { findPull, openCheckouts, pullNumber } from "./sandbox/checkouts.ts";

/** The dispatchable formulas that a project has enabled, with its own variables as their defaults. */
function experimentsOf(project: Project, formulas: readonly Formula[]): Formula[] {
  return formulas.flatMap((formula) => {
    const use = project.formulas[formula.name];
    if (!formula.dispatchable || !use?.enabled) return [];
    const vars = Object.entries(formula.vars).map(([name, variable]) => [
      name,
      { ...variable, default: use.vars[name] ?? variable.default },
    ]);
    return [{ ...formula, vars: Object.fromEntries(vars) }];
  });
}

/** The ports of one invocation. Each loads its code and reads its secret only when a step asks for it. */
export function createPorts(host: Host, context: StepContext): Ports {
  const { project, formula, clock, log, signal, redactor } = context;
  const { local, endpoints, deployment } = host;
  const scratchFolder = join(tmpdir(), `goblin-${process.getuid?.() ?? "scratch"}`);
  const surroundings = { secret: (name: string) => host.secret(name), clock, log, signal, redactor };
  const connect = (settings: ForgeSettings): Promise<Forge> => connectForge(settings, surroundings);

  const forge = once(() => {
    if (!project.forge) throw new InputError(`Project ${project.name} has no forge. Set its repo in goblin.toml.`);
    return connectForge(project.forge, { ...surroundings, cache: forgeCache(context) });
  });

  async function folderSource(folder: string): Promise<RepoSource> {
    const { localSource } = await import("../repo/local.ts");
    return localSource({ folder, scratchFolder });
  }

  async function forgeSource(host: Forge, branch?: string): Promise<RepoSource> {
    const { hostedSource } = await import("../repo/hosted.ts");
    return hostedSource({ host, branch, scratchFolder });
  }

  /** A pull request's commit is read from the forge, since a checkout may not have it. */
  const mainSource = once(async (): Promise<RepoSource> => {
    const pr = pullNumber(context);
    if (pr === undefined && local?.repoFolder) return folderSource(local.repoFolder);
    const source = await forgeSource(await forge(), project.branch);
    return pr === undefined ? source : { ...source, pin: async () => (await findPull(await forge(), pr)).commit };
  });

  const opsForge = once(async () => {
    const { forge, opsRepo: repo } = project;
    return forge && repo !== undefined && !isAbsolute(repo) ? connect({ ...forge, repo }) : undefined;
  });

  async function opsSource(): Promise<Awaited<ReturnType<Ports["repo"]>>["ops"]> {
    if (project.opsRepo === undefined) return undefined;
    const hosted = await opsForge();
    const source = await (hosted ? forgeSource(hosted) : folderSource(project.opsRepo));
    return { ...source, isOpenToAll: async () => (await hosted?.isOpenToAll?.()) ?? false };
  }

  const modelName = modelNameOf(project, formula);
  const model: Ports["model"] = once(async () => {
    if (local && !local.useModel) return undefined;
    const [{ createModel }, apiKey] = await Promise.all([import("../agent/model.ts"), host.secret(MODEL_KEY)]);
    return createModel({ name: modelName, apiKey, baseUrl: endpoints.anthropic, prices: deployment.config.prices });
  });

  return {
    tracker: once(async () => {
      if (project.forge || !local) return forge();
      const { folderTracker } = await import("../forge/folder/tracker.ts");
      return folderTracker({ folder: join(local.stateFolder, project.name, "issues"), clock });
    }),
    repo: once(async () => ({
      main: await mainSource(),
      ops: await opsSource(),
    })),
    checkouts: once(() => openCheckouts(context, { local, main: mainSource, forge, connect, scratchFolder })),
    sandbox: once(() => host.sandbox(formula.name)),
    model,
    research: once(async () => {
      const [{ osvDatabase }, { readResearchKeys, researchToolsets }] = await Promise.all([
        import("../research/osv.ts"),
        import("./research.ts"),
      ]);
      const searcher = await model();
      const keys = searcher ? await readResearchKeys((name) => host.secret(name)) : {};
      const tools = searcher && researchToolsets({ model: searcher, keys, clock, proxyUrl: endpoints.research });
      return {
        ...(tools ?? { web: [], markets: [] }),
        vulnerabilities: osvDatabase({ url: endpoints.osv, clock, log }),
      };
    }),
    logs: once(async () => project.logs && openLogs(project.logs)),
    experiments: async () => experimentsOf(project, deployment.formulas),
    forges: async () => project.forge && { main: await forge(), ops: await opsForge() },
    meters: async (woodpeckerUrl) => (await import("./meters.ts")).openMeters(host, context, { forge, woodpeckerUrl }),
    async jobModel(secret) {
      if (local && !(local.jobKeys?.includes(secret) ?? local.useModel)) return undefined;
      return (await import("./job-model.ts")).openJobModel(host, { name: modelName, secret });
    },
    rpc: async (options) => (await import("./rpc.ts")).openRpc(host, context, options),
    launcher: () => host.launcher(),
    fleet: async () =>
      (project.name === FLEET ? deployment.config.projects : [project])
        .filter((member) => isPolled(member, deployment.formulas))
        .map((member) => ({ project: member, ports: createPorts(host, { ...context, project: member }) })),
  };
}
