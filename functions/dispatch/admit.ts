import { didYouMean } from "../base/suggest.ts";
import { clip } from "../base/text.ts";
import type { Formula } from "../formula/formula.ts";
import { assignmentFault } from "../formula/variables.ts";
import { readRequest } from "../ledger/action.ts";
import type { Entry, History } from "../ledger/history.ts";

export interface Admitted {
  formula: Formula;
  vars: Record<string, string>;
}

export interface Rules {
  history: History;
  /** Everyone known to have edited the issue, or asked for it to be run. */
  editors: readonly string[];
  /** The dispatchable formulas that the project has enabled. */
  formulas: readonly Formula[];
}

/** What an action may run, or why it may not. An issue chooses a formula and its variables, and never a command. */
export function admitAction(entry: Entry, { history, editors, formulas }: Rules): Admitted | { fault: string } {
  if (!history.trusts(entry.issue.author)) {
    return { fault: "Its author has no write access here. A maintainer who wants it run can file it again." };
  }
  if (!editors.every(history.trusts)) {
    return {
      fault:
        "Someone without write access has edited it, labelled it or reopened it. A maintainer who wants it run can file it again.",
    };
  }
  const request = readRequest(entry);
  if ("fault" in request) return request;

  const names = formulas.map(({ name }) => name);
  const formula = formulas.find(({ name }) => name.toLowerCase() === request.formula.toLowerCase());
  if (!formula) {
    const asked = clip(request.formula, 80);
    const choice = didYouMean(asked, names) || (names.length > 0 ? ` These can: ${names.join(", ")}.` : "");
    return { fault: `"${asked}" is not a formula that can be dispatched for this project.${choice}` };
  }
  const { focus } = request;
  const vars = { ...(focus && Object.hasOwn(formula.vars, "focus") && { focus }), ...request.vars };
  const given = new Map(Object.entries(vars));
  for (const name of new Set([...given.keys(), ...Object.keys(formula.vars)])) {
    const fault = assignmentFault(formula, name, given.get(name) ?? formula.vars[name]?.default ?? "");
    if (fault) return { fault: fault.cause };
  }
  return { formula, vars };
}
