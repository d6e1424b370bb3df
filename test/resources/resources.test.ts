import { readFileSync } from "node:fs";
import { CloudWatchClient, GetMetricDataCommand } from "@aws-sdk/client-cloudwatch";
import { mockClient } from "aws-sdk-client-mock";
import { expect, onTestFinished, test } from "vitest";
import { DAY, utcDay } from "../../functions/base/clock.ts";
import { resourcesSettings } from "../../functions/features/resources/settings.ts";
import { snapshot } from "../../functions/features/resources/step.ts";
import { awsMeters } from "../../functions/host/aws/meters.ts";
import { run } from "../../functions/index.ts";
import { fakeClock } from "../support/clock.ts";
import { ROOT } from "../support/command.ts";
import { tempFolder } from "../support/files.ts";
import { serve } from "../support/server.ts";

const ROOMY = "with.snapshot.min_free_disk_percent = 0\nwith.snapshot.min_free_memory_mb = 0\n";

async function snapshotOf(config: string, { files = {}, env = {} } = {}) {
  const cwd = tempFolder({ "goblin.toml": config, ...files });
  const result = await run({
    formula: "run-resources",
    dryRun: true,
    cwd,
    env,
    clock: fakeClock(new Date().toISOString()),
  });
  const { data, checks } = JSON.parse(readFileSync(`${cwd}/.goblin/shop/${result.evidence[0]}`, "utf8"));
  const reading = (wanted: string) => data.readings.find(({ name }: { name: string }) => name === wanted);
  return { ...result, reading, names: checks.map(({ name }: { name: string }) => name) };
}

test("what is not configured is said to be so, and has no figure", async () => {
  const { outcome, reason, names, reading } = await snapshotOf(`[projects.shop.formulas.run-resources]\n${ROOMY}`);
  expect([outcome, names]).toEqual(["passed", ["free disk", "free memory", "broken runs"]]);
  expect(reason).toContain("Not configured: model spend, fleet model spend, forge CI queue, Woodpecker queue.");
  expect(reading("Woodpecker queue")).not.toHaveProperty("value");
  expect(reading("free memory").value).toBeGreaterThan(0);
});

test("yesterday's spending, a broken run and a floor each fail the gate", async () => {
  const broken = await run({ cwd: tempFolder(), repo: "nowhere", env: {} });
  const files = {
    [`.goblin/shop/spend/${utcDay(new Date(Date.now() - DAY))}.json`]:
      '{"schemaVersion":1,"spentUsd":4.5,"heldUsd":{"a":0.25}}',
    ".goblin/shop/runs/broken.json": JSON.stringify(broken),
  };
  const config = "[projects.shop]\nday_usd = 5\nformulas.run-resources.with.snapshot.min_free_memory_mb = 1e9\n";
  const { outcome, reading } = await snapshotOf(config, { files });
  expect(outcome).toBe("failed");
  expect(["model spend", "broken runs", "free memory"].map(reading)).toMatchObject([
    { value: 95, passed: false },
    { value: 1, passed: false },
    { passed: false },
  ]);
});

test("the manual's example counts Woodpecker's waiting pipelines, and a refused token is an error, not an empty queue", async () => {
  const pipelines = ["pending", "pending", "running", "pending", "success", "pending"].map((status) => ({ status }));
  const replies: Record<string, unknown> = {
    "/api/repos/lookup/acme/shop": { id: 7 },
    "/api/repos/7/pipelines?perPage=50": pipelines,
  };
  const server = await serve(({ url = "", headers }, response) => {
    const status = !(url in replies) ? 404 : headers.authorization === "Bearer woodpecker-token" ? 200 : 401;
    response.writeHead(status).end(JSON.stringify(status === 200 ? replies[url] : {}));
  });
  onTestFinished(server.stop);
  const example = /```toml\n(.*?)```/s.exec(readFileSync(`${ROOT}docs/resources.md`, "utf8"))?.[1] ?? "";
  const config = example.replace("https://ci.codeberg.org", server.url) + ROOMY;
  const forge = { FORGE_API: server.url, FORGE_TOKEN: "forge-token" };

  const counted = await snapshotOf(config, { env: { ...forge, WOODPECKER_TOKEN: "woodpecker-token" } });
  expect(counted.reading("Woodpecker queue")).toMatchObject({ value: 4, limit: 3, passed: false });
  const refused = await snapshotOf(config, { env: forge });
  expect(refused.outcome).toBe("error");
  expect(refused.reading("Woodpecker queue")).toMatchObject({
    status: "unreadable",
    detail: expect.stringContaining("401"),
  });
});

test("on AWS the figures are the bucket's and the functions', and no data is not zero", async () => {
  const cloudWatch = mockClient(CloudWatchClient);
  onTestFinished(() => cloudWatch.restore());
  const step = { id: "look", title: "", description: "", uses: "agent", with: {} };
  const formulas = [{ name: "job", description: "", dispatchable: false, contextFiles: [], vars: {}, steps: [step] }];
  const config = {
    region: "eu-west-1",
    endpoint: "http://127.0.0.1:9",
    credentials: { accessKeyId: "test", secretAccessKey: "test" },
  };
  const read = () =>
    snapshot(
      awsMeters({ name: "goblin", bucket: "store", formulas, clock: fakeClock(), config }),
      resourcesSettings.parse({}),
    );

  const points: Record<string, number[]> = {
    store: [3 * 2 ** 30, 2 ** 30],
    "goblin--finish": [2],
    "goblin--job--look": [9],
  };
  cloudWatch.on(GetMetricDataCommand).callsFake(({ MetricDataQueries }) => ({
    MetricDataResults: MetricDataQueries.map(({ MetricStat }) => ({
      Values: points[MetricStat.Metric.Dimensions[0].Value],
    })),
  }));
  expect(await read()).toMatchObject({
    verdict: "failed",
    data: {
      readings: [
        { value: 3, passed: true },
        { value: 11, passed: false },
      ],
    },
  });
  cloudWatch.on(GetMetricDataCommand).resolves({ MetricDataResults: [{ Values: [] }] });
  expect(await read()).toMatchObject({
    checks: [],
    summary: expect.stringContaining("Not configured: bucket size, Lambda throttles"),
  });
});
