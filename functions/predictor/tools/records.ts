import { z } from "zod";
import { defineTool, type Tool } from "../../agent/tool.ts";
import { InputError } from "../../base/errors.ts";
import type { Sources } from "../sources.ts";
import { fromLine, PAGE_CHARACTERS, page } from "./page.ts";

const MOST_LOGS = 100;

/** JSON saved on one line would be cut as one long line. Only white space changes, which a quote may differ in. */
function inLines(text: string): string[] {
  return text.split("\n").flatMap((line) => line.match(/.{1,1000}(?:,|$)|.{1,1000}/gs) ?? [""]);
}

export function evidenceTools({ evidence, redactor }: Sources): Tool[] {
  const list = defineTool({
    name: "list_evidence",
    description: "List the results that the project's experiments and checks have left, newest first.",
    input: z.object({ category: z.string().optional(), from: fromLine }),
    async run({ category, from }) {
      const refs = evidence.filter((item) => !category || item.category === category).map(({ ref }) => ref);
      return refs.length > 0 ? page(refs, { from }) : "There is none.";
    },
  });

  const read = defineTool({
    name: "read_evidence",
    description: "Read one evidence file, by the name that list_evidence gives.",
    input: z.object({ name: z.string(), from: fromLine }),
    async run({ name, from }) {
      const item = evidence.find(({ ref }) => ref === name.trim());
      if (!item) throw new InputError(`No readable evidence is called ${name}. Use list_evidence.`);
      const text = await item.read();
      if (text === undefined) throw new InputError(`${name} exists but was not read, so what it says is not known.`);
      return text.trim() === "" ? "The file is empty." : page(inLines(redactor.redact(text)), { from });
    },
  });

  return [list, read];
}

/** None unless the project names its agents' logs. */
export function logTools({ logs }: Sources): Tool[] {
  if (!logs) return [];

  const list = defineTool({
    name: "list_logs",
    description: "List the logs of the project's own agents and jobs, newest first.",
    input: z.object({}),
    async run() {
      const entries = await logs.list(MOST_LOGS + 1);
      const lines = entries.slice(0, MOST_LOGS).map(({ name, modifiedAt }) => `${name} (${modifiedAt})`);
      if (entries.length > MOST_LOGS) lines.push(`[Cut after the newest ${MOST_LOGS}.]`);
      return lines.join("\n") || "There are none.";
    },
  });

  const read = defineTool({
    name: "read_log",
    description: "Read the end of a log, or an earlier part of it.",
    input: z.object({ name: z.string(), cursor: z.string().optional().describe("From the page before.") }),
    async run({ name, cursor }) {
      const part = await logs.read(name, { maxBytes: PAGE_CHARACTERS, cursor });
      if (!part) throw new InputError(`There is no log called ${name}. Use list_logs.`);
      const note =
        part.earlier === undefined ? "" : `[Cut. For the part before this, call with cursor=${part.earlier}]\n`;
      const unread = part.text.includes("\ufffd")
        ? "[Each \ufffd stands for bytes that are not UTF-8, and were not read.]\n"
        : "";
      return note + unread + part.text;
    },
  });

  return [list, read];
}
