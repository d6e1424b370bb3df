import * as z from "zod";
import { page } from "../../../agent/page.ts";
import type { VulnerabilityDatabase } from "../../../agent/research/osv.ts";
import { defineTool, type Tool } from "../../../agent/tool.ts";
import { InputError } from "../../../base/errors.ts";
import { oneLine } from "../../../base/text.ts";
import type { Formula, Variable } from "../../../config/formula/formula.ts";
import { vulnerabilityTool } from "../../dependencies/index.ts";
import type { Sources } from "../sources.ts";
import { evidenceTools, issueTools, logTools } from "./record-tools.ts";
import { commitTools, fileTools } from "./repo-tools.ts";

export interface Research {
  /** Served by the model's provider, and by services for which the operator has given a key. */
  web: Tool[];
  vulnerabilities: VulnerabilityDatabase;
}

/** Every way that a model can look at a project. None of them writes. */
export function projectTools(sources: Sources, database: VulnerabilityDatabase): Tool[] {
  return [
    ...fileTools(sources),
    ...commitTools(sources),
    ...issueTools(sources),
    ...evidenceTools(sources),
    ...logTools(sources),
    vulnerabilityTool({ repo: sources.main, database }),
  ];
}

const addressesSchema = z.object({ url: z.string().optional(), urls: z.array(z.string()).optional() });

/**
 * Lets the tools read only pages that one of them has returned. A model that has read private code must not make up
 * an address: a line planted in an issue could have it send that code to a stranger's server, in the query.
 */
export function onlyFoundPages(tools: readonly Tool[]): Tool[] {
  const found = new Set<string>();
  return tools.map((tool) => ({
    ...tool,
    async run(input, call) {
      const { url, urls = [] } = addressesSchema.safeParse(input).data ?? {};
      if ([url, ...urls].some((address) => address !== undefined && !found.has(address))) {
        throw new InputError("Only an address that a search has just returned can be read. Search for the page first.");
      }
      const output = await tool.run(input, call);
      if (typeof output !== "string") for (const address of output.urls ?? []) found.add(address);
      return output;
    },
  }));
}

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
