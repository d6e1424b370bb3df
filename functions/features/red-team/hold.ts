import * as z from "zod";
import { utcDay } from "../../base/clock.ts";
import { exactDollars } from "../../base/money.ts";
import { FLEET, keys } from "../../engine/keys.ts";
import { hold, settle } from "../../engine/spending.ts";
import type { StepContext } from "../../engine/step.ts";

// A job cannot reach the daily accounts, so its whole budget is held there before it starts. Unlike the reservation of
// one call, this hold has a name, by which a later invocation settles it. Both acts are safe to repeat.

export const holdSchema = z.object({
  id: z.string(),
  usd: z.number(),
  accounts: z.array(z.object({ key: z.string(), capUsd: z.number().optional(), setting: z.string() })),
});
export type Hold = z.infer<typeof holdSchema>;

export function planHold(
  { project, clock }: StepContext,
  { id, usd, fleetDayUsd }: { id: string; usd: number; fleetDayUsd: number | undefined },
): Hold {
  const day = utcDay(clock.now());
  const own = { key: keys.spend(project.name, day), capUsd: project.dayUsd, setting: "day_usd" };
  const fleet = { key: keys.spend(FLEET, day), capUsd: fleetDayUsd, setting: "fleet_day_usd" };
  return { id, usd, accounts: fleetDayUsd === undefined ? [own] : [own, fleet] };
}

export function settleHold({ store }: StepContext, { id, accounts }: Hold, usd: number): Promise<void> {
  return settle(store, accounts, id, usd);
}

/** Returns why not, when it would pass a cap. */
export async function takeHold({ store }: StepContext, { id, usd, accounts }: Hold): Promise<string | undefined> {
  for (const account of accounts) {
    if (await hold(store, account, id, usd)) continue;
    await settle(store, accounts, id, 0);
    return `its budget of ${exactDollars(usd)} could pass today's cap of $${account.capUsd} (${account.setting})`;
  }
  return undefined;
}
