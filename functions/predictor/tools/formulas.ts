import { z } from "zod";
import { defineTool, type Tool } from "../../agent/tool.ts";
import { oneLine } from "../../base/text.ts";
import type { Formula, Variable } from "../../formula/formula.ts";
import { page } from "./page.ts";

const HOW_JUDGED =
  "An experiment runs only checks that the project already has. A measurement against a bound can confirm or refute a " +
  "theory. A test can only confirm one, by failing twice for the first time; its passing settles nothing. Unless one of " +
  "these would show your theory, set test to null and describe the missing test in the suggested action.";

function variableLine([name, variable]: [string, Variable]): string {
  const facts = [
    variable.required && variable.default === undefined && "required",
    variable.enum && `one of ${variable.enum.join(", ")}`,
    variable.pattern && `matches ${variable.pattern}`,
    variable.description && oneLine(variable.description),
  ];
  return `  ${name}: ${facts.filter(Boolean).join("; ")}`;
}

export function formulaTool(formulas: readonly Formula[]): Tool {
  return defineTool({
    name: "list_formulas",
    description: "List the project's experiments, their variables, and what they can settle.",
    input: z.object({}),
    async run() {
      const lines = formulas.flatMap(({ name, description, vars }) => [
        `${name}: ${oneLine(description)}`,
        ...Object.entries(vars).map(variableLine),
      ]);
      return lines.length > 0 ? page([HOW_JUDGED, ...lines], {}) : "This project has none. Set every test to null.";
    },
  });
}
