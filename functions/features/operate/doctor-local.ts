import { constants, existsSync } from "node:fs";
import { access, mkdtemp, rm, stat } from "node:fs/promises";
import { dirname, isAbsolute, join } from "node:path";
import pMap from "p-map";
import type { Forge } from "../../adapters/forge/forge.ts";
import { systemClock } from "../../base/clock.ts";
import { InputError } from "../../base/errors.ts";
import { type Log, silentLog } from "../../base/log.ts";
import { once } from "../../base/once.ts";
import { describeProblem, isError } from "../../base/problem.ts";
import { plural } from "../../base/text.ts";
import type { Project } from "../../config/config.ts";
import { readConfigured } from "../../config/configured.ts";
import { validateFiles } from "../../config/deployment.ts";
import { checkRoutes, modelRoutes } from "../../config/destinations.ts";
import { forgeTokensOf } from "../../host/aws/names.ts";
import { type Clients, type Deployment, MODEL_KEY, modelNameOf } from "../../host/clients.ts";
import { connectForge } from "../../host/forge.ts";
import { localClients, stateFolderOf } from "../../host/local/clients.ts";
import { localSite } from "../../host/local/site.ts";
import { registry } from "../../host/registry.ts";
import { deploymentNamed, type SiteOptions } from "../../host/site.ts";
import { usersOf } from "../../host/timings.ts";
import {
  type CheckResult,
  type Diagnosis,
  examine,
  examineForge,
  examineModel,
  examinePauses,
  warning,
} from "./doctor.ts";

const PROJECTS_AT_ONCE = 4;

export type Patient = Pick<Clients, "deployment" | "secret" | "clock" | "redactor"> & { log: Log };

export function examineFiles({ config: configFile, env, cwd }: SiteOptions): Diagnosis[] {
  const { files, problems } = validateFiles([], { configFile, env, cwd });
  if (problems.length === 0)
    return [{ check: "configuration", status: "ok", detail: `No problems in ${plural(files.length, "file")}.` }];
  return problems.map((problem) => ({
    check: "configuration",
    status: isError(problem) ? "fault" : "warning",
    detail: describeProblem(problem),
  }));
}

async function examineWriters(forge: Forge): Promise<string | CheckResult> {
  const writers = await forge.writers();
  const listed = `The forge lists ${plural(writers.length, "account")} with write access`;
  const [anyone] = writers;
  if (!forge.mayWrite) return `${listed}.`;
  if (anyone === undefined) return "The forge does not list who can write, so each person is looked up.";
  if ((await forge.mayWrite(anyone)) !== undefined) return `${listed}, and is asked about anyone else.`;
  return warning(`${listed}, and will not say who else has it. Name the other maintainers in trusted.`);
}

/** Each token is asked for once, so that a missing one is one fault however many projects share it. */
export async function examineForges(patient: Patient): Promise<Diagnosis[]> {
  const { deployment, secret, clock, redactor, log } = patient;
  const tokens = forgeTokensOf(deployment.config);
  const secrets = await pMap(
    tokens,
    (name) => examine({ check: "forge token" }, () => secret(name).then(() => `${name} has a value.`)),
    {
      concurrency: PROJECTS_AT_ONCE,
    },
  );
  async function look(project: Project): Promise<Diagnosis[]> {
    const { forge, opsRepo, name } = project;
    if (!forge)
      return [
        {
          check: "repository",
          project: name,
          status: "ok",
          detail: "It has no forge, so its issues are Markdown files.",
        },
      ];
    if (secrets[tokens.indexOf(forge.token)]?.status !== "ok") return [];
    log.info(`Checking ${name}`);
    const repos = { main: forge.repo, ops: opsRepo === undefined || isAbsolute(opsRepo) ? undefined : opsRepo };
    const connect = (repo: string): Promise<Forge> =>
      connectForge({ ...forge, repo }, { secret, clock, log, redactor });
    const main = once(() => connect(forge.repo));
    const found = await examineForge(project, (repo) => (repo === forge.repo ? main() : connect(repo)), repos);
    if (found[0]?.status === "fault") return found;
    return [...found, await examine({ check: "writers", project: name }, async () => examineWriters(await main()))];
  }
  return [...secrets, ...(await pMap(deployment.config.projects, look, { concurrency: PROJECTS_AT_ONCE })).flat()];
}

function modelsOf(deployment: Deployment): string[] {
  const asking = deployment.formulas.filter(({ steps }) =>
    steps.some(({ uses }) => registry.find(({ name }) => name === uses)?.ports.includes("model")),
  );
  return [
    ...new Set(
      asking.flatMap((formula) => usersOf(formula, deployment).map((project) => modelNameOf(project, formula))),
    ),
  ];
}

export async function examineModels(
  { deployment, secret }: Patient,
  baseUrl: string | undefined,
): Promise<Diagnosis[]> {
  const look = (name: string): Promise<Diagnosis> =>
    examine({ check: "model key" }, async () =>
      examineModel(name, { key: await secret(MODEL_KEY), baseUrl, prices: deployment.config.prices }),
    );
  const found = await pMap(modelsOf(deployment), look, { concurrency: 1 });
  return [...new Map(found.map((it) => [it.detail, it])).values()];
}

/** Issue files need more of a disk than the right to write, so one is really filed, in a folder that is then removed. */
async function tryIssueFile(parent: string): Promise<void> {
  const { folderTracker } = await import("../../adapters/forge/folder/tracker.ts");
  const folder = await mkdtemp(join(parent, ".goblin-doctor-"));
  try {
    const tracker = folderTracker({ folder, clock: systemClock });
    const { number } = await tracker.createIssue({ title: "A trial", body: "Of the state folder.", labels: [] });
    await tracker.createComment(number, "A comment.");
    await tracker.closeIssue(number);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function examineFolder(folder: string, holdsIssues: boolean): Promise<string> {
  let nearest = folder;
  while (!existsSync(nearest) && nearest !== dirname(nearest)) nearest = dirname(nearest);
  const mayWrite =
    (await stat(nearest)).isDirectory() &&
    (await access(nearest, constants.W_OK).then(
      () => true,
      () => false,
    ));
  if (!mayWrite) throw new InputError(`${nearest} is not a folder that you may write to. Choose another with --state.`);
  if (holdsIssues) await tryIssueFile(nearest);
  return nearest === folder ? `${folder} can be written to.` : `The first run will make ${folder}.`;
}

async function examineHere(options: SiteOptions, log: Log): Promise<Diagnosis[]> {
  const { env, cwd, clock } = options;
  const files = examineFiles(options);
  if (files.some(({ status }) => status === "fault")) return files;
  const { deployment } = readConfigured(options);
  const stateFolder = stateFolderOf(options.state, cwd);
  if (options.model !== false) checkRoutes(modelRoutes(env), env);
  const host = localClients({
    loaded: { deployment, repoFolder: undefined },
    stateFolder,
    useModel: false,
    env,
    log,
    clock,
  });
  const holdsIssues = deployment.config.projects.some(({ forge }) => !forge);
  const folder = await examine({ check: "state folder" }, () => examineFolder(stateFolder, holdsIssues));
  const rulesSuffice = !env[MODEL_KEY]?.trim() && deployment.config.projects.every(({ forge }) => !forge);
  const noKey: Diagnosis = {
    check: "model key",
    ...warning(`${MODEL_KEY} is not set, so the rules run alone. Export it to use a model.`),
  };
  const models =
    options.model === false
      ? []
      : rulesSuffice
        ? [noKey]
        : await examineModels(host, env.ANTHROPIC_BASE_URL?.trim() || undefined);
  const pauses = folder.status === "ok" ? await examinePauses(localSite(options)) : [];
  return host.redactor.redactJson([...files, folder, ...models, ...(await examineForges(host)), ...pauses]);
}

/** Changes nothing and spends nothing. */
export async function doctor(options: SiteOptions, log: Log = silentLog): Promise<Diagnosis[]> {
  const name = deploymentNamed(options);
  return name === undefined
    ? examineHere(options, log)
    : (await import("./doctor-aws.ts")).examineAws(name, options, log);
}
