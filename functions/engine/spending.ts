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
export type DaySpend = z.infer<typeof daySpendSchema>;

interface Account {
  key: string;
  capUsd?: number | undefined;
  setting: string;
}

export function totalUsd(day: DaySpend): number {
  return Object.values(day.heldUsd).reduce((sum, usd) => sum + usd, day.spentUsd);
}

export async function hold(store: Store, account: Account, id: string, usd: number): Promise<boolean> {
  const day = await updateJson(store, account.key, daySpendSchema, (current) => {
    const before: DaySpend = current ?? { schemaVersion: 1, spentUsd: 0, heldUsd: {} };
    if (id in before.heldUsd || totalUsd(before) + usd > (account.capUsd ?? Number.POSITIVE_INFINITY)) return current;
    return { ...before, heldUsd: { ...before.heldUsd, [id]: usd } };
  });
  return day !== undefined && id in day.heldUsd;
}

export async function settle(store: Store, accounts: readonly Account[], id: string, usd: number): Promise<void> {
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
      const day = utcDay(clock.now());
      const accounts: Account[] = [{ key: keys.spend(project.name, day), capUsd: project.dayUsd, setting: "day_usd" }];
      if (config.fleetDayUsd !== undefined) {
        accounts.push({ key: keys.spend(FLEET, day), capUsd: config.fleetDayUsd, setting: "fleet_day_usd" });
      }
      const id = randomUUID();
      for (const [index, account] of accounts.entries()) {
        if (await hold(store, account, id, usd)) continue;
        await settle(store, accounts.slice(0, index), id, 0);
        return { refused: `Another model call could pass today's cap of $${account.capUsd} (${account.setting}).` };
      }
      return { settle: (cost) => settle(store, accounts, id, cost) };
    },
  };
}
