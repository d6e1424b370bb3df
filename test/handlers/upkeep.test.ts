import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { MINUTE } from "../../functions/base/clock.ts";
import { keys } from "../../functions/engine/keys.ts";
import { pageSchema, watchSchema } from "../../functions/features/operate/upkeep.ts";
import { upkeepHandler } from "../../functions/handlers/upkeep.ts";
import { fakeClock } from "../support/clock.ts";
import { memoryStore } from "../support/memory-store.ts";
import { context, testRuntime } from "./runtime.ts";

const STARTS = [
  { project: "shop", formula: "run-predictor", cron: "7 6 * * *" },
  { project: "_fleet", formula: "run-actions", cron: "*/10 * * * *" },
];

function setUp(now: string) {
  const { runtime, lines } = testRuntime();
  const [store, clock] = [memoryStore(), fakeClock(now)];
  Object.assign(runtime.clients, { store, clock });
  const [project] = runtime.clients.deployment.config.projects;
  project.forge = { api: "gitea", url: "http://127.0.0.1:9", repo: "acme/shop", token: "TOKEN" };
  const handler = upkeepHandler(runtime, STARTS);
  async function pass(hours: number) {
    for (let call = 0; call < hours * 2; call++) {
      await handler({}, context);
      await clock.sleep(30 * MINUTE);
    }
  }
  return { store, lines, pass };
}

test("a scheduled run that left no trace is reported once, and none from before the deployment", async () => {
  const { store, lines, pass } = setUp("2026-12-24T06:25:00Z");
  await store.put(`${keys.work("shop", "20261225T060700Z-run-predictor")}state.json`, "{}");
  await pass(51);

  expect(lines.filter(({ level }) => level === "ERROR")).toMatchObject([
    { message: "A scheduled run never started.", project: "shop", runId: "20261226T060700Z-run-predictor" },
  ]);
  expect(lines.filter(({ RunsMissed }) => RunsMissed)).toMatchObject([{ service: "goblin", RunsMissed: 1 }]);
});

test("the page is built again only when a run has ended, or the day has", async () => {
  const { store, lines, pass } = setUp("2026-12-25T06:25:00Z");
  const builds = () => lines.filter(({ message }) => message === "The page is refreshed.").length;
  await pass(2);
  expect(builds()).toBe(1);
  expect(String((await store.get("_fleet/report.html"))?.body)).toContain("No run has read its forge yet.");

  await store.put(keys.latest("a"), "{}");
  await pass(2);
  expect(builds()).toBe(2);
  await pass(24);
  expect(builds()).toBe(3);
});

test.each([
  ["watch", watchSchema],
  ["page", pageSchema],
])("a stored %s file opens", (name, schema) => {
  const stored = JSON.parse(readFileSync(`test/fixtures/notify/${name}.json`, "utf8"));
  expect(schema.parse(stored)).toEqual(stored);
});
