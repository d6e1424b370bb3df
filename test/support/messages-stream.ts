import type { ServerResponse } from "node:http";
import type { Block, MessageReply } from "./messages-replies.ts";

const halves = (text: string) => [text.slice(0, text.length / 2), text.slice(text.length / 2)];

const spelt = (events: Block[]) =>
  events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");

/** A block as it opens, and the deltas that fill it. */
function piecesOf(block: Block): [Block, Block[]] {
  if (block.type === "text") {
    return [{ ...block, text: "" }, halves(String(block.text)).map((text) => ({ type: "text_delta", text }))];
  }
  if (block.type === "thinking") {
    return [{ ...block, signature: "" }, [{ type: "signature_delta", signature: block.signature }]];
  }
  if (!block.type.endsWith("tool_use") || block.input === undefined) return [block, []];
  const parts = halves(JSON.stringify(block.input));
  return [{ ...block, input: {} }, parts.map((partial_json) => ({ type: "input_json_delta", partial_json }))];
}

/** Sends a message as the API's server-sent events. The first has provisional counts, and the last but one all. */
export async function streamMessage(message: MessageReply, outgoing: ServerResponse) {
  const { content, stop_reason, stop_details, usage, wire, ...rest } = message;
  const opening = { ...rest, content: [], stop_reason: null, usage: { input_tokens: 0, output_tokens: 1 } };
  const events: Block[] = [
    { type: "message_start", message: opening },
    { type: "ping" },
    ...content
      .map(piecesOf)
      .flatMap(([content_block, deltas], index) => [
        { type: "content_block_start", index, content_block },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index },
      ]),
    { type: "message_delta", delta: { stop_reason, stop_details, stop_sequence: null }, usage },
    { type: "message_stop" },
  ];
  const { after, by } = wire?.breaks ?? {};
  const sent = [...events.slice(0, after), ...(typeof by === "object" ? [{ type: "error", error: by }] : [])];
  outgoing.writeHead(200, { "content-type": "text/event-stream; charset=utf-8" });
  if (wire?.pauses) {
    outgoing.write(spelt(sent.splice(0, wire.pauses.after)));
    await wire.pauses.for((event) => outgoing.write(spelt([event])));
  }
  const text = spelt(sent);
  if (by === "drop") outgoing.write(text, () => outgoing.destroy());
  else outgoing.end(text);
}
