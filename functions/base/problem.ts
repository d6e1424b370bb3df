import { distance } from "fastest-levenshtein";
import type * as z from "zod";
import { InputError } from "./errors.ts";
import { Redactor } from "./redact.ts";
import { clip } from "./text.ts";

export type KeyPath = readonly (string | number)[];

/** Two sentences: what is wrong, and what to do. */
export interface Fault {
  cause: string;
  fix: string;
}

export interface Problem extends Fault {
  severity: "error" | "warning";
  file: string;
  /** Null when the file could not be opened. */
  line: number | null;
}

const MAX_LISTED_NAMES = 20;
const MAX_PROBLEMS_IN_ERROR = 20;

export function isError(problem: Problem): boolean {
  return problem.severity === "error";
}

export function describeProblem({ file, line, cause, fix }: Problem): string {
  return `${file}${line === null ? "" : `:${line}`}: ${cause} ${fix}`;
}

/** Throws one InputError for all the errors. Otherwise returns the warnings, as sentences. */
export function warningsOrThrow(problems: readonly Problem[]): string[] {
  const errors = [...new Set(problems.filter(isError).map(describeProblem))];
  if (errors.length === 0) return [...new Set(problems.map(describeProblem))];
  const hidden = errors.splice(MAX_PROBLEMS_IN_ERROR).length;
  if (hidden > 0) errors.push(`Run "goblin validate" to see ${hidden} more.`);
  throw new InputError(errors.join("\n"));
}

/** Text from a user, fit for a message: short, on one line, with no control characters or credentials. */
export function quote(text: string): string {
  return JSON.stringify(clip(new Redactor().redact(text.slice(0, 1000)), 80));
}

export function listNames(names: readonly string[]): string {
  const shown = names.slice(0, MAX_LISTED_NAMES).map(quote).join(", ");
  return names.length > MAX_LISTED_NAMES ? `${shown} and ${names.length - MAX_LISTED_NAMES} more` : shown;
}

/** ` Did you mean "x"?` when one of `known` is close to `word`; otherwise nothing. */
export function didYouMean(word: string, known: readonly string[]): string {
  const [closest] = known
    .map((candidate) => ({ candidate, edits: distance(word.toLowerCase(), candidate.toLowerCase()) }))
    .sort((a, b) => a.edits - b.edits);
  return closest && closest.edits <= Math.max(2, word.length / 3) ? ` Did you mean "${closest.candidate}"?` : "";
}

/** The fix for a name that is not among `known`. */
export function chooseFrom(name: string, known: readonly string[]): string {
  if (known.length === 0) return "Remove it: there are none to choose from.";
  return didYouMean(name.slice(0, 100), known).trim() || `Use one of ${listNames(known)}.`;
}

const TYPE_FIXES: Record<string, [what: string, fix: string]> = {
  string: ["text", "Put it in quotes."],
  number: ["a number", "Write it like 2 or 0.5, with no quotes or unit."],
  int: ["a whole number", "Remove the fraction."],
  boolean: ["true or false", "Write it in lower case, with no quotes."],
  array: ["a list", 'Write it like ["a", "b"].'],
  object: ["a table", "Write it like { key = value }."],
  record: ["a table", "Write it like { key = value }."],
};

/** zod's own messages, which say neither what is wanted nor what to do. */
const STOCK_MESSAGE = /^(?:Invalid|Unrecognized|Too (?:big|small))\b/;

/** Where the usual fix would mislead: for inf and nan, and for a list or a table in place of text. */
function typeFix(expected: string, value: unknown): string | undefined {
  if (expected === "number" && typeof value === "number") return "Use a finite one.";
  if (expected !== "string" || typeof value !== "object" || value instanceof Date) return undefined;
  return "Give one value, in quotes.";
}

function explainChoice(choices: readonly unknown[], name: string, value: unknown): Fault {
  const names = choices.map(String);
  const areTexts = choices.every((choice) => typeof choice === "string");
  const fix =
    areTexts && typeof value === "string"
      ? chooseFrom(value, names)
      : `Use ${areTexts ? `one of ${listNames(names)}` : `${names.join(" or ")}, with no quotes`}.`;
  return { cause: `${name} has an unknown value.`, fix };
}

/** Explains a union by the one member that the value comes close to, or else by listing them all. */
function explainUnion(members: readonly z.core.$ZodIssue[][], key: string, value: unknown): Fault {
  const firsts = members.flatMap(([first]) => first ?? []);
  const wanted = firsts.flatMap((issue) => {
    if (issue.path.length > 0) return [];
    if (issue.code === "invalid_value") return issue.values.map((choice) => JSON.stringify(choice));
    return issue.code === "invalid_type" ? (TYPE_FIXES[issue.expected]?.[0] ?? `a ${issue.expected}`) : [];
  });
  const close = firsts.find(({ code, path }) => path.length > 0 || !["invalid_type", "invalid_value"].includes(code));
  if (!close) return { cause: `${quote(key)} is of the wrong kind.`, fix: `Use ${wanted.join(", or ")}.` };
  const part = close.path.reduce((whole: unknown, step) => Reflect.get(Object(whole), step), value);
  return explainIssue(close, [key, ...close.path].join("."), part);
}

/** Never repeats the value, which may be a secret in the wrong place. A schema's own message is taken as the fix. */
export function explainIssue(issue: z.core.$ZodIssue, key: string, value: unknown): Fault {
  const name = quote(key);
  const invalid: Fault = { cause: `${name} is not valid.`, fix: asSentence(issue.message) };
  const isStock = STOCK_MESSAGE.test(issue.message);
  if (value === undefined && issue.code !== "custom") return { cause: `${name} is missing.`, fix: "Add it." };
  switch (issue.code) {
    case "invalid_type": {
      const [what, fix] = TYPE_FIXES[issue.expected] ?? [issue.expected, "Correct it."];
      return { cause: `${name} must be ${what}.`, fix: typeFix(issue.expected, value) ?? fix };
    }
    case "invalid_value":
      return isStock ? explainChoice(issue.values, name, value) : invalid;
    case "invalid_union":
      return isStock ? explainUnion(issue.errors, key, value) : invalid;
    case "invalid_key": {
      const { fix } = issue.issues[0] ? explainIssue(issue.issues[0], key, key) : invalid;
      return { cause: `The name of ${name} is not valid.`, fix };
    }
    case "unrecognized_keys":
      return { cause: `${name} cannot have ${listNames(issue.keys)}.`, fix: "Correct the spelling, or remove it." };
    case "invalid_format":
      return isStock && issue.format === "url"
        ? { ...invalid, fix: 'Use an address like "https://example.org".' }
        : invalid;
    case "too_big":
      return { cause: `${name} is too large.`, fix: `Use at most ${issue.maximum}${unitOf(issue.origin)}.` };
    case "too_small":
      if (issue.origin !== "number" && issue.minimum === 1) return { cause: `${name} is empty.`, fix: "Fill it in." };
      return {
        cause: `${name} is too small.`,
        fix: `Use ${issue.inclusive ? "at least" : "more than"} ${issue.minimum}${unitOf(issue.origin)}.`,
      };
    default:
      return invalid;
  }
}

function unitOf(origin: string): string {
  return origin === "string" ? " characters" : origin === "array" ? " items" : "";
}

function asSentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${/[.?]$/.test(text) ? "" : "."}`;
}
