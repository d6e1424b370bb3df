import { formatUnits } from "viem/utils";
import * as z from "zod";
import { AddressBook } from "../../adapters/chain/address-book.ts";
import { parseAmount } from "../../adapters/chain/notation.ts";
import { addUpEvents, type EventTally, type Query, queryOf, readAll, tallyOf } from "../../adapters/chain/read.ts";
import { hexSchema, quantity, quantitySchema, type Rpc, type RpcCall, RpcRefusal } from "../../adapters/chain/rpc.ts";
import { InputError, PermanentError, RetryableError } from "../../base/errors.ts";
import { shortHash } from "../../base/hash.ts";
import { quote } from "../../base/problem.ts";
import type { Check } from "../../engine/evidence.ts";
import type { Metric, ProtocolSettings } from "./settings.ts";
import type { ChainSnapshot } from "./step.ts";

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

const blockSchema = z
  .object({ number: quantitySchema, hash: hexSchema, timestamp: quantitySchema })
  .transform(({ number, hash, timestamp }) => ({
    number: Number(number),
    hash,
    time: new Date(Number(timestamp) * 1000).toISOString(),
  }));

type Planned = { metric: Metric; definition: string } & ({ query: Query } | { tally: EventTally });

async function about<T>({ name }: Metric, work: () => Promise<T> | T): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof PermanentError ? new PermanentError(`Metric ${quote(name)}: ${error.message}`) : error;
  }
}

function plan(metric: Metric, book: AddressBook): Planned {
  const { to = "", event, sum, pick, from_block, last_blocks } = metric;
  const define = (asked: unknown): string => shortHash(JSON.stringify([asked, sum, pick, from_block, last_blocks]));
  if (event === undefined) {
    const query = queryOf(metric, book);
    return { metric, query, definition: define(query.at("")) };
  }
  const tally = tallyOf({ ...metric, to, event }, book);
  return { metric, tally, definition: define(tally.filter) };
}

const blockAt = (rpc: Rpc, number: number): Promise<ChainSnapshot["block"] | null> =>
  rpc.call(blockSchema.nullable(), "eth_getBlockByNumber", quantity(number), false);

async function pinBlock(rpc: Rpc, settings: ProtocolSettings): Promise<ChainSnapshot["block"]> {
  const [id, latest] = await rpc.batch(quantitySchema, [["eth_chainId"], ["eth_blockNumber"]]);
  if (typeof id !== "bigint" || typeof latest !== "bigint") {
    const { message } = [id, latest].find((answer) => answer instanceof RpcRefusal) ?? {};
    throw new PermanentError(
      `The node in ${settings.rpc} refused (${message}). If it takes no batches, set batch = 1.`,
    );
  }
  if (id !== BigInt(settings.chain_id)) {
    throw new InputError(`The node in ${settings.rpc} is on chain ${id}, and chain_id is ${settings.chain_id}.`);
  }
  const block = await blockAt(rpc, Math.max(0, Number(latest) - settings.confirmations));
  if (!block) throw new RetryableError(`The node in ${settings.rpc} lacks its own latest block. Set confirmations.`);
  return block;
}

/** Reads every metric at one block, and compares it with the last snapshot. Any value that cannot be read is a fault. */
export async function takeSnapshot(
  rpc: Rpc,
  settings: ProtocolSettings,
  last: ChainSnapshot | undefined,
): Promise<{ snapshot: ChainSnapshot; checks: Check[] }> {
  const book = new AddressBook(Object.entries(settings.contracts).map(([name, address]) => ({ name, address })));
  const planned = await Promise.all(settings.metrics.map((metric) => about(metric, () => plan(metric, book))));
  const views = planned.filter((each) => "query" in each);
  const tallies = planned.filter((each) => "tally" in each);
  const block = await pinBlock(rpc, settings);
  const at = quantity(block.number);

  const read = await readAll(
    rpc,
    views.map(({ query }) => query),
    at,
  );
  // An address with no contract has no events either, which would pass for a count of zero.
  const codes = await rpc.batch(
    hexSchema,
    tallies.map(({ tally }): RpcCall => ["eth_getCode", tally.filter.address, at]),
  );
  const goesOn = last !== undefined && tallies.length > 0 && last.block.number <= block.number;
  const counted = goesOn && (await blockAt(rpc, last.block.number))?.hash === last.block.hash ? last.block : undefined;

  async function measure(each: Planned, before: bigint | undefined): Promise<bigint> {
    const answer = "query" in each ? read[views.indexOf(each)] : codes[tallies.indexOf(each)];
    if (answer instanceof RpcRefusal) throw new PermanentError(`${answer.message}. Check its address and signature.`);
    if (typeof answer === "bigint") return answer;
    if (answer === "0x" || "query" in each) throw new PermanentError("there is no contract at its address.");
    const { from_block: first = 0, last_blocks: window } = each.metric;
    const add = (from: number): Promise<bigint> =>
      addUpEvents(rpc, each.tally, { from: Math.max(from, first), to: block.number, range: settings.log_range });
    if (window !== undefined) return add(block.number - window + 1);
    return counted && before !== undefined ? before + (await add(counted.number + 1)) : add(first);
  }

  const [metrics, checks]: [ChainSnapshot["metrics"], Check[]] = [[], []];
  for (const each of planned) {
    const { metric, definition } = each;
    const earlier = last?.metrics.find((old) => old.definition === definition);
    const before = earlier && BigInt(earlier.raw);
    const raw = await about(metric, () => measure(each, before));
    const change = before === undefined ? null : formatUnits(raw - before, metric.decimals);
    metrics.push({ name: metric.name, definition, raw: `${raw}`, value: formatUnits(raw, metric.decimals), change });
    checks.push(checkMetric(metric, raw, before));
  }
  if ((await blockAt(rpc, block.number))?.hash !== block.hash) {
    throw new RetryableError(`Block ${block.number} was replaced while it was read. Raise confirmations.`);
  }
  return { snapshot: { chainId: settings.chain_id, block, metrics }, checks };
}
