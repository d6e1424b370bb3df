import { randomBytes } from "node:crypto";
import {
  CreateScheduleCommand,
  GetScheduleCommand,
  paginateListSchedules,
  SchedulerClient,
  type ScheduleSummary,
} from "@aws-sdk/client-scheduler";
import pMap from "p-map";
import * as z from "zod";
import { PermanentError } from "../../base/errors.ts";
import { tryParseJson } from "../../base/schema.ts";
import { decodeText } from "../../base/text.ts";
import { FLEET, keys } from "../../engine/keys.ts";
import type { ExecutionInput } from "../../engine/protocol.ts";
import { AT_ONCE, type Schedule } from "../../engine/site.ts";
import { lastDueOnAws, nextOnAws } from "../../features/operate/times.ts";
import { type AwsAccount, explained, unless } from "./account.ts";
import { awsNames } from "./names.ts";

const CACHE = keys.cache(FLEET, "schedules");
const RETRY_POLICY = { MaximumEventAgeInSeconds: 3600, MaximumRetryAttempts: 20 };

const detailSchema = z.object({
  /** The schedule's name, and when it last changed. */
  version: z.string(),
  project: z.string(),
  formula: z.string(),
  expression: z.string(),
  timezone: z.string(),
  windowMinutes: z.number(),
  enabled: z.boolean(),
});
type Detail = z.infer<typeof detailSchema>;

const cacheSchema = z.object({ schemaVersion: z.literal(1), schedules: z.array(detailSchema) });
const inputSchema = z.object({ project: z.string().optional() });

const versionOf = ({ Name, State, LastModificationDate }: ScheduleSummary): string =>
  `${Name} ${State} ${LastModificationDate?.toISOString()}`;

async function listAll(client: SchedulerClient, GroupName: string): Promise<ScheduleSummary[]> {
  const all: ScheduleSummary[] = [];
  for await (const page of paginateListSchedules({ client, pageSize: 100 }, { GroupName }))
    all.push(...(page.Schedules ?? []));
  return all;
}

/** A list of schedules leaves out their times. Each is asked for once, and kept in the store until it changes. */
async function readDetails({ name, config, store }: AwsAccount, readOnly: boolean): Promise<Detail[]> {
  const client = new SchedulerClient(config);
  const GroupName = awsNames.scheduleGroup(name);
  const place = `the schedule group ${GroupName}`;
  const [listed, stored] = await Promise.all([
    explained(listAll(client, GroupName), place, "scheduler:ListSchedules"),
    store.get(CACHE),
  ]);
  const cached = (stored && tryParseJson(decodeText(stored.body), cacheSchema)?.schedules) ?? [];
  const known = new Map(cached.map((detail) => [detail.version, detail]));

  async function read(summary: ScheduleSummary): Promise<Detail[]> {
    const machine = summary.Target?.Arn?.split(`:stateMachine:${awsNames.prefix(name)}`)[1];
    const version = versionOf(summary);
    const earlier = known.get(version);
    if (earlier) return [earlier];
    if (!machine) return [];
    // A one-off schedule may delete itself at any moment.
    const asked = client.send(new GetScheduleCommand({ GroupName, Name: summary.Name }));
    const found = await explained(unless("ResourceNotFoundException", asked), place, "scheduler:GetSchedule");
    if (!found) return [];
    const { ScheduleExpression: expression = "", ScheduleExpressionTimezone: timezone = "UTC", Target } = found;
    const project = tryParseJson(Target?.Input ?? "", inputSchema)?.project ?? FLEET;
    // A state machine's name may have been cut or respelt.
    const formula = /^Goblin: (\S+) for /.exec(found.Description ?? "")?.[1] ?? machine;
    const windowMinutes = found.FlexibleTimeWindow?.MaximumWindowInMinutes ?? 0;
    return [{ version, project, formula, expression, timezone, windowMinutes, enabled: found.State !== "DISABLED" }];
  }

  const schedules = (await pMap(listed, read, { concurrency: AT_ONCE })).flat();
  if (!readOnly && schedules.some(({ version }) => !known.has(version))) {
    // An operator who may only read goes without.
    await store.put(CACHE, JSON.stringify({ schemaVersion: 1, schedules })).catch(() => false);
  }
  return schedules;
}

export async function readSchedules(
  account: AwsAccount,
  { now, readOnly }: { now: Date; readOnly: boolean },
): Promise<Schedule[]> {
  // A fleet shares a few expressions, and working one out is slow.
  const known = new Map<string, Pick<Schedule, "next" | "lastDue">>();
  return (await readDetails(account, readOnly)).map(
    ({ project, formula, expression, timezone, windowMinutes, enabled }) => {
      const key = `${expression} ${timezone}`;
      const times = known.get(key) ?? {
        next: nextOnAws(expression, now, timezone)?.toISOString() ?? null,
        lastDue: lastDueOnAws(expression, now, timezone) ?? null,
      };
      known.set(key, times);
      return { project, formula, ...times, windowMinutes, enabled, once: expression.startsWith("at(") };
    },
  );
}

/** Returns the ARN of a schedule that fires once and then deletes itself. */
export async function scheduleOnce(
  account: AwsAccount,
  { formula, input, at }: { formula: string; input: ExecutionInput; at: Date },
): Promise<string> {
  const { name, schedulerRoleArn: RoleArn } = account;
  if (!RoleArn) throw new PermanentError(`The deployment ${name} names no role for one-off schedules. Deploy again.`);
  const time = at.toISOString().slice(0, 19);
  const command = new CreateScheduleCommand({
    GroupName: awsNames.scheduleGroup(name),
    Name: `once-${time.replace(/\W/g, "")}-${randomBytes(4).toString("hex")}`,
    Description: `Goblin: ${formula} for ${input.project ?? FLEET}, once`,
    ScheduleExpression: `at(${time})`,
    ScheduleExpressionTimezone: "UTC",
    FlexibleTimeWindow: { Mode: "OFF" },
    ActionAfterCompletion: "DELETE",
    Target: {
      Arn: account.machineArn(formula),
      RoleArn,
      // The time gives the run its id, so that a second delivery is skipped.
      Input: JSON.stringify({ ...input, scheduledTime: at.toISOString() }),
      RetryPolicy: RETRY_POLICY,
    },
  });
  const rights = "scheduler:CreateSchedule, and iam:PassRole on the schedules' role";
  const asked = new SchedulerClient(account.config).send(command);
  return (await explained(asked, `the schedules of ${name}`, rights)).ScheduleArn ?? "";
}
