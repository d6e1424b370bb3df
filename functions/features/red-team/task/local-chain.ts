import type { Abi, Hex } from "viem";
import * as z from "zod";
import { findFunction, selectorOf, withArguments } from "../../../adapters/chain/abi.ts";
import type { AddressBook } from "../../../adapters/chain/address-book.ts";
import { parseAmount } from "../../../adapters/chain/notation.ts";
import { hexSchema, quantity, quantitySchema, type Rpc, RpcRefusal } from "../../../adapters/chain/rpc.ts";
import { InputError, PermanentError } from "../../../base/errors.ts";
import { quote } from "../../../base/problem.ts";
import { type Attack, type AttackStep, lineFault } from "../attack.ts";

/** Just under the most that Ethereum allows one transaction. */
const TRANSACTION_GAS = 16_000_000;
const NOT_YET_DEPLOYED = `0x${"0".repeat(40)}`;

interface Transaction {
  from: Hex;
  to?: Hex;
  data: string;
  value: string;
  gas: string;
  gasPrice: string;
}

export type TransactionStep = Exclude<AttackStep, { op: "advance" }>;

function dataOf(step: TransactionStep, book: AddressBook): string {
  const { args } = step;
  if (step.op === "deploy") {
    const taken = book.find(step.name);
    if (taken) throw new InputError(`The name ${quote(taken.name)} is taken.`);
    return withArguments(step.bytecode, { inputs: findFunction(`create${step.types ?? "()"}`).inputs, args, book });
  }
  if (step.fn === undefined ? args !== undefined : step.data !== undefined) {
    throw new InputError("Give either fn with its args, or data.");
  }
  if (step.fn === undefined) return step.data ?? "0x";
  const fn = findFunction(step.fn);
  return withArguments(selectorOf(fn), { inputs: fn.inputs, args, book });
}

/** Gas is free, so that an attacker's balance shows only what it gained or lost. */
export function transactionOf(step: TransactionStep, book: AddressBook): Transaction {
  return {
    from: book.address(step.from ?? "attacker"),
    ...(step.op === "send" && { to: book.address(step.to) }),
    data: dataOf(step, book),
    value: quantity(parseAmount(step.value ?? 0) ?? 0n),
    gas: quantity(TRANSACTION_GAS),
    gasPrice: "0x0",
  };
}

/** A mistyped name would make an attack fail, which would pass for a defence. So it is an error, before any is played. */
export function checkAttack(attack: Attack, deployed: AddressBook): void {
  let book = deployed;
  for (const [place, step] of attack.steps.entries()) {
    try {
      if (step.op !== "advance") transactionOf(step, book);
    } catch (error) {
      throw error instanceof InputError ? lineFault(attack, attack.lines[place] ?? 0, error.message) : error;
    }
    if (step.op === "deploy") book = book.with({ name: step.name, address: NOT_YET_DEPLOYED });
  }
}

const receiptSchema = z.object({
  status: z.string(),
  transactionHash: hexSchema,
  contractAddress: hexSchema.nullish(),
});
const tracesSchema = z.array(
  z.object({
    action: z.object({ from: z.string(), to: z.string(), input: z.string(), callType: z.string() }).partial(),
  }),
);

/** A step that went through, with its transaction if it has one. Or why it did not. */
export type Played = { ok: true; hash?: Hex } | { ok: false; why: string };

/** The deployed chain, and all that an attack can do to it. */
export class LocalChain {
  readonly rpc: Rpc;
  /** The project's contracts and the attackers. */
  readonly deployed: AddressBook;
  /** Those, and the helpers that have been deployed since the last reset. */
  book: AddressBook;
  #snapshot: string;

  private constructor(rpc: Rpc, deployed: AddressBook, snapshot: string) {
    [this.rpc, this.deployed, this.book, this.#snapshot] = [rpc, deployed, deployed, snapshot];
  }

  /** Takes the snapshot. From here on a block lasts one second, so that no result depends on the wall clock. */
  static async open(rpc: Rpc, deployed: AddressBook): Promise<LocalChain> {
    await rpc.call(z.unknown(), "evm_setAutomine", true);
    await rpc.call(z.unknown(), "anvil_setBlockTimestampInterval", 1);
    return new LocalChain(rpc, deployed, await rpc.call(z.string(), "evm_snapshot"));
  }

  async #revertTo(snapshot: string): Promise<void> {
    if (await this.rpc.call(z.boolean(), "evm_revert", snapshot)) return;
    throw new PermanentError("Anvil lost the snapshot. An invariant's command must not reset the chain.");
  }

  async reset(): Promise<void> {
    await this.#revertTo(this.#snapshot);
    // Reverting uses a snapshot up.
    this.#snapshot = await this.rpc.call(z.string(), "evm_snapshot");
    this.book = this.deployed;
  }

  /** Undoes whatever `work` does to the chain. */
  async untouchedBy<T>(work: () => Promise<T>): Promise<T> {
    const snapshot = await this.rpc.call(z.string(), "evm_snapshot");
    const result = await work();
    await this.#revertTo(snapshot);
    return result;
  }

  async play(step: AttackStep, abi?: Abi): Promise<Played> {
    if (step.op === "advance") {
      const latest = await this.rpc.call(
        z.object({ timestamp: quantitySchema }),
        "eth_getBlockByNumber",
        "latest",
        false,
      );
      await this.rpc.call(z.unknown(), "evm_mine", Number(latest.timestamp) + step.seconds);
      return { ok: true };
    }
    try {
      const receipt = await this.rpc.call(receiptSchema, "eth_sendTransactionSync", transactionOf(step, this.book));
      if (receipt.status !== "0x1") return { ok: false, why: "reverted" };
      const address = receipt.contractAddress;
      if (step.op === "deploy" && address) this.book = this.book.with({ name: step.name, address, abi });
      return { ok: true, hash: receipt.transactionHash };
    } catch (error) {
      // It names a helper whose deployment was dropped or reverted.
      if (error instanceof InputError) return { ok: false, why: error.message };
      // Only these are the attack's own failures. Any other must not pass for a defence.
      if (error instanceof RpcRefusal && /insufficient funds|revert|max init.?code/i.test(error.message)) {
        return { ok: false, why: error.message };
      }
      throw error;
    }
  }

  /** The calls that helpers made to the project's contracts in a transaction, each once, without the reads. */
  async reachedBy(hash: Hex): Promise<string[]> {
    const traces = await this.rpc.call(tracesSchema, "trace_transaction", hash);
    const isHelper = (address = ""): boolean => !!this.book.find(address) && !this.deployed.find(address);
    const calls = traces.flatMap(({ action: { from, to = "", input = "", callType } }) => {
      const target = callType === "call" && isHelper(from) ? this.deployed.find(to) : undefined;
      return target && !/^attacker\d?$/.test(target.name) ? [`${target.name}:${input.slice(0, 10)}`] : [];
    });
    return [...new Set(calls)];
  }
}
