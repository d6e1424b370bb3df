import fc from "fast-check";
import { expect, test } from "vitest";
import { DAY } from "../../functions/base/clock.ts";
import { keys } from "../../functions/engine/keys.ts";
import { briefOf, noteLatest, readLatest, standing, standingInRecords } from "../../functions/engine/records.ts";
import { readStatus } from "../../functions/features/operate/status.ts";
import { lastDueOnAws, schedulesOf } from "../../functions/features/operate/times.ts";
import { troublesOf } from "../../functions/features/operate/troubles.ts";
import { fakeClock } from "../support/clock.ts";
import { memoryStore } from "../support/memory-store.ts";
import { keep, recordAt } from "./records.ts";

// A Friday.
const NOW = new Date("2026-12-25T09:00Z");
const ran = (days: number, changes = {}) => recordAt("shop", new Date(+NOW - days * DAY).toISOString(), changes);
const scheduled = (crons: Record<string, string>) =>
  schedulesOf(
    Object.entries(crons).map(([formula, cron]) => ({ project: "shop", formula, cron })),
    NOW,
  );
const DAILY = scheduled({ "run-predictor": "0 6 * * *" });
const BOTH = scheduled({ "run-predictor": "0 6 * * *", "run-check": "0 6 * * MON" });
const CHECK = { formula: "run-check" };
const skipped = (reason: string) => ({ outcome: "skipped", reason });
const PAUSED = skipped("shop has been paused since 2026-11-01 10:00 UTC: holidays");

function summaries(records, schedules) {
  const facts = { project: "shop", unfinished: [], pauses: [], invalid: [], unread: [], schedules };
  const runs = standing(records.map(briefOf));
  return troublesOf({ ...facts, runs }, { now: NOW, flags: "" }).map(({ summary }) => summary);
}

test.each([
  ["this morning's run is late", [ran(1.1)], DAILY, []],
  ["yesterday's never came", [ran(2.1)], DAILY, ["Nothing has run for 2 days."]],
  ["a weekly one ran on Monday", [ran(0), ran(4.1, CHECK)], BOTH, []],
  ["it missed Monday", [ran(0), ran(11.1, CHECK)], BOTH, ["run-check has not run for 11 days."]],
  ["it has never run", [ran(0)], BOTH, ["run-check has not run yet."]],
  ["no schedule, and six quiet days", [ran(6.5)], [], []],
  ["no schedule, and seven", [ran(7.5)], [], ["Nothing has run for 7 days."]],
  ["only a pause's skips since", [ran(20.1), ran(0.1, PAUSED)], DAILY, ["Nothing has run for 20 days."]],
  [
    "a skip for an unknown reason",
    [ran(1), ran(0, skipped("The cap is reached."))],
    DAILY,
    ["run-predictor was skipped."],
  ],
  ["an empty dry run after a real one", [ran(0.1), ran(0, { dryRun: true })], DAILY, []],
  ["only dry runs of late", [ran(9), ran(0, { dryRun: true })], DAILY, ["run-predictor had only a dry run."]],
  ["an unscheduled one broke", [ran(0), ran(89, { ...CHECK, outcome: "error" })], DAILY, ["run-check is broken."]],
  ["it broke long ago", [ran(0), ran(92, { ...CHECK, outcome: "error" })], DAILY, []],
  ["a schedule is disabled", [ran(0)], [{ ...DAILY[0], enabled: false }], ["run-predictor is switched off."]],
])("%s", (_name, records, schedules, expected) => {
  expect(summaries(records, schedules)).toEqual(expected);
});

test("a schedule on AWS is due as its local twin is", () => {
  expect(lastDueOnAws("cron(0 6 ? * 2 *)", NOW, "UTC")).toBe("2026-12-21T06:00:00.000Z");
  expect(lastDueOnAws("at(2026-12-01T06:00:00)", NOW, "UTC")).toBeUndefined();
});

const ending = fc.constantFrom({}, { outcome: "error" }, { outcome: "failed" }, PAUSED, skipped("No room."));
const anyRun = fc.tuple(fc.constantFrom("run-predictor", "run-check"), fc.boolean(), ending);

test("only a real run ends a fault, and the index agrees with the records even if it is lost midway", async () => {
  const property = fc.asyncProperty(
    fc.array(anyRun, { minLength: 1, maxLength: 12 }),
    fc.nat(12),
    async (all, lost) => {
      const store = memoryStore();
      const records = all.map(([formula, dryRun, end], nth) => ran(1 - nth / 20, { formula, dryRun, ...end }));
      for (const [nth, record] of records.entries()) {
        if (nth === lost) for (const { key } of await store.list("_fleet/")) await store.delete(key);
        await keep(store, record);
        await noteLatest(store, record);
      }
      expect((await readLatest(store)).get("shop")?.runs).toEqual((await standingInRecords(store, "shop")).runs);
      const real = records.findLast((it) => it.formula === "run-check" && !it.dryRun && it.outcome !== "skipped");
      if (real?.outcome === "error") expect(summaries(records, DAILY)).toContain("run-check is broken.");
    },
  );
  await fc.assert(property, { seed: 13, numRuns: 150 });
});

test("an index that kept only the last run hides no fault, and a broken poller is told for one project too", async () => {
  const store = memoryStore();
  const drafts = [{ type: "prediction", title: "t", labels: [], body: "" }];
  const records = [ran(1, { outcome: "error" }), ran(0, { dryRun: true, drafts })];
  for (const record of records) await keep(store, record);
  const shop = {
    project: "shop",
    runs: [{ ...briefOf(records[1]), drafts: undefined }],
    spend: { day: "2026-12-25", usd: 0 },
  };
  await store.put(keys.latest("0"), JSON.stringify({ schemaVersion: 1, projects: [shop] }));
  await keep(store, { ...ran(0, { formula: "run-actions", outcome: "error" }), project: "_fleet" });
  const { projects } = await readStatus({
    ...{ store, clock: fakeClock(NOW.toISOString()), flags: "", chosen: "shop", projects: ["shop"] },
    schedules: async () => DAILY,
    invalidSettings: async () => new Map(),
    isAlive: async () => true,
  });
  expect(projects.flatMap(({ troubles }) => troubles.map(({ summary }) => summary))).toEqual([
    "run-predictor is broken.",
    "A dry run left 1 finding unfiled.",
    "run-actions is broken.",
  ]);
});
