import { type Price, tokensUsd } from "./catalog.ts";
import type { Conversation } from "./conversation.ts";
import type { AgentOptions } from "./options.ts";

const MAX_REPLY_TOKENS = 16_000;
/** Under a small cap, replies are kept shorter so that some research still fits, but not shorter than this. */
const SHORT_REPLY_TOKENS = 1024;
const MIN_ANSWER_TOKENS = 400;
const REPLY_SHARE_OF_CAP = 0.2;
// Prose and code take three to four bytes a token. Two leaves room for hashes and for other scripts.
const BYTES_PER_TOKEN = 2;
/** What the API adds to a prompt for tool use, and the instruction to answer now. */
const HIDDEN_TOKENS = 600;

/** What a conversation can still afford and hold, pricing every prompt as if none of it were cached. */
export class Budget {
  readonly replyTokens: number;
  readonly #price: Price | undefined;
  readonly #leftUsd: number;
  readonly #promptTokens: number;
  /** What the window has free, besides the room for an answer. */
  readonly #freeTokens: number;

  constructor(conversation: Conversation, { model, limits }: Pick<AgentOptions, "model" | "limits">) {
    const cap = limits.usd ?? Number.POSITIVE_INFINITY;
    this.#price = model.price;
    this.#leftUsd = cap - (conversation.usage.costUsd ?? 0);
    this.#promptTokens = promptTokens(conversation);
    this.#freeTokens = conversation.isFull ? 0 : model.window - this.#promptTokens - MAX_REPLY_TOKENS;
    const share = this.#price?.output ? (cap * REPLY_SHARE_OF_CAP * 1e6) / this.#price.output : MAX_REPLY_TOKENS;
    this.replyTokens = Math.floor(Math.min(MAX_REPLY_TOKENS, Math.max(SHORT_REPLY_TOKENS, share)));
  }

  /** The most that the next request costs. */
  requestUsd(replyTokens: number, morePromptTokens = 0): number {
    const tokens = { cacheWrite: this.#promptTokens + morePromptTokens, output: replyTokens };
    return this.#price ? tokensUsd(this.#price, tokens) : 0;
  }

  /** A turn that may call tools is taken only with the money for an answer after it. */
  get turnAndAnswerUsd(): number {
    return this.requestUsd(this.replyTokens) + this.requestUsd(this.replyTokens, this.replyTokens);
  }

  get affordsTurn(): boolean {
    return this.turnAndAnswerUsd <= this.#leftUsd;
  }

  get holdsTurn(): boolean {
    return this.replyTokens <= this.#freeTokens;
  }

  /** The longest final answer that fits, or undefined when no useful one does. */
  get answerTokens(): number | undefined {
    const tokens = largest(MAX_REPLY_TOKENS, (reply) => this.requestUsd(reply) <= this.#leftUsd);
    return tokens >= MIN_ANSWER_TOKENS ? tokens : undefined;
  }

  /** What tools may spend without touching the money for the answer. */
  get spareUsd(): number {
    return this.#leftUsd - this.requestUsd(this.replyTokens);
  }

  /** How many bytes of tool output, up to `wanted`, the answer can still hold and pay for once tools spent `toolsUsd`. */
  affordableBytes(wanted: number, toolsUsd: number): number {
    return largest(
      Math.min(wanted, this.#freeTokens * BYTES_PER_TOKEN),
      (bytes) => this.requestUsd(this.replyTokens, bytes / BYTES_PER_TOKEN) + toolsUsd <= this.#leftUsd,
    );
  }
}

function promptTokens({ system, tools, format, messages, counted }: Conversation): number {
  const uncounted = counted ? messages.slice(counted.messages) : [system, tools, format, messages];
  const estimate = Math.ceil(Buffer.byteLength(JSON.stringify(uncounted)) / BYTES_PER_TOKEN);
  return (counted?.tokens ?? 0) + estimate + HIDDEN_TOKENS;
}

/** By bisection, since a price may jump with the length of the prompt. Zero when nothing fits. */
function largest(limit: number, fits: (amount: number) => boolean): number {
  let [low, high] = [0, limit];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (fits(middle)) low = middle;
    else high = middle - 1;
  }
  return low;
}
