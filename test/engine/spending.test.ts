import { expect, test } from "vitest";
import { DAY } from "../../functions/base/clock.ts";
import { dailySpending, totalUsd } from "../../functions/engine/spending.ts";
import { fakeClock } from "../support/clock.ts";
import { memoryStore } from "../support/memory-store.ts";

function fleet(fleetDayUsd?: number) {
  const store = memoryStore();
  const clock = fakeClock();
  const base = { trusted: [], dispatch: true, dryRun: false, runUsd: 2, formulas: {} };
  const of = (name: string, dayUsd?: number) =>
    dailySpending({ store, clock, config: { projects: [], prices: {}, fleetDayUsd } }, { name, dayUsd, ...base });
  return { of, clock, total: (scope: string) => totalUsd(store.json(`${scope}/spend/2026-12-25.json`)) };
}

test("money is held before a call, and replaced once by what it cost", async () => {
  const { of, total, clock } = fleet();
  const shop = of("shop", 1);
  const held = await shop.reserve(0.8);
  expect(await shop.reserve(0.3)).toEqual({ refused: expect.stringContaining("$1 (day_usd)") });
  if ("refused" in held) throw new Error(held.refused);
  await held.settle(0.25);
  await held.settle(0.25);
  expect(total("shop")).toBe(0.25);
  expect(await shop.reserve(0.8)).toHaveProperty("refused");
  clock.advance(DAY);
  expect(await shop.reserve(0.8)).toHaveProperty("settle");
});

test("the fleet's cap holds when thirty projects ask at once, and a refusal costs a project nothing", async () => {
  const { of, total } = fleet(10);
  const answers = await Promise.all(Array.from({ length: 30 }, (_, nth) => of(`p${nth}`).reserve(1)));
  expect(answers.filter((answer) => "settle" in answer)).toHaveLength(10);
  expect(total("_fleet")).toBe(10);
  expect(total(`p${answers.findIndex((answer) => "refused" in answer)}`)).toBe(0);
});
