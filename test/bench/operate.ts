import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CreateScheduleCommand, CreateScheduleGroupCommand, SchedulerClient } from "@aws-sdk/client-scheduler";
import { PutParameterCommand, SSMClient } from "@aws-sdk/client-ssm";
import pMap from "p-map";
import { s3Store } from "../../functions/adapters/store/s3.ts";
import { DAY, utcDay } from "../../functions/base/clock.ts";
import { keys } from "../../functions/engine/keys.ts";
import { noteLatest } from "../../functions/engine/records.ts";
import { awsNames } from "../../functions/host/aws/names.ts";
import { recordAt, spend } from "../operate/records.ts";
import { BIN } from "../support/command.ts";
import { writeFiles } from "../support/files.ts";
import { memoryStore } from "../support/memory-store.ts";
import { type Moto, startMoto } from "../support/moto.ts";
import { bestOf, type Measure, measureNode } from "./measure.ts";
import type { Row } from "./row.ts";

const SIZES = [20, 200];
const TARGET_MS = 2000;
const REPEATS = 3;
const DAYS = 90;
/** moto stores about a hundred objects a second, so there the three months hold a run a week. */
const DAYS_APART_ON_MOTO = 7;

const namesOf = (size: number): string[] => Array.from({ length: size }, (_, index) => `project-${index}`);

/** The store of a fleet whose every project has run every `daysApart` days, up to today. */
async function history(size: number, daysApart: number): Promise<Record<string, Buffer>> {
  const store = memoryStore();
  const today = utcDay(new Date());
  for (const project of namesOf(size)) {
    for (let age = 0; age < DAYS; age += daysApart) {
      const record = recordAt(project, new Date(Date.parse(today) - age * DAY).toISOString());
      await store.put(keys.record(project, record.runId), JSON.stringify(record));
    }
    await spend(store, project, today, 0.25);
    await noteLatest(store, recordAt(project, today));
  }
  return Object.fromEntries([...store.objects].map(([key, { body }]) => [key, body]));
}

async function deployFleet(moto: Moto, name: string, size: number): Promise<void> {
  const bucket = await moto.createBucket();
  const store = s3Store({ client: moto.s3, bucket });
  await pMap(Object.entries(await history(size, DAYS_APART_ON_MOTO)), ([key, body]) => store.put(key, body), {
    concurrency: 4,
  });
  const parameter = { Name: awsNames.parameter(name), Value: JSON.stringify({ bucket }), Type: "String" } as const;
  await new SSMClient(moto.config).send(new PutParameterCommand(parameter));
  const scheduler = new SchedulerClient(moto.config);
  await scheduler.send(new CreateScheduleGroupCommand({ Name: name }));
  for (const [index, project] of namesOf(size).entries()) {
    const Target = {
      Arn: `arn:aws:states:us-east-1:123456789012:stateMachine:${awsNames.stateMachine(name, "run-predictor")}`,
      RoleArn: "arn:aws:iam::123456789012:role/schedules",
      Input: JSON.stringify({ project }),
    };
    const when = { ScheduleExpression: `cron(${index % 60} 6 * * ? *)`, FlexibleTimeWindow: { Mode: "OFF" } } as const;
    await scheduler.send(new CreateScheduleCommand({ Name: project, GroupName: name, Target, ...when }));
  }
}

function row(work: string, size: number, measured: Measure, baseline: Measure): Row {
  const shown = measured.stdout.match(/^project-\d+ +run-predictor +passed .*\$0\.25$/gm)?.length;
  if (shown !== size) throw new Error(`${work} showed ${shown ?? 0} projects:\n${measured.stdout}`);
  return {
    work,
    measured: `${Math.round(measured.ms)} ms`,
    baseline: `${Math.round(baseline.ms)} ms for one project`,
    ratio: measured.ms / baseline.ms,
    target: "under 2 s",
    met: measured.ms < TARGET_MS,
  };
}

/** The whole command, from the start of its process, printing its table. */
export async function operateRows(): Promise<Row[]> {
  const folder = mkdtempSync(join(tmpdir(), "goblin-bench-"));
  const moto = await startMoto();
  try {
    const sizes = [1, ...SIZES];
    for (const size of sizes) {
      const config = namesOf(size).map((name) => `[projects.${name}]\n`);
      writeFiles(join(folder, String(size)), { "goblin.toml": config.join("") });
      writeFiles(join(folder, String(size), ".goblin"), await history(size, 1));
      await deployFleet(moto, `fleet-${size}`, size);
    }
    const env = { ...moto.env, AWS_CONFIG_FILE: "/dev/null", AWS_SHARED_CREDENTIALS_FILE: "/dev/null" };
    const here = (size: number) => () => measureNode([BIN, "status"], { cwd: join(folder, String(size)) });
    const there = (size: number) => () => measureNode([BIN, "status", "--aws", `fleet-${size}`], { cwd: folder, env });
    const rowsOf = (place: string, [one, ...rest]: Measure[]): Row[] =>
      SIZES.flatMap((size, index) => {
        const measured = rest[index];
        return one && measured ? [row(`\`status\` of ${size} projects, ${place}`, size, measured, one)] : [];
      });
    return [
      ...rowsOf(`${DAYS} runs each, in a state folder`, await bestOf(REPEATS, ...sizes.map(here))),
      ...rowsOf("on moto, the first time after a deploy", await bestOf(1, ...sizes.map(there))),
      ...rowsOf(
        `${Math.ceil(DAYS / DAYS_APART_ON_MOTO)} runs each, on moto`,
        await bestOf(REPEATS, ...sizes.map(there)),
      ),
    ];
  } finally {
    await moto.stop();
    rmSync(folder, { recursive: true, force: true });
  }
}
