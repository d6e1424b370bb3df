import type { AbiParameter, Hex } from "viem";
import { decodeAbiParameters, keccak256, toEventSelector, toHex } from "viem/utils";
import * as z from "zod";
import { InputError, PermanentError } from "../../base/errors.ts";
import { chooseFrom, quote } from "../../base/problem.ts";
import { findFunction, parseEvent, selectorOf, withArguments } from "./abi.ts";
import type { AddressBook } from "./address-book.ts";
import type { ChainReading } from "./notation.ts";
import { hexSchema, quantity, type Rpc, type RpcCall, RpcRefusal } from "./rpc.ts";

// Balances and views

/** A reading that is ready to be asked for, any number of times. */
export interface Query {
  at(block: string): RpcCall;
  /** Undefined when the answer is not of the declared type, as that of an address with no code is not. */
  decode(answer: Hex): bigint | undefined;
}

const isNumeric = ({ type }: AbiParameter): boolean => /^(?:u?int\d*|bool|address|bytes32)$/.test(type);

function viewQuery({ to = "", fn: written = "", args, pick }: ChainReading, book: AddressBook): Query {
  const fn = findFunction(written, book.find(to)?.abi);
  const call = { to: book.address(to), data: withArguments(selectorOf(fn), { inputs: fn.inputs, args, book }) };
  // Without names, viem gives the fields of a struct as a list.
  const [first = { type: "uint256" }, ...others] = fn.outputs;
  const fields = first.type === "tuple" && "components" in first && others.length === 0 ? first.components : undefined;
  const outputs = fields ?? [first, ...others];
  const place = typeof pick === "string" ? outputs.findIndex(({ name }) => name === pick) : (pick ?? 0);
  const output = outputs[place];
  if (!output || !isNumeric(output) || (pick === undefined && outputs.length > 1)) {
    throw new InputError(
      `Say which number ${fn.name} returns: write its "returns (...)", and pick one if it has more.`,
    );
  }
  const unnamed = outputs.map((each) => ({ ...each, name: undefined }));
  return {
    at: (block) => ["eth_call", call, block],
    decode(answer) {
      try {
        const decoded = decodeAbiParameters(fields ? [{ type: "tuple", components: unnamed }] : unnamed, answer);
        return BigInt(Object(fields ? decoded[0] : decoded)[place]);
      } catch {
        return undefined;
      }
    },
  };
}

export function queryOf(reading: ChainReading, book: AddressBook): Query {
  const { balance, token } = reading;
  if (balance === undefined) return viewQuery(reading, book);
  if (token !== undefined) return viewQuery({ to: token, fn: "balanceOf(address)", args: [balance] }, book);
  const holder = book.address(balance);
  return {
    at: (block) => ["eth_getBalance", holder, block],
    decode: (hex) => (hex === "0x" ? undefined : BigInt(hex)),
  };
}

/** Each value, or why there is none. Never a zero in place of a fault. */
export async function readAll(rpc: Rpc, queries: readonly Query[], block: string): Promise<(bigint | RpcRefusal)[]> {
  const answers = await rpc.batch(
    hexSchema,
    queries.map((query) => query.at(block)),
  );
  return answers.map((answer, place) =>
    answer instanceof RpcRefusal
      ? answer
      : (queries[place]?.decode(answer) ?? new RpcRefusal("no value of the declared type came back")),
  );
}

// Events

/** For one metric in one run, with those that were refused and split. */
const MAX_LOG_QUERIES = 5000;
const QUERIES_AT_ONCE = 10;

const logsSchema = z.array(z.object({ topics: z.array(hexSchema), data: hexSchema, removed: z.boolean().optional() }));
type Log = z.infer<typeof logsSchema>[number];

export interface EventTally {
  filter: { address: Hex; topics: (Hex | null)[] };
  /** What one event adds. */
  weigh(log: Log): bigint;
}

interface EventSpec {
  to: string;
  event: string;
  /** The field to add up. Without one, events are counted. */
  sum?: string | undefined;
  /** Values that indexed fields must have. */
  where?: Record<string, string | number | boolean> | undefined;
}

export function tallyOf({ to, event: written, sum, where = {} }: EventSpec, book: AddressBook): EventTally {
  const event = parseEvent(written);
  const indexed = event.inputs.filter((input) => input.indexed);
  const plain = event.inputs.filter((input) => !input.indexed);
  function demand(name: string, among: typeof indexed, kind: string): void {
    const names = among.flatMap((input) => input.name ?? []);
    if (names.includes(name)) return;
    throw new InputError(`${event.name} has no ${kind} field ${quote(name)}. ${chooseFrom(name, names)}`);
  }
  for (const name of Object.keys(where)) demand(name, indexed, "indexed");
  const integers = event.inputs.filter(({ type }) => /^u?int\d*$/.test(type));
  if (sum !== undefined) demand(sum, integers, "integer");

  const topics = indexed.map((input) => {
    const value = where[input.name ?? ""];
    if (value === undefined) return null;
    if (input.type === "string") return keccak256(toHex(String(value)));
    if (input.type === "bytes") return keccak256(hexSchema.parse(value));
    return withArguments("0x", { inputs: [input], args: [value], book });
  });
  const lastSet = topics.findLastIndex((each) => each !== null);
  const topic = indexed.findIndex(({ name }) => name === sum);
  const field = plain.findIndex(({ name }) => name === sum);
  return {
    filter: { address: book.address(to), topics: [toEventSelector(event), ...topics.slice(0, lastSet + 1)] },
    weigh(log) {
      // The selector does not cover "indexed", and a wrong guess at it would add up another field.
      if (log.topics.length !== indexed.length + 1) {
        throw new InputError(`${event.name} has ${log.topics.length - 1} indexed fields on the chain. Mark each one.`);
      }
      if (sum === undefined) return 1n;
      if (topic < 0) return BigInt(String(decodeAbiParameters(plain, log.data)[field]));
      return BigInt(String(decodeAbiParameters(indexed.slice(topic, topic + 1), log.topics[topic + 1] ?? "0x")[0]));
    },
  };
}

/**
 * Adds up the events of the blocks `from` to `to`. Providers limit the range or the number of results, each in its own
 * words, so any refusal halves the range, until one block alone is refused.
 */
export async function addUpEvents(
  rpc: Rpc,
  { filter, weigh }: EventTally,
  { from, to, range }: { from: number; to: number; range: number },
): Promise<bigint> {
  let [total, next, size, asked, atOnce] = [0n, from, range, 0, 1];
  let refusal = "";
  while (next <= to) {
    if (asked + (to - next) / size > MAX_LOG_QUERIES) {
      throw new PermanentError(
        `Blocks ${next} to ${to} would take over ${MAX_LOG_QUERIES} queries of ${size} blocks${refusal}. ` +
          "Count from a later block, or use a provider that allows a larger log_range.",
      );
    }
    const starts = Array.from({ length: atOnce }, (_, nth) => next + nth * size).filter((start) => start <= to);
    const endOf = (start: number): number => Math.min(start + size - 1, to);
    const calls = starts.map(
      (start): RpcCall => ["eth_getLogs", { ...filter, fromBlock: quantity(start), toBlock: quantity(endOf(start)) }],
    );
    asked += calls.length;
    atOnce = QUERIES_AT_ONCE;
    for (const logs of await rpc.batch(logsSchema, calls)) {
      if (logs instanceof RpcRefusal) {
        if (endOf(next) === next) throw new PermanentError(`The logs of block ${next} were refused: ${logs.message}`);
        [size, atOnce, refusal] = [Math.ceil((endOf(next) - next + 1) / 2), 1, ` (${logs.message})`];
        break;
      }
      for (const log of logs) if (!log.removed) total += weigh(log);
      next = endOf(next) + 1;
    }
  }
  return total;
}
