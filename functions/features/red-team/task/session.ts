import type { Abi, Hex } from "viem";
import { decodeAbiParameters, decodeErrorResult } from "viem/utils";
import { findFunction, mapArguments, signatureOf } from "../../../adapters/chain/abi.ts";
import { hexSchema, RpcRefusal } from "../../../adapters/chain/rpc.ts";
import { InputError } from "../../../base/errors.ts";
import type { Check } from "../../../engine/evidence.ts";
import { type AttackStep, MAX_ATTACK_STEPS } from "../attack.ts";
import type { PlayedSteps } from "../job.ts";
import { type TransactionStep, transactionOf } from "./local-chain.ts";
import type { Testbed } from "./replay.ts";

/** Of the sequences that one search records, so many are replayed and cut down. */
const MAX_SUSPECTS = 20;

type Send = Extract<AttackStep, { op: "send" }>;

const show = (value: unknown): string =>
  JSON.stringify(value, (_key, item) => (typeof item === "bigint" ? `${item}` : item));

/** Carries out the model's steps on the chain, and records them. Only what is recorded here can become an attack. */
export class Session {
  readonly recording: PlayedSteps;
  readonly #testbed: Testbed;

  private constructor(testbed: Testbed, recording: PlayedSteps) {
    [this.#testbed, this.recording] = [testbed, recording];
  }

  /** Brings the chain to where `recording` left it. */
  static async open(testbed: Testbed, recording: PlayedSteps = { steps: [], suspects: [] }): Promise<Session> {
    await testbed.localChain.reset();
    for (const step of recording.steps) await testbed.localChain.play(step);
    return new Session(testbed, recording);
  }

  /** With names for addresses and a whole signature, so that it still means the same after the code has changed. */
  #portable(step: TransactionStep): TransactionStep {
    const { book } = this.#testbed.localChain;
    const named = (type: string, value: string | number | boolean) =>
      type === "address" ? book.label(`${value}`) : value;
    if (step.op === "deploy") {
      const { inputs } = findFunction(`create${step.types ?? "()"}`);
      return { ...step, args: step.args && mapArguments(inputs, step.args, named) };
    }
    const to = book.label(step.to);
    if (step.fn === undefined) return { ...step, to };
    const fn = findFunction(step.fn, book.find(to)?.abi);
    return { ...step, to, fn: signatureOf(fn), args: step.args && mapArguments(fn.inputs, step.args, named) };
  }

  /** Throws why it would revert. */
  async #simulate(step: TransactionStep): Promise<Hex> {
    const { rpc, book } = this.#testbed.localChain;
    try {
      return await rpc.call(hexSchema, "eth_call", transactionOf(step, book), "pending");
    } catch (error) {
      if (!(error instanceof RpcRefusal)) throw error;
      const data = hexSchema.safeParse(error.data).data;
      let reason = error.message.replace("eth_call: ", "");
      try {
        const decoded = data && decodeErrorResult({ abi: book.entries.flatMap(({ abi }) => abi), data });
        if (decoded) reason = `${decoded.errorName} ${show(decoded.args ?? [])}`;
      } catch {
        // No ABI knows this error, so the node's own words stand.
      }
      throw new InputError(`Reverted, and nothing changed: ${reason}`);
    }
  }

  async call(step: Send): Promise<string> {
    const answer = await this.#simulate(this.#portable(step));
    const outputs = step.fn ? findFunction(step.fn, this.#testbed.localChain.book.find(step.to)?.abi).outputs : [];
    return outputs.length > 0 && answer !== "0x" ? show(decodeAbiParameters(outputs, answer)) : answer;
  }

  async play(written: AttackStep, abi?: Abi): Promise<void> {
    if (this.recording.steps.length >= MAX_ATTACK_STEPS) {
      throw new InputError(`An attack has at most ${MAX_ATTACK_STEPS} steps. Check the invariants, and revert.`);
    }
    const step = written.op === "advance" ? written : this.#portable(written);
    if (step.op !== "advance") await this.#simulate(step);
    const played = await this.#testbed.localChain.play(step, abi);
    this.recording.steps.push(step);
    if (!played.ok) throw new InputError(`Not carried out: ${played.why}`);
  }

  async check(): Promise<Check[]> {
    const { steps, suspects } = this.recording;
    const checks = await this.#testbed.checkInvariants();
    const isNew = steps.length > 0 && show(suspects.at(-1)) !== show(steps) && suspects.length < MAX_SUSPECTS;
    if (isNew && checks.some(({ passed }) => !passed)) suspects.push([...steps]);
    return checks;
  }

  /** Checks first, so that an attack is not lost because the agent never looked. */
  async revert(): Promise<void> {
    await this.check();
    await this.#testbed.localChain.reset();
    this.recording.steps = [];
  }
}
