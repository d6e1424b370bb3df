import * as z from "zod";
import { PermanentError, RetryableError } from "../base/errors.ts";
import type { Usage } from "../engine/result.ts";
import { type Price, tokensUsd } from "./catalog.ts";

export const SEARCH_USD = 0.01;

/** It has not been tried again, as another attempt may need money of its own. The caller may. */
export class LostReplyError extends RetryableError {}

export const USE_LARGER_MODEL = "Choose a model with a larger context window.";

/** The request was refused, at no cost, as more than the model can hold. */
export class PromptTooLongError extends PermanentError {}

/** Loose, because a reply's blocks are signed and go back exactly as they came. */
export const blockSchema = z.looseObject({ type: z.string() });
export type Block = z.infer<typeof blockSchema>;

const count = z.number().nonnegative().nullish();

export const replySchema = z.object({
  content: z.array(blockSchema),
  stop_reason: z.string().nullish(),
  stop_details: z.object({ category: z.string().nullish(), explanation: z.string().nullish() }).nullish(),
  usage: z.object({
    input_tokens: count,
    output_tokens: count,
    cache_creation_input_tokens: count,
    cache_read_input_tokens: count,
    server_tool_use: z.object({ web_search_requests: count }).nullish(),
  }),
});
export type WireReply = z.infer<typeof replySchema>;
export type Reply = Omit<WireReply, "usage"> & { usage: Usage };

export function usageOf({ usage }: WireReply, price: Price | undefined): Usage {
  const tokens = {
    input: usage.input_tokens ?? 0,
    cacheWrite: usage.cache_creation_input_tokens ?? 0,
    cacheRead: usage.cache_read_input_tokens ?? 0,
    output: usage.output_tokens ?? 0,
  };
  const searches = usage.server_tool_use?.web_search_requests ?? 0;
  return {
    inputTokens: tokens.input + tokens.cacheWrite + tokens.cacheRead,
    outputTokens: tokens.output,
    costUsd: price ? tokensUsd(price, tokens) + searches * SEARCH_USD : null,
  };
}

/** Stands for a request whose tokens nobody reported. */
export function assumedUsage(mostUsd: number, price: Price | undefined): Usage {
  return { inputTokens: 0, outputTokens: 0, costUsd: price ? mostUsd : null };
}

/** The blocks of one shape. */
export function blocksOf<T>(content: readonly Block[], schema: z.ZodType<T>): T[] {
  return content.flatMap((block) => schema.safeParse(block).data ?? []);
}

const textSchema = z.object({ type: z.literal("text"), text: z.string() });

export function textOf(content: readonly Block[]): string {
  return blocksOf(content, textSchema)
    .map((block) => block.text)
    .join("")
    .trim();
}

const toolUseSchema = z.object({
  type: z.literal("tool_use"),
  id: z.string(),
  name: z.string(),
  input: z.unknown().default({}),
});
export type ToolUse = z.infer<typeof toolUseSchema>;

export function toolUsesOf(content: readonly Block[]): ToolUse[] {
  return blocksOf(content, toolUseSchema);
}
