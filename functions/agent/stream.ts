import { type Anthropic, APIError } from "@anthropic-ai/sdk";
import * as z from "zod";
import { parseJson } from "../base/schema.ts";
import type { Attempts } from "./failures.ts";
import { type Block, blockSchema, type WireReply } from "./reply.ts";

// The SDK's own assembly repairs a tool's input that was cut off, and drops what it does not know. A reply has to go
// back exactly as it was signed, and a call must never run on half of its input.

/** The connection held, yet what came over it was not one whole message. */
export class GarbledStreamError extends Error {}

type Fields = Record<string, unknown>;

const fields = z.record(z.string(), z.unknown());
const index = z.number();

const deltaSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text_delta"), text: z.string() }),
  z.object({ type: z.literal("thinking_delta"), thinking: z.string() }),
  z.object({ type: z.literal("signature_delta"), signature: z.string() }),
  z.object({ type: z.literal("citations_delta"), citation: z.unknown() }),
  z.object({ type: z.literal("input_json_delta"), partial_json: z.string() }),
]);

const eventSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("message_start"), message: z.object({ usage: fields.nullish() }) }),
  z.object({ type: z.literal("content_block_start"), index, content_block: blockSchema }),
  z.object({ type: z.literal("content_block_delta"), index, delta: deltaSchema }),
  z.object({ type: z.literal("message_delta"), delta: fields.nullish(), usage: fields.nullish() }),
]);

/** A reply that stops for one of these is dropped, so its last call may be unfinished. */
const CUTTING_STOPS: readonly unknown[] = [
  "max_tokens",
  "refusal",
  "model_context_window_exceeded",
  "schema_enforcement_failed",
];

interface OpenBlock {
  block: Block;
  inputJson: string;
}

/** Counts are running totals. A gateway sends zero or null for what it does not know, even after it has said it. */
function stated(given: Fields | null | undefined): Fields {
  return Object.fromEntries(Object.entries(given ?? {}).filter(([, value]) => value));
}

function extend(open: OpenBlock, delta: z.infer<typeof deltaSchema>): void {
  const { block } = open;
  if (delta.type === "text_delta") block.text = `${block.text ?? ""}${delta.text}`;
  else if (delta.type === "thinking_delta") block.thinking = `${block.thinking ?? ""}${delta.thinking}`;
  else if (delta.type === "signature_delta") block.signature = delta.signature;
  else if (delta.type === "input_json_delta") open.inputJson += delta.partial_json;
  else block.citations = [...(Array.isArray(block.citations) ? block.citations : []), delta.citation];
}

function closed({ block, inputJson }: OpenBlock, stopReason: unknown): Block {
  const input = parseJson(inputJson);
  if (input !== undefined) return { ...block, input };
  if (inputJson === "" || CUTTING_STOPS.includes(stopReason)) return block;
  throw new GarbledStreamError("its stream held only part of a tool's input");
}

/** The message that the events spell, unchecked. Nothing after its end is read. */
export async function assemble(events: AsyncIterable<{ type: string }>): Promise<unknown> {
  const blocks = new Map<number, OpenBlock>();
  const [message, usage]: [Fields, Fields] = [{}, {}];
  for await (const sent of events) {
    if (sent.type === "message_stop") {
      return { ...message, usage, content: [...blocks.values()].map((open) => closed(open, message.stop_reason)) };
    }
    // New kinds of event may come at any time, and hold no content.
    if (!eventSchema.options.some(({ shape }) => shape.type.value === sent.type)) continue;
    const event = eventSchema.safeParse(sent).data;
    if (event?.type === "message_start") Object.assign(usage, stated(event.message.usage));
    else if (event?.type === "message_delta") {
      Object.assign(message, stated(event.delta));
      Object.assign(usage, stated(event.usage));
    } else if (event?.type === "content_block_start" && !blocks.has(event.index)) {
      blocks.set(event.index, { block: event.content_block, inputJson: "" });
    } else {
      const open = event?.type === "content_block_delta" && blocks.get(event.index);
      if (!open) throw new GarbledStreamError(`its stream held a ${sent.type} that cannot be read`);
      extend(open, event.delta);
    }
  }
  throw new GarbledStreamError("its stream did not hold a whole message");
}

export type Events = AsyncIterable<Anthropic.MessageStreamEvent>;

export function isStream(response: Response): boolean {
  return /event-stream/i.test(response.headers.get("content-type") ?? "");
}

export function refusesToStream(error: unknown): boolean {
  return error instanceof APIError && [400, 422, 501].includes(error.status) && /\bstream/i.test(error.message);
}

async function* watched(events: Events, attempts: Attempts, onEvent: () => void): Events {
  let hasBegun = false;
  try {
    for await (const event of events) {
      hasBegun = true;
      onEvent();
      yield event;
    }
  } catch (error) {
    // An error in place of the first event is a refusal.
    if (!hasBegun && error instanceof APIError && error.error) attempts.mayBeBilled = false;
    throw error instanceof SyntaxError ? new GarbledStreamError("its stream is not JSON") : error;
  }
}

/** The message, unchecked. A gateway may send it whole though it was asked for a stream. */
export function receive(response: Response, events: Events, attempts: Attempts, onEvent: () => void): Promise<unknown> {
  if (isStream(response)) return assemble(watched(events, attempts, onEvent));
  return /json/i.test(response.headers.get("content-type") ?? "") ? response.json() : response.text();
}

/** Some gateways count tokens only for a whole reply. */
export function hasCounts({ usage, content }: WireReply): boolean {
  const input = usage.input_tokens || usage.cache_read_input_tokens || usage.cache_creation_input_tokens;
  return !!input && (!!usage.output_tokens || content.length === 0);
}
