import type { Abi, AbiEvent, AbiFunction, AbiParameter, Hex } from "viem";
import { encodeAbiParameters, parseAbiItem, toFunctionSelector, toFunctionSignature } from "viem/utils";
import { InputError, messageOf } from "../../base/errors.ts";
import { quote } from "../../base/problem.ts";
import type { AddressBook } from "./address-book.ts";
import { AMOUNT_HELP, type Argument, parseAmount } from "./notation.ts";

function parseItem(kind: "function" | "event", written: string): Abi[number] | undefined {
  const text = written.trim().replace(/^(?:function|event)\s+|;$/g, "");
  // cast writes the returned types as a second pair of brackets.
  const signature: string = `${kind} ${text.replace(/\)\s*\(/, ") returns (").replace(/\breturns\(/, "returns (")}`;
  try {
    return parseAbiItem(signature);
  } catch {
    return undefined;
  }
}

export function parseEvent(written: string): AbiEvent {
  const item = parseItem("event", written);
  if (item?.type === "event") return item;
  throw new InputError(`${quote(written)} is no event. Write it like "Swap(address indexed who, uint256 fee)".`);
}

/** By its signature, or by its name where the ABI has only one of that name. */
export function findFunction(written: string, abi: Abi = []): AbiFunction {
  const functions = abi.filter((item) => item.type === "function");
  const named = functions.filter(({ name }) => name === written.trim());
  if (named.length === 1 && named[0]) return named[0];
  const item = parseItem("function", written);
  if (item?.type !== "function") {
    throw new InputError(`${quote(written)} is not the signature of one function. Write it like "withdraw(uint256)".`);
  }
  if (item.outputs.length > 0) return item;
  return functions.find((known) => known.name === item.name && signatureOf(known) === signatureOf(item)) ?? item;
}

export const signatureOf = (fn: AbiFunction): string => toFunctionSignature(fn);
export const selectorOf = (fn: AbiFunction): Hex => toFunctionSelector(fn);

/** `[1,(2,3)]`, as cast takes a list or a tuple. */
function listIn(text: string): Argument[] | undefined {
  const json = text.replace(/"[^"]*"|[()]|[^\s[\](),][^[\](),]*/g, (part) => {
    if (part === "(" || part === ")") return part === "(" ? "[" : "]";
    return part.startsWith('"') ? part : JSON.stringify(part.trim());
  });
  try {
    return /^\s*\[/.test(json) ? JSON.parse(json) : undefined;
  } catch {
    return undefined;
  }
}

/** Calls `leaf` for each plain value, with its type, and keeps the nesting. */
export function mapArguments<T>(
  parameters: readonly AbiParameter[],
  values: readonly Argument[],
  leaf: (type: string, value: string | number | boolean) => T,
): Nested<T>[] {
  if (values.length !== parameters.length) {
    const types = parameters.map(({ type }) => type).join(",");
    throw new InputError(`(${types}) takes ${parameters.length} arguments, and ${values.length} are given.`);
  }
  return parameters.map((parameter, place) => {
    const value = values[place] ?? "";
    const element = /^(.+)\[\d*\]$/.exec(parameter.type)?.[1];
    const isList = element !== undefined || "components" in parameter;
    const list = isList && typeof value === "string" ? listIn(value) : value;
    if (isList && Array.isArray(list)) {
      const fields = "components" in parameter ? parameter.components : [];
      return mapArguments(element ? list.map(() => ({ ...parameter, type: element })) : fields, list, leaf);
    }
    if (isList || Array.isArray(value)) throw new InputError(`${JSON.stringify(value)} is no ${parameter.type}.`);
    return leaf(parameter.type, value);
  });
}
type Nested<T> = T | Nested<T>[];

/** A name stands for its address, and an integer may be written with an exponent or a unit. */
export function plainValue(
  type: string,
  value: string | number | boolean,
  book: AddressBook,
): string | bigint | boolean {
  const text = String(value);
  if (type === "address") return book.address(text);
  if (type === "bool" && /^(?:true|false)$/i.test(text)) return text.toLowerCase() === "true";
  if (type === "string" || (type.startsWith("bytes") && /^0x(?:[0-9a-f]{2})*$/i.test(text))) return text;
  const isInteger = /^u?int/.test(type);
  const amount = isInteger && typeof value !== "boolean" ? parseAmount(value) : undefined;
  if (amount !== undefined) return amount;
  throw new InputError(`${quote(text)} is no ${type}${isInteger ? `: ${AMOUNT_HELP}` : ""}.`);
}

/** `start`, which is a selector or a contract's code, followed by the arguments. */
export function withArguments(
  start: string,
  {
    inputs,
    args = [],
    book,
  }: { inputs: readonly AbiParameter[]; args?: readonly Argument[] | undefined; book: AddressBook },
): Hex {
  const values = mapArguments(inputs, args, (type, value) => plainValue(type, value, book));
  try {
    return `0x${start.slice(2)}${encodeAbiParameters(inputs, values).slice(2)}`;
  } catch (error) {
    // The other lines are viem's links and version.
    throw new InputError(messageOf(error).split("\n", 1)[0] ?? "");
  }
}
