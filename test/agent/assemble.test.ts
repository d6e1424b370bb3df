import { Readable } from "node:stream";
import { expect, it } from "vitest";
import { assemble, GarbledStreamError } from "../../functions/agent/stream.ts";

const start = (usage = {}) => ({ type: "message_start", message: { usage } });
const ending = (stop_reason, usage = {}) => ({ type: "message_delta", delta: { stop_reason }, usage });
const STOP = { type: "message_stop" };
const block = (index, content_block, ...deltas) => [
  { type: "content_block_start", index, content_block },
  ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
  { type: "content_block_stop", index },
];
const CALL = { type: "tool_use", id: "a", name: "echo", input: {} };
const json = (partial_json) => ({ type: "input_json_delta", partial_json });
const read = (...events) => assemble(Readable.from(events.flat()));

it("builds each block as a whole reply has it, with the fields and kinds that it does not know", async () => {
  const thought = ["a", "b"].map((thinking) => ({ type: "thinking_delta", thinking }));
  const message = await read(
    start(),
    { type: "news" },
    block(0, { type: "thinking", novel: 1 }, ...thought, { type: "signature_delta", signature: "S" }),
    block(1, { type: "text", text: "" }, { type: "citations_delta", citation: 1 }, { type: "text_delta", text: "hi" }),
    block(2, { type: "novel_use", input: {} }, json('{"a"'), json(":1}")),
    block(3, CALL, json("")),
    ending("tool_use"),
    STOP,
  );
  expect(message.content).toEqual([
    { type: "thinking", novel: 1, thinking: "ab", signature: "S" },
    { type: "text", text: "hi", citations: [1] },
    { type: "novel_use", input: { a: 1 } },
    CALL,
  ]);
});

it("keeps a count or a stop reason that a later event leaves at zero or null", async () => {
  const events = [ending("max_tokens", { input_tokens: 0 }), ending(null, { output_tokens: 20 })];
  expect(await read(start({ input_tokens: 500, output_tokens: 1 }), block(0, CALL, json('{"a')), events, STOP)).toEqual(
    {
      content: [CALL],
      stop_reason: "max_tokens",
      usage: { input_tokens: 500, output_tokens: 20 },
    },
  );
});

it.each([
  ["half of a call's input", [block(0, CALL, json('{"say":"x","more":"ab')), ending("tool_use"), STOP]],
  ["a piece of an unknown kind", [block(0, { type: "novel" }, { type: "novel_delta" }), ending("end_turn"), STOP]],
  ["a piece of no block", [block(0, CALL, json("{}")).slice(1), ending("tool_use"), STOP]],
  ["two blocks in one place", [block(0, CALL), block(0, CALL), ending("tool_use"), STOP]],
  ["no end", [block(0, CALL), ending("tool_use")]],
])("refuses a stream with %s", async (_name, events) => {
  await expect(read(start(), ...events)).rejects.toThrow(GarbledStreamError);
});

it("is whole at its last event, whatever the connection does next", async () => {
  async function* events() {
    yield* [start(), ending("end_turn"), STOP];
    throw new Error("dropped");
  }
  expect(await assemble(events())).toMatchObject({ stop_reason: "end_turn" });
});
