import { type Anthropic, APIError } from "@anthropic-ai/sdk";
import { assemble, GarbledStreamError } from "./assemble.ts";
import type { Attempts } from "./attempts.ts";
import type { WireReply } from "./reply.ts";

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
