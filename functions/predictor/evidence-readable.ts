import { z } from "zod";
import { tryParseJson } from "../base/schema.ts";
import { basisOfAction } from "../ledger/action.ts";
import { type Audience, evidenceFor, mayDisclose } from "../ledger/disclosure.ts";
import type { History } from "../ledger/history.ts";
import { evidenceSchema } from "../run/evidence.ts";
import type { EvidenceItem } from "./evidence-item.ts";

const guardedSchema = evidenceSchema.pick({ verdict: true, summary: true, checks: true, data: true, public: true });

const WITHHELD = "The details are withheld.";

/** What the model reads can end up in an issue, so it reads no more of the store than that readers may. */
export function readableBy(audience: Audience, item: EvidenceItem): EvidenceItem {
  async function read(): Promise<string | undefined> {
    const text = await item.read();
    const evidence = tryParseJson(text ?? "", guardedSchema);
    // Another tool's file, which someone has put in the store, has no names and results that could be told apart.
    if (!evidence) return audience === "public" ? undefined : text;
    const shown = evidenceFor(evidence, audience);
    if (shown?.isWhole) return text;
    const { checks = [], summary = "" } = shown?.evidence ?? {};
    return JSON.stringify({ ...evidence, summary: `${summary} ${WITHHELD}`.trim(), checks, data: null }, null, 2);
  }
  return item.origin === "store" ? { ...item, read } : item;
}

const authorSchema = z.object({ project: z.string(), runId: z.string() });

function actionOf(text: string): number | undefined {
  const author = tryParseJson(text, authorSchema);
  const rest = author?.runId.startsWith(author.project) ? author.runId.slice(author.project.length) : "";
  const number = /^-action-(\d+)/.exec(rest)?.[1];
  return number === undefined ? undefined : Number(number);
}

/**
 * What was run for a confidential issue cannot be read. That goes by the issues as they are now, so it holds for one
 * that was made confidential afterwards. It stays in the list, or an older file would pass for its category's newest.
 */
export function unlessConfidential(item: EvidenceItem, history: History): EvidenceItem {
  async function read(): Promise<string | undefined> {
    const text = await item.read();
    const action = actionOf(text ?? "");
    const basis = action === undefined ? [] : basisOfAction(history.entries.get(action), history);
    return mayDisclose(basis, "members") ? text : undefined;
  }
  return { ...item, read };
}
