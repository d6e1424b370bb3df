import { z } from "zod";
import { defineTool, type Tool } from "../../agent/tool.ts";
import { InputError } from "../../base/errors.ts";
import type { Redactor } from "../../base/redact.ts";
import { type Entry, isForgery } from "../../ledger/history.ts";
import { issueText, type Sources } from "../sources.ts";
import { issueLine, predictionLine } from "../track-record.ts";
import { fromLine, page } from "./page.ts";

function mentions({ issue }: Entry, words: readonly string[], redactor: Redactor): boolean {
  if (words.length === 0) return true;
  // Redacted first, or a secret could be spelled out a guess at a time.
  const text = redactor.redact(`${issue.title} ${issue.labels.join(" ")} ${issue.body}`).toLowerCase();
  return words.every((word) => text.includes(word));
}

export function issueTools(sources: Sources): Tool[] {
  const { history, redactor } = sources;

  const list = defineTool({
    name: "list_issues",
    description: "List issues, newest first. Predictions come with what people made of them.",
    input: z.object({
      show: z.enum(["open", "closed", "all", "predictions"]).optional().describe("All by default."),
      words: z.string().optional().describe("Only issues whose title, labels or body hold all of these words."),
      from: fromLine,
    }),
    async run({ show = "all", words = "", from }) {
      const wanted = words.toLowerCase().match(/\S+/g) ?? [];
      const predictions = new Map(history.predictions.map((prediction) => [prediction.issue.number, prediction]));
      const lines = [...history.entries.values()].reverse().flatMap((entry) => {
        const prediction = predictions.get(entry.issue.number);
        const isShown = show === "predictions" ? prediction : show === "all" || show === entry.issue.state;
        if (!isShown || isForgery(entry) || !mentions(entry, wanted, redactor)) return [];
        return [prediction ? predictionLine(prediction) : issueLine(entry)];
      });
      return lines.length > 0 ? page(lines, { from }) : "No issue matches.";
    },
  });

  const read = defineTool({
    name: "read_issue",
    description: "Read an issue and its comments.",
    input: z.object({ number: z.number().int(), from: fromLine }),
    async run({ number, from }) {
      const text = issueText(sources, number);
      if (text === undefined) throw new InputError(`There is no issue #${number}. Pull requests cannot be read.`);
      return page(text.split("\n"), { from });
    },
  });

  return [list, read];
}
