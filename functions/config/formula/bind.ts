import { InputError } from "../../base/errors.ts";
import { chooseFrom, explainIssue, type Fault, type KeyPath, quote } from "../../base/problem.ts";
import { valueAt } from "../../base/toml-table.ts";
import type { BoundFormula, Formula, KindSpec, Step } from "./formula.ts";
import { assignmentFault, fillIn, placeholdersIn } from "./variables.ts";

interface BindOptions {
  /** The project's entry for this formula. */
  use?: { vars: Record<string, string>; with: Record<string, Record<string, unknown>> } | undefined;
  /** The run's own variables. */
  vars: Record<string, string>;
  kinds: readonly KindSpec[];
}

/** Throws one InputError that names every fault. A variable with no value is the empty string. */
export function bindFormula(formula: Formula, { use, vars, kinds }: BindOptions): BoundFormula {
  const values = new Map([
    ...Object.entries(formula.vars).map(([name, variable]) => [name, variable.default ?? ""] as const),
    ...Object.entries(use?.vars ?? {}),
    ...Object.entries(vars),
  ]);
  const overrides = new Map(Object.entries(use?.with ?? {}));
  const faults = [
    ...[...values].map(([name, value]) => assignmentFault(formula, name, value)),
    ...[...overrides.keys()].map((id) => unknownStep(formula, id)),
  ].filter((fault) => fault !== undefined);

  const steps = formula.steps.map((step): Step => {
    const kind = kinds.find(({ name }) => name === step.uses);
    const settings = { ...step.with, ...overrides.get(step.id) };
    const found = kind ? settingFaults(kind, settings) : [{ ...unknownKind(step.uses, kinds), path: [] }];
    for (const { cause, fix, path } of found) {
      const isMissing = path.length > 0 && valueAt(settings, path) === undefined;
      const setIt = `Set ${["with", step.id, ...path].join(".")} under [projects.NAME.formulas.${formula.name}] in goblin.toml.`;
      faults.push({ cause: `Step ${quote(step.id)}: ${cause}`, fix: isMissing ? setIt : fix });
    }
    return {
      ...step,
      title: fillIn(step.title, values),
      description: fillIn(step.description, values),
      with: kind?.settings.safeParse(settings).data ?? settings,
    };
  });
  if (faults.length > 0) {
    throw new InputError(faults.map(({ cause, fix }) => `Cannot run ${formula.name}. ${cause} ${fix}`).join("\n"));
  }
  return {
    ...formula,
    description: fillIn(formula.description, values),
    contextFiles: formula.contextFiles.map((file) => fillIn(file, values)).filter((file) => file !== ""),
    steps,
    values: Object.fromEntries(values),
  };
}

export function unknownStep(formula: Formula, id: string): Fault | undefined {
  const ids = formula.steps.map((step) => step.id);
  return ids.includes(id)
    ? undefined
    : { cause: `${formula.name} has no step ${quote(id)}.`, fix: chooseFrom(id, ids) };
}

interface SettingFault extends Fault {
  /** Inside the `with` table. */
  path: KeyPath;
}

export function unknownKind(uses: string, kinds: readonly KindSpec[]): Fault {
  const names = kinds.map((kind) => kind.name);
  return { cause: `There is no kind of step called ${quote(uses)}.`, fix: chooseFrom(uses, names) };
}

export function settingFaults(kind: KindSpec, settings: Readonly<Record<string, unknown>>): SettingFault[] {
  return (kind.settings.safeParse(settings).error?.issues ?? []).flatMap((issue) => {
    const path = issue.path.filter((part) => typeof part !== "symbol");
    if (issue.code !== "unrecognized_keys") {
      return [{ path, ...explainIssue(issue, ["with", ...path].join("."), valueAt(settings, path)) }];
    }
    return issue.keys.map((key) => ({
      path: [...path, key],
      cause: `A step that uses ${kind.name} has no setting ${quote([...path, key].join("."))}.`,
      fix: path.length > 0 ? "Remove it." : chooseFrom(key, Object.keys(kind.settings.shape)),
    }));
  });
}

/** Settings that hold `{{name}}` for a declared variable, in the belief that it will be replaced. */
export function pastedVariables(
  settings: Readonly<Record<string, unknown>>,
  declared: readonly string[],
): SettingFault[] {
  return Object.entries(settings).flatMap(([key, value]) =>
    placeholdersIn(JSON.stringify(value))
      .filter((name) => declared.includes(name))
      .map((name) => ({
        path: [key],
        cause: `{{${name}}} is not replaced inside "with": variables are never pasted into a command.`,
        fix: "Read the variable from the script's environment.",
      })),
  );
}
