import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { paginateListSecrets, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import pMap from "p-map";
import { InputError } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import { listNames } from "../../base/problem.ts";
import { Redactor } from "../../base/redact.ts";
import { plural } from "../../base/text.ts";
import { loadDeployment } from "../../config/deployment.ts";
import { checkOwners, checkRoutes, chosenSecrets, modelRoutes, serviceRoutes } from "../../config/destinations.ts";
import { readEnvironment } from "../../config/environment.ts";
import { CONFIG_FILE } from "../../config/sources.ts";
import type { Schedule } from "../../engine/site.ts";
import { type AwsAccount, explained } from "../../host/aws/account.ts";
import { awsNames, secretIdOf } from "../../host/aws/names.ts";
import { secretsManager } from "../../host/aws/secrets.ts";
import { awsSite } from "../../host/aws/site.ts";
import { type Executions, executionsOf } from "../../host/aws/state-machines.ts";
import { type Deployment, MODEL_KEY } from "../../host/clients.ts";
import type { SiteOptions } from "../../host/site.ts";
import { timingsOf, usersOf } from "../../host/timings.ts";
import { type CheckResult, type Diagnosis, examine, examinePauses, warning } from "./doctor.ts";
import { examineFiles, examineForges, examineModels, type Patient } from "./doctor-local.ts";

const DEPLOY = 'Run "npx cdk deploy".';

const nameOf = ({ project, formula }: Pick<Schedule, "project" | "formula">): string => `${project} ${formula}`;

function compareSchedules(schedules: readonly Schedule[], deployment: Deployment | undefined): string | CheckResult {
  const standing = schedules.filter(({ once }) => !once);
  const deployed = standing.map(nameOf);
  const wanted = deployment ? timingsOf(deployment).map(nameOf) : deployed;
  const missing = wanted.filter((name) => !deployed.includes(name));
  if (missing.length > 0)
    throw new InputError(`These are configured, and have no schedule: ${listNames(missing)}. ${DEPLOY}`);
  const extra = deployed.filter((name) => !wanted.includes(name));
  if (extra.length > 0) return warning(`These are scheduled, and no longer configured: ${listNames(extra)}. ${DEPLOY}`);
  const off = standing.filter(({ enabled }) => !enabled).map(nameOf);
  if (off.length === 0) return `${plural(standing.length, "schedule")}, none disabled.`;
  return warning(
    `These are disabled: ${listNames(off)}. Enable them in the console, and use "goblin pause", which outlasts a deploy.`,
  );
}

async function examineMachines(executions: Executions, formulas: readonly string[]): Promise<string> {
  const found = await pMap(formulas, executions.isDeployed, { concurrency: 4 });
  const missing = formulas.filter((_, index) => !found[index]);
  if (missing.length > 0)
    throw new InputError(`These formulas have no state machine: ${listNames(missing)}. ${DEPLOY}`);
  return formulas.length > 0 ? `Deployed: ${formulas.join(", ")}.` : "No formula is in use.";
}

async function listSecrets(client: SecretsManagerClient, { name }: AwsAccount): Promise<string[]> {
  const ids: string[] = [];
  for await (const page of paginateListSecrets({ client }, { Filters: [{ Key: "name", Values: [`${name}/`] }] })) {
    ids.push(...(page.SecretList ?? []).flatMap(({ Name }) => Name ?? []));
  }
  return ids;
}

export async function examineAws(name: string, options: SiteOptions, log: Log): Promise<Diagnosis[]> {
  const { config: configFile, env, cwd } = options;
  const site = await awsSite(name, { ...options, readOnly: true });
  const { account, clock, chosen } = site;
  const isConfigured =
    configFile !== undefined || existsSync(resolve(cwd, CONFIG_FILE)) || readEnvironment(env).keys.repo !== undefined;
  const files: Diagnosis[] = isConfigured
    ? examineFiles(options)
    : [
        {
          check: "configuration",
          ...warning("There is no goblin.toml here, so tokens and keys are not tried. Pass --config FILE."),
        },
      ];
  const isSound = isConfigured && files.every(({ status }) => status !== "fault");
  const deployment = isSound ? loadDeployment({ configFile, env, cwd }).deployment : undefined;
  const schedules = await site.schedules();
  const formulas = deployment
    ? deployment.formulas.filter((formula) => usersOf(formula, deployment).length > 0).map((formula) => formula.name)
    : [...new Set(schedules.map(({ formula }) => formula))];
  const found: Diagnosis[] = [
    ...files,
    {
      check: "deployment",
      status: "ok",
      detail: `${name} in ${account.region} keeps its state in s3://${account.bucket}.`,
    },
    await examine({ check: "schedules" }, async () => compareSchedules(schedules, deployment)),
    await examine({ check: "state machines" }, () => examineMachines(executionsOf(account, clock), formulas)),
  ];

  const client = new SecretsManagerClient(account.config);
  const redactor = new Redactor();
  const reader = (idOf: (secret: string) => string): Patient["secret"] =>
    secretsManager({ client, region: account.region, idOf, clock, redactor });
  if (deployment) {
    checkOwners(chosenSecrets(deployment), {});
    checkRoutes([...serviceRoutes(deployment, env), ...modelRoutes(env)], env, () => true);
    const secret = reader((it) => secretIdOf(it, { deployment: name, config: deployment.config }));
    const projects = deployment.config.projects.filter((project) => project.name === (chosen ?? project.name));
    const patient = {
      deployment: { ...deployment, config: { ...deployment.config, projects } },
      secret,
      clock,
      redactor,
      log,
    };
    const baseUrl = env.ANTHROPIC_BASE_URL?.trim() || undefined;
    // A gateway's key must not be sent to Anthropic because this shell lacks the address that was deployed.
    const isForeign = !baseUrl && !(await secret(MODEL_KEY).catch(() => "sk-ant-")).startsWith("sk-ant-");
    const untried: Diagnosis = {
      check: "model key",
      ...warning("It is not Anthropic's, so it was not tried. Set ANTHROPIC_BASE_URL as it was when you deployed."),
    };
    if (options.model !== false) found.push(...(isForeign ? [untried] : await examineModels(patient, baseUrl)));
    found.push(...(await examineForges(patient)));
  }
  const isVital = (id: string): boolean =>
    id.startsWith(awsNames.forgeSecret(name, "")) || id === awsNames.otherSecret(name, MODEL_KEY);
  async function look(id: string): Promise<Diagnosis> {
    const seen = await examine({ check: "secret" }, () =>
      reader(() => id)(id.slice(id.lastIndexOf("/") + 1)).then(() => `${id} has a value.`),
    );
    // Any other serves a notification or one formula, or is left from an earlier deploy.
    return seen.status === "fault" && !isVital(id) ? { ...seen, status: "warning" } : seen;
  }
  const ids = await explained(listSecrets(client, account), `the secrets of ${name}`, "secretsmanager:ListSecrets");
  const rest = deployment ? ids.filter((id) => !isVital(id)) : ids;
  found.push(...(await pMap(rest, look, { concurrency: 4 })));
  return redactor.redactJson([...found, ...(await examinePauses(site))]);
}
