import { resolveModel, tokensUsd } from "../../functions/agent/catalog.ts";
import type { ModelRequest } from "../../functions/agent/model.ts";
import type { Reply } from "../../functions/agent/reply.ts";
import type { Finding } from "../../functions/issues/findings/finding.ts";
import { toolCall, verdicts } from "../support/messages-replies.ts";
import { plan } from "../support/plans.ts";

export const MODEL = resolveModel({ name: "sonnet", prices: {}, hasGateway: false });
const BYTES_A_TOKEN = 4;

export interface Bill {
  /** It is in the reply, so a checkpoint that holds the reply holds this. */
  id: string;
  runId: string;
  project: string;
  /** Which of a run's requests it was. */
  question: string;
  at: string;
  usd: number;
  /** Its sender never had the reply. */
  isLost?: boolean;
  isCheckpointed?: boolean;
  /** The store has been deleted since its step began. */
  isForgotten?: boolean;
}

export interface Analyst {
  /** Files that it reads, one a turn, before it answers. */
  reads: number;
  outputTokens: number;
  findings(project: string): Finding[];
}

/** Reads, answers with a plan, and keeps every finding when asked for a second opinion. */
export function answer(request: ModelRequest, analyst: Analyst, bill: Pick<Bill, "id" | "project">) {
  const text = JSON.stringify(request.messages);
  const keys = /Keys: (\[.*?\])/.exec(text)?.[1];
  const turn = text.split('"name":"read_file"').length - 1;
  const mayRead = turn < analyst.reads && request.tool_choice?.type !== "none";
  const { content, stop_reason } = keys
    ? verdicts(Object.fromEntries(JSON.parse(keys.replaceAll("\\", "")).map((key: string) => [key, "keep"])))
    : mayRead
      ? toolCall("read_file", { path: "README.md" })
      : plan(...analyst.findings(bill.project));
  const blocks = content.map((block) =>
    block.type === "text"
      ? { ...block, text: String(block.text).replace(/"(summary|reason)":"/, `$&${bill.id} `) }
      : { ...block, id: bill.id },
  );
  const input = Math.ceil(JSON.stringify(request).length / BYTES_A_TOKEN);
  const output = Math.min(analyst.outputTokens, request.max_tokens);
  const costUsd = MODEL.price ? tokensUsd(MODEL.price, { input, output }) : 0;
  const reply: Reply = { content: blocks, stop_reason, usage: { inputTokens: input, outputTokens: output, costUsd } };
  return { reply, costUsd, question: keys ? "the second opinion" : `turn ${turn + 1}` };
}
