import { randomUUID } from "node:crypto";
import * as z from "zod";
import { updateJson } from "../adapters/store/json.ts";
import type { Store } from "../adapters/store/store.ts";
import { type Clock, utcDay } from "../base/clock.ts";
import type { Config, Project } from "../config/config.ts";
import { FLEET, keys } from "./keys.ts";
import type { Spending } from "./step.ts";

export const daySpendSchema = z.object({
  schemaVersion: z.literal(1),
  spentUsd: z.number(),
  /** Calls in flight, by id. One whose run died stays for the day, since it may have been billed. */
  heldUsd: z.record(z.string(), z.number()),
});
type DaySpend = z.infer<typeof daySpendSchema>;

/** One day's spending of a project or of the fleet, and the setting that caps it. */
const accountSchema = z.object({ key: z.string(), capUsd: z.number().optional(), setting: z.string() });

/**
 * Money held against the daily caps until its cost is known. A job cannot reach the store, so the hold on its whole
 * budget is checkpointed, and a later invocation settles it. Taking and settling are both safe to repeat.
 */
export const holdSchema = z.object({ id: z.string(), usd: z.number(), accounts: z.array(accountSchema) });
export type Hold = z.infer<typeof holdSchema>;

export function totalUsd(day: DaySpend): number {
  return Object.values(day.heldUsd).reduce((sum, usd) => sum + usd, day.spentUsd);
}

export function planHold(
  { project, clock }: { project: Project; clock: Clock },
  { id, usd, fleetDayUsd }: { id: string; usd: number; fleetDayUsd: number | undefined },
): Hold {
  const day = utcDay(clock.now());
  const own = { key: keys.spend(project.name, day), capUsd: project.dayUsd, setting: "day_usd" };
  const fleet = { key: keys.spend(FLEET, day), capUsd: fleetDayUsd, setting: "fleet_day_usd" };
  return { id, usd, accounts: fleetDayUsd === undefined ? [own] : [own, fleet] };
}

/** Holds it in every account or in none. When refused, names the cap: `today's cap of $5 (day_usd)`. */
export async function takeHold(store: Store, hold: Hold): Promise<string | undefined> {
  const { id, usd } = hold;
  for (const account of hold.accounts) {
    const day = await updateJson(store, account.key, daySpendSchema, (current) => {
      const before: DaySpend = current ?? { schemaVersion: 1, spentUsd: 0, heldUsd: {} };
      if (id in before.heldUsd || totalUsd(before) + usd > (account.capUsd ?? Number.POSITIVE_INFINITY)) return current;
      return { ...before, heldUsd: { ...before.heldUsd, [id]: usd } };
    });
    if (day && id in day.heldUsd) continue;
    await settleHold(store, hold, 0);
    return `today's cap of $${account.capUsd} (${account.setting})`;
  }
  return undefined;
}

/** Replaces the held amount with what was spent. */
export async function settleHold(store: Store, { id, accounts }: Hold, usd: number): Promise<void> {
  for (const { key } of accounts) {
    await updateJson(store, key, daySpendSchema, (current) => {
      if (!current || !(id in current.heldUsd)) return current;
      const { [id]: _settled, ...heldUsd } = current.heldUsd;
      return { ...current, heldUsd, spentUsd: Math.round((current.spentUsd + usd) * 1e6) / 1e6 };
    });
  }
}

/** Counts a project's spending by UTC day, and holds it to its own cap and the fleet's. */
export function dailySpending(
  { store, clock, config }: { store: Store; clock: Clock; config: Config },
  project: Project,
): Spending {
  return {
    async reserve(usd) {
      const hold = planHold({ project, clock }, { id: randomUUID(), usd, fleetDayUsd: config.fleetDayUsd });
      const cap = await takeHold(store, hold);
      if (cap) return { refused: `Another model call could pass ${cap}.` };
      return { settle: (cost) => settleHold(store, hold, cost) };
    },
  };
}

/** Holds money against the daily caps, where there are any and it costs something. */
export async function reserve(usd: number, spending: Spending | undefined): ReturnType<Spending["reserve"]> {
  return spending && usd > 0 ? spending.reserve(usd) : { settle: async () => {} };
}
