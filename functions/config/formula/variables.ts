import { RE2JS } from "re2js";
import { messageOf } from "../../base/errors.ts";
import { chooseFrom, type Fault, listNames, quote } from "../../base/problem.ts";
import type { Formula, Variable } from "./formula.ts";

export const MAX_VALUE_LENGTH = 4096;

const PLACEHOLDER = /\{\{[ \t]{0,8}([\w-]{1,64})[ \t]{0,8}\}\}/g;

/** Why `value` will not do for this variable, or undefined when it will. */
export function variableFault(name: string, variable: Variable, value: string): Fault | undefined {
  const fault = (cause: string, fix: string): Fault => ({ cause: `The variable ${quote(name)} ${cause}.`, fix });
  if (value === "" && variable.required) {
    return fault("is required", `Pass --var ${name}=VALUE, or set it under vars in goblin.toml.`);
  }
  if (value === "" && !variable.default) return undefined;
  if (value.length > MAX_VALUE_LENGTH) return fault("is too long", `Use at most ${MAX_VALUE_LENGTH} characters.`);
  if (value.includes("\0")) return fault("holds a NUL character", "Remove it.");
  if (variable.enum && !variable.enum.includes(value)) {
    return fault(`cannot be ${quote(value)}`, `Use one of ${listNames(variable.enum)}.`);
  }
  // Values come from issues and from the model, so the engine has to be linear.
  if (variable.pattern !== undefined && !RE2JS.compile(variable.pattern).matches(value)) {
    return fault(`cannot be ${quote(value)}`, `The whole value must match ${quote(variable.pattern)}.`);
  }
  return undefined;
}

/** As `variableFault`, for a name that the formula may not declare. */
export function assignmentFault(formula: Formula, name: string, value: string): Fault | undefined {
  const variable = Object.hasOwn(formula.vars, name) ? formula.vars[name] : undefined;
  if (variable) return variableFault(name, variable, value);
  return { cause: `${formula.name} has no variable ${quote(name)}.`, fix: chooseFrom(name, Object.keys(formula.vars)) };
}

export function patternFault(pattern: string): Fault | undefined {
  try {
    RE2JS.compile(pattern);
    return undefined;
  } catch (error) {
    return {
      cause: `The pattern is not valid: ${quote(messageOf(error))}.`,
      fix: "Use RE2 syntax, which has no look-around or back-references.",
    };
  }
}

/** One pass, so a value that holds a placeholder stays as it is. */
export function fillIn(text: string, values: ReadonlyMap<string, string>): string {
  return text.replace(PLACEHOLDER, (placeholder, name: string) => values.get(name) ?? placeholder);
}

export function placeholdersIn(text: string): string[] {
  return [...new Set(Array.from(text.matchAll(PLACEHOLDER), ([, name = ""]) => name))];
}
