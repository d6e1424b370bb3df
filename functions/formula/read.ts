import { checkSchedule } from "../base/cron.ts";
import { isError, quote } from "../base/problem.ts";
import type { TomlDocument } from "../base/toml.ts";
import type { TomlTable } from "../base/toml-table.ts";
import { refuseSecrets } from "../base/written-secrets.ts";
import { contextKeys, formulaKeys, MAX_VARIABLES, VARIABLE_NAME, variableKeys } from "./file-schema.ts";
import type { Formula, KindSpec, Variable } from "./formula.ts";
import { readSteps } from "./read-steps.ts";
import { patternFault, variableFault } from "./variables.ts";

// Formulas written for other runners have keys of their own, and should load.
const LENIENT = { unknownKeys: "warning" } as const;

/** Adds what it finds to the document's problems. Undefined when any of them is an error. */
export function readFormula({ root, problems }: TomlDocument, kinds: readonly KindSpec[]): Formula | undefined {
  if (!root) return undefined;
  refuseSecrets(root);
  const keys = root.read(formulaKeys, { ...LENIENT, nested: ["context", "vars", "steps"] });
  if (!root.has("name") && !root.has("formula")) {
    root.error([], { cause: "The formula has no name.", fix: 'Add name = "run-something" above the first table.' });
  }
  if (keys.name && keys.formula && keys.name !== keys.formula) {
    root.error(["formula"], { cause: '"name" and "formula" give different names.', fix: "Remove one of them." });
  }
  checkSchedule(root, keys.schedule);
  const vars = readVariables(root);
  const formula: Formula = {
    name: keys.name ?? keys.formula ?? "",
    description: keys.description ?? "",
    model: keys.model,
    schedule: keys.schedule,
    exclusive: keys.exclusive === true ? "default" : (keys.exclusive || undefined)?.toLowerCase(),
    dispatchable: keys.dispatchable ?? false,
    minMemoryMb: keys.min_memory_mb,
    timeoutMinutes: keys.timeout_minutes,
    contextFiles: root.table("context")?.read(contextKeys, LENIENT).files ?? [],
    vars,
    steps: readSteps(root, { kinds, variables: Object.keys(vars) }),
  };
  if (problems.some(isError)) return undefined;
  if (formula.dispatchable && !formula.steps.some(({ uses }) => uses === "deliver")) {
    const cause = "The formula is dispatchable, but no step reports its result to the action or the prediction.";
    root.warn(["dispatchable"], { cause, fix: 'End it with a step whose id is "deliver".' });
  }
  return formula;
}

function readVariables(root: TomlTable): Record<string, Variable> {
  const variables: [string, Variable][] = [];
  const inEnvironment = (name: string): string => name.toUpperCase().replaceAll("-", "_");
  for (const [name, table] of root.tables("vars", MAX_VARIABLES)) {
    if (!VARIABLE_NAME.test(name)) {
      const fix = "Use at most 64 letters, digits, - and _, starting with a letter or _.";
      table.error([], { cause: `${quote(name)} cannot be the name of a variable.`, fix });
    }
    const twin = variables.find(([other]) => inEnvironment(other) === inEnvironment(name));
    if (twin)
      table.error([], { cause: `${quote(name)} and ${quote(twin[0])} are too much alike.`, fix: "Rename one." });
    variables.push([name, readVariable(name, table)]);
  }
  return Object.fromEntries(variables);
}

function readVariable(name: string, table: TomlTable): Variable {
  const keys = table.read(variableKeys, LENIENT);
  const variable: Variable = {
    description: keys.description,
    required: keys.required ?? false,
    default: keys.default?.toString(),
    enum: keys.enum?.map(String),
    pattern: keys.pattern,
  };
  const badPattern = keys.pattern === undefined ? undefined : patternFault(keys.pattern);
  const badDefault = !badPattern && variable.default && variableFault(name, variable, variable.default);
  if (badPattern) table.error(["pattern"], badPattern);
  if (badDefault) table.error(["default"], badDefault);
  return variable;
}
