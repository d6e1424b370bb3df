import { parse } from "shell-quote";
import * as z from "zod";
import { findFunction, mapArguments, plainValue, signatureOf } from "../../adapters/chain/abi.ts";
import { type AddressBook, isAddress } from "../../adapters/chain/address-book.ts";
import { NAME } from "../../adapters/chain/notation.ts";
import { InputError } from "../../base/errors.ts";
import { firstFault, tryParseJson } from "../../base/schema.ts";
import { ATTACKERS, type AttackStep, attackStepSchema } from "./attack.ts";

// The commands that a shell would run. None of them is run.

/** Starts a word that only running something would tell. */
export const UNKNOWN = "\u0000";

// A variable that is doubled on each line would fill the memory.
const MAX_VALUE_LENGTH = 256 * 1024;

const HERE_DOCUMENT = /(?<!<)<<-?[ \t]*(["']?)(\w+)\1/;
const SUBSTITUTION = /\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|`[^`]*`/g;
// Quoted text and escapes are matched only to be passed over.
const LINE_END_OR_COMMENT = /'[^']*'|"(?:[^"\\]|\\[\s\S])*"|\\[\s\S]|(?<=^|\s)#[^\n]*|\n|(?<=\s)\d(?=>)/g;
const SEPARATOR = /'[^']*'|"(?:[^"\\]|\\[\s\S])*"|\\[\s\S]|(&&|\|\||[;|])/g;
const ASSIGNMENT = /^([A-Za-z_]\w*)=([\s\S]*)$/;

/** `$(cast to-wei 2)` is common enough to be worked out. One that sends is moved in front of its command. */
function withoutSubstitutions(script: string): string {
  return script.replace(/^.*$/gm, (line) => {
    const inner: string[] = [];
    const rest = line.replace(SUBSTITUTION, (found) => {
      const [, amount, unit = "ether"] = /^\$\(cast (?:--)?to-wei ([\d.]+)(?: (ether|gwei))?\)$/.exec(found) ?? [];
      if (/^(?:\$\(|`)\s*cast\s+send\b/.test(found)) inner.push(found.replace(/^(?:\$\(|`)|[)`]$/g, ""));
      return amount ? amount + unit : UNKNOWN;
    });
    return [...inner, rest].join("\n");
  });
}

/** One that is never closed is taken for something else, such as a shift in quoted code. */
function withoutHereDocuments(script: string): string {
  const lines = script.split("\n");
  const lastLineOf = new Map(lines.map((line, place) => [line.trim(), place]));
  let end: string | undefined;
  const kept = lines.flatMap((line, place) => {
    if (end !== undefined) {
      if (line.trim() === end) end = undefined;
      return [];
    }
    const word = HERE_DOCUMENT.exec(line)?.[2];
    if (word === undefined || (lastLineOf.get(word) ?? 0) <= place) return [line];
    end = word;
    return [line.replace(HERE_DOCUMENT, "")];
  });
  return kept.join("\n");
}

function splitCommands(script: string): string[] {
  const lines = withoutSubstitutions(withoutHereDocuments(script).replaceAll("\\\n", " "));
  const flat = lines.replace(LINE_END_OR_COMMENT, (found) =>
    found === "\n" ? ";" : /^[#\d]/.test(found) ? "" : found,
  );
  return flat.replace(SEPARATOR, (found, separator) => (separator ? "\u0001" : found)).split("\u0001");
}

/**
 * The words of each simple command, up to any redirection. Assignments go into `variables`, and a variable with no
 * known value becomes UNKNOWN followed by its name.
 */
export function* commandsIn(script: string, variables: Map<string, string>): Generator<string[]> {
  for (const command of splitCommands(script)) {
    const words: string[] = [];
    try {
      for (const word of parse(command, (name) => variables.get(name) ?? UNKNOWN + name)) {
        if (typeof word === "string") words.push(word);
        else if ("pattern" in word) words.push(word.pattern);
        else if (!("op" in word) || !["(", ")"].includes(word.op)) break;
      }
    } catch {
      words.push(...command.trim().split(/\s+/, 2), UNKNOWN);
    }
    while (words[0] === "export" || ASSIGNMENT.test(words[0] ?? "")) {
      const [, name, value = ""] = ASSIGNMENT.exec(words.shift() ?? "") ?? [];
      if (name) variables.set(name, value === UNKNOWN || value.length > MAX_VALUE_LENGTH ? UNKNOWN + name : value);
    }
    if (words.length > 0) yield words;
  }
}

// One `cast` command as a step of an attack

/** The options of `cast send` that take no value. Every other takes one. */
const SWITCHES =
  /^(?:--(?:async|sync|json|legacy|unlocked|resend|blob|eip4844|quiet|flashbots|insecure|no-proxy|curl|force|browser|ledger|trezor|aws|gcp|turnkey|interactive|md)|-[ijlqtk]|-v+)$/;
const SENDERS = ["--private-key", "--from", "-f", "--account", "--keystore", "--mnemonic-index", "--mnemonic"];

interface CastReader {
  /** Names for addresses. */
  book: AddressBook;
  /** The keys and accounts seen so far. Each becomes the next attacker, and is never written. */
  senders: string[];
}

function splitOptions(words: readonly string[]): { options: Map<string, string>; positional: string[] } {
  const [options, positional, rest] = [new Map<string, string>(), [] as string[], [...words]];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const [, name, value] = /^(--?[a-z][\w-]*)(?:=([\s\S]*))?$/i.exec(word) ?? [];
    if (name) options.set(name, value ?? (SWITCHES.test(name) ? "" : (rest.shift() ?? "")));
    else if (word !== "--") positional.push(word);
  }
  return { options, positional };
}

function known(word: string): string {
  if (!word.includes(UNKNOWN)) return word;
  throw new InputError("It uses a value that only running a command would tell.");
}

/** `$VAULT`, with no value in the log, is taken for the contract of that name. */
function placeOf(word: string, { book }: CastReader): string {
  const name = word.startsWith(UNKNOWN) ? word.slice(1).replace(/_ADDR(?:ESS)?$/i, "") : "";
  if (NAME.test(name)) return book.label(name);
  if (isAddress(known(word))) return book.label(word);
  throw new InputError("It names something that is not an address.");
}

function senderOf(options: Map<string, string>, { senders }: CastReader): string {
  const identity = SENDERS.map((option) => options.get(option)).find(Boolean) ?? "";
  if (!senders.includes(identity)) senders.push(identity);
  const attacker = ATTACKERS[senders.indexOf(identity)];
  if (attacker) return attacker;
  throw new InputError(`It is sent from yet another account, and an attack has ${ATTACKERS.length}.`);
}

function callOf([written, ...words]: readonly string[], reader: CastReader): { fn?: string; args?: unknown[] } {
  if (written === undefined) return {};
  const fn = findFunction(known(written));
  const args = mapArguments(fn.inputs, words, (type, value) => {
    if (type === "address") return placeOf(`${value}`, reader);
    const plain = plainValue(type, known(`${value}`), reader.book);
    return typeof plain === "bigint" ? `${plain}` : plain;
  });
  return { fn: signatureOf(fn), ...(args.length > 0 && { args }) };
}

function sendOf(words: readonly string[], reader: CastReader): object {
  const { options, positional } = splitOptions(words);
  const [amount, code, data] = ["--value", "--create", "--data"].map((option) => options.get(option));
  const common = { from: senderOf(options, reader), value: amount && known(amount) };
  if (code !== undefined) {
    const { fn, args } = callOf(positional, reader);
    return { op: "deploy", ...common, name: "Helper", bytecode: known(code), types: fn?.replace(/^\w+/, ""), args };
  }
  const [to = "", ...call] = positional;
  const raw = data ?? (call.length === 1 && call[0]?.startsWith("0x") ? call[0] : undefined);
  return { op: "send", ...common, to: placeOf(to, reader), ...(raw ? { data: known(raw) } : callOf(call, reader)) };
}

/** The step that one command stands for, if any. Throws when it changes the chain in a way that cannot be written. */
function castStep(words: readonly string[], reader: CastReader): AttackStep | undefined {
  const at = words.findIndex((word) => /(?:^|\/)cast$/.test(word));
  const isRun =
    at >= 0 && words.slice(0, at).every((word) => /^(?:do|then|else|if|time|timeout|env|\d+s?|\{|!)$/.test(word));
  const [verb, ...rest] = isRun ? words.slice(at + 1) : [];
  const [method = "", seconds = ""] = verb === "rpc" ? splitOptions(rest).positional : [];
  let step: object;
  if (verb === "send" || verb === "s") step = sendOf(rest, reader);
  else if (/^(?:evm|anvil)_increaseTime$/.test(method)) step = { op: "advance", seconds: Number(known(seconds)) };
  else if (/^(?:evm|anvil|hardhat)_(?!mine$|snapshot$|nodeInfo$)/.test(method)) {
    throw new InputError(`It uses ${method}, which no ordinary account can.`);
  } else return undefined;
  const { data, error } = attackStepSchema.safeParse(step);
  if (error) throw new InputError(`${firstFault(error)}.`);
  return data;
}

// An agent's log

const commandSchema = z.union([z.string(), z.array(z.string()).transform((words) => words.at(-1) ?? "")]);

/** Claude's stream-json, and the events of agents that report a `command_execution`. What tools printed is not read. */
const useSchema = z.object({
  type: z.literal("tool_use"),
  id: z.string().optional(),
  input: z.object({ command: commandSchema }),
});
const eventSchema = z.union([
  z.object({ message: z.object({ content: z.array(z.unknown()) }) }).transform(({ message }) => message.content),
  useSchema.transform((use) => [use]),
  z
    .object({ item: z.object({ type: z.literal("command_execution"), id: z.string(), command: commandSchema }) })
    .transform(({ item }) => [{ type: "tool_use", id: item.id, input: item }]),
]);

interface Exported {
  steps: AttackStep[];
  /** Commands that changed the chain and are not among the steps. */
  leftOut: { line: number; why: string }[];
}

function* scriptsIn(lines: readonly string[]): Generator<{ line: number; script: string }> {
  const seen = new Set<string>();
  for (const [index, text] of lines.entries()) {
    for (const block of tryParseJson(text.trim(), eventSchema) ?? []) {
      const use = useSchema.safeParse(block).data;
      // A stream may report a call when it starts and again when it ends.
      if (!use || (use.id !== undefined && seen.has(use.id))) continue;
      if (use.id !== undefined) seen.add(use.id);
      yield { line: index + 1, script: use.input.command };
    }
  }
}

function* unwrapped(script: string, variables: Map<string, string>): Generator<string[]> {
  for (const words of commandsIn(script, variables)) {
    const [shell = "", flag = "", inner] = words;
    if (inner && /(?:^|\/)(?:ba|z)?sh$/.test(shell) && /^-\w*c$/.test(flag)) yield* commandsIn(inner, variables);
    else yield words;
  }
}

/** The `cast send` commands of an agent's log as one attack. Nothing is run. */
export function exportCasts(log: string, book: AddressBook): Exported {
  const exported: Exported = { steps: [], leftOut: [] };
  const reader = { book, senders: [] };
  const variables = new Map<string, string>();
  const lines = log.split("\n");
  for (const [index, text] of lines.entries()) {
    if (!text.includes("cast send") || tryParseJson(text.trim(), z.unknown()) !== undefined) continue;
    exported.leftOut.push({ line: index + 1, why: "The line is not whole JSON." });
  }
  for (const { line, script } of scriptsIn(lines)) {
    let loops = 0;
    for (const words of unwrapped(script, variables)) {
      loops += ["for", "while", "until"].includes(words[0] ?? "") ? 1 : words[0] === "done" ? -1 : 0;
      try {
        const step = castStep(words, reader);
        if (step && loops > 0) throw new InputError("It is in a loop.");
        const helpers = exported.steps.filter(({ op }) => op === "deploy").length;
        if (step) exported.steps.push(step.op === "deploy" ? { ...step, name: `Helper${helpers + 1}` } : step);
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        exported.leftOut.push({ line, why: error.message });
      }
    }
  }
  return exported;
}
