import { paginateListObjectsV2 } from "@aws-sdk/client-s3";
import { MINUTE, systemClock } from "../../base/clock.ts";
import { InputError } from "../../base/errors.ts";
import { unique } from "../../base/lists.ts";
import { once } from "../../base/once.ts";
import { chooseFrom, didYouMean, listNames, quote } from "../../base/problem.ts";
import { POLLER } from "../../config/config.ts";
import { PREDICTOR } from "../../config/resolve.ts";
import { FLEET } from "../../engine/keys.ts";
import type { ExecutionInput } from "../../engine/protocol.ts";
import type { Site, StartRequest } from "../../engine/site.ts";
import type { SiteOptions } from "../site.ts";
import { type AwsAccount, explained, openAccount } from "./account.ts";
import { readSchedules, scheduleOnce } from "./schedules.ts";

/** A run whose state changed within this time is taken to be alive, so that a busy fleet costs no request each. */
const QUIET_MS = 20 * MINUTE;

async function topFolders({ s3: client, bucket: Bucket }: AwsAccount): Promise<string[]> {
  const names: string[] = [];
  for await (const page of paginateListObjectsV2({ client }, { Bucket, Delimiter: "/" })) {
    names.push(...(page.CommonPrefixes ?? []).map(({ Prefix = "" }) => Prefix.slice(0, -1)));
  }
  return names;
}

/** A project with no schedule that has never run is known only to goblin.toml. */
async function namesInFile({ config: configFile, cwd }: SiteOptions): Promise<string[]> {
  const [{ projectsInFile }, { registry }] = await Promise.all([
    import("../../config/sources.ts"),
    import("../registry.ts"),
  ]);
  return projectsInFile({ configFile, cwd, kinds: registry });
}

/** Needs no goblin.toml: the schedules and the bucket tell the projects. */
export async function awsSite(name: string, options: SiteOptions): Promise<Site & { account: AwsAccount }> {
  const { clock = systemClock, env } = options;
  const account = await openAccount(name, env);
  const [schedules, folders] = await Promise.all([
    readSchedules(account, { now: clock.now(), readOnly: options.readOnly === true }),
    explained(topFolders(account), `s3://${account.bucket}`, "s3:ListBucket"),
  ]);
  const all = unique([...schedules.map(({ project }) => project), ...folders])
    .filter((it) => !it.startsWith("_"))
    .sort();
  const wanted = options.project ?? (env.PROJECT_NAME?.trim() || undefined);
  const isWanted = (project: string): boolean => project.toLowerCase() === wanted?.toLowerCase();
  const chosen = wanted === undefined ? undefined : (all.find(isWanted) ?? (await namesInFile(options)).find(isWanted));
  if (wanted !== undefined && chosen === undefined) {
    const fix = all.length > 0 ? chooseFrom(wanted, all) : "Add it to goblin.toml and deploy again.";
    throw new InputError(`The deployment ${name} has no project ${quote(wanted)}. ${fix}`);
  }
  const projects = chosen === undefined ? all : [chosen];

  const executions = once(async () => (await import("./state-machines.ts")).executionsOf(account, clock));

  async function executionFor(request: StartRequest): Promise<{ formula: string; input: ExecutionInput }> {
    const { formula = PREDICTOR, vars, dryRun } = request;
    if (!(await (await executions()).isDeployed(formula))) {
      const others = [PREDICTOR, ...schedules.map((it) => it.formula)].filter((it) => it !== formula);
      const fix = didYouMean(formula, others) || " Name it in goblin.toml and deploy again.";
      throw new InputError(`The formula ${quote(formula)} is not deployed.${fix}`);
    }
    const servesAll = formula === POLLER || schedules.some((it) => it.formula === formula && it.project === FLEET);
    // The bucket also remembers projects that have been removed.
    const scheduled = projects.filter((project) => schedules.some((it) => it.project === project));
    const candidates = scheduled.length > 0 ? scheduled : projects;
    if (!servesAll && candidates.length > 1) {
      throw new InputError(
        `The deployment ${name} has several projects: ${listNames(candidates)}. Choose one with --project.`,
      );
    }
    return { formula, input: { project: servesAll ? chosen : candidates[0], vars, dryRun } };
  }

  return {
    account,
    label: `Deployment ${name} in ${account.region}`,
    flags: account.flag,
    prepare: async () => {},
    store: account.store,
    clock,
    chosen,
    projects,
    schedules: async () => schedules,
    invalidSettings: async () => new Map(),
    isAlive: async ({ execution, fault }, changedAt) =>
      (!fault?.isPermanent && clock.now().getTime() - changedAt.getTime() < QUIET_MS) ||
      (await executions()).isRunning(execution.id),
    async start(request, watcher) {
      const { formula, input } = await executionFor(request);
      return (await executions()).start(formula, input, watcher);
    },
    startAt: async (request, at) => ({
      arn: await scheduleOnce(account, { ...(await executionFor(request)), at }),
      at: at.toISOString(),
    }),
    retry: async (state, watcher) => (await executions()).redrive(state, watcher),
  };
}
