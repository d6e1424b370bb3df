import { findFunction, selectorOf } from "../../adapters/chain/abi.ts";
import { isAddress } from "../../adapters/chain/address-book.ts";
import { shortHash } from "../../base/hash.ts";
import { ATTACKERS, type AttackStep } from "./attack.ts";

function callsOf(step: AttackStep, helpers: readonly string[]): string[] {
  if (step.op === "advance") return ["advance"];
  // A helper's names are arbitrary, so only its calls to the project count.
  if (step.op === "deploy" || helpers.includes(step.to.toLowerCase())) return ["helper", ...(step.reaches ?? [])];
  const isAccount = isAddress(step.to) || ATTACKERS.some((name) => name === step.to.toLowerCase());
  const selector = step.fn === undefined ? (step.data ?? "0x").slice(0, 10) : selectorOf(findFunction(step.fn));
  return [`${isAccount ? "" : step.to}:${selector}`, ...(step.reaches ?? [])];
}

/**
 * Equal for attacks that make the same calls in the same order, whatever their amounts, addresses and senders, and
 * however often a call is repeated in a row.
 */
export function shapeOf(steps: readonly AttackStep[]): string {
  const helpers = steps.flatMap((step) => (step.op === "deploy" ? [step.name.toLowerCase()] : []));
  const calls = steps.flatMap((step) => callsOf(step, helpers)).map((call) => call.toLowerCase());
  const direct = calls.filter((call) => call !== "helper");
  const once = direct.filter((call, place) => call !== direct[place - 1]);
  return shortHash(JSON.stringify([direct.length < calls.length, once]));
}
