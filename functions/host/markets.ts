import { type MarketResults, marketResults } from "../agent/research/market-results.ts";
import { researchServices } from "../agent/research/toolsets.ts";
import type { Clock } from "../base/clock.ts";

export function marketsAt(proxyUrl: string | undefined, clock: Clock): MarketResults {
  const at = researchServices({ proxyUrl, clock });
  return marketResults({ polymarket: at("polymarket"), kalshi: at("kalshi"), manifold: at("manifold") });
}
