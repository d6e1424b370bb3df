import { formatUnits } from "viem/utils";
import { parseAmount } from "../chain/amount.ts";
import type { Check } from "../run/evidence.ts";
import type { Metric } from "./protocol-settings.ts";

/** Percentages are compared as integers, in millionths. */
const PERCENT_SCALE = 1_000_000;

const absolute = (value: bigint): bigint => (value < 0n ? -value : value);

function isOver(change: bigint, before: bigint, percent: number | undefined): boolean {
  if (percent === undefined) return false;
  return change * BigInt(100 * PERCENT_SCALE) > absolute(before) * BigInt(Math.round(percent * PERCENT_SCALE));
}

function describeChange(change: bigint, before: bigint, decimals: number): string {
  if (change === 0n) return "unchanged";
  const share = before === 0n ? "" : ` (${formatUnits((absolute(change) * 10_000n) / absolute(before), 2)}%)`;
  return `${change > 0n ? "up" : "down"} ${formatUnits(absolute(change), decimals)}${share}`;
}

/** Holds one value to its thresholds. `before` is its value in the last snapshot. */
export function checkMetric(metric: Metric, value: bigint, before: bigint | undefined): Check {
  const { name, decimals, unit, min, max, max_rise_percent: rise, max_drop_percent: drop } = metric;
  const [least, most] = [min, max].map((bound) => (bound === undefined ? undefined : parseAmount(bound, decimals)));
  const faults = [
    least !== undefined && value < least && `Below the minimum of ${min}.`,
    most !== undefined && value > most && `Above the maximum of ${max}.`,
    before !== undefined && isOver(value - before, before, rise) && `Rose by more than ${rise}%.`,
    before !== undefined && isOver(before - value, before, drop) && `Dropped by more than ${drop}%.`,
  ].filter((fault) => fault !== false);
  const movement = before === undefined ? "first reading" : describeChange(value - before, before, decimals);
  const reading = `${formatUnits(value, decimals)}${unit ? ` ${unit}` : ""}, ${movement}.`;
  const measured = (least ?? most ?? (before === undefined ? undefined : (rise ?? drop))) !== undefined;
  return { name, passed: faults.length === 0, detail: [reading, ...faults].join(" "), measured };
}
