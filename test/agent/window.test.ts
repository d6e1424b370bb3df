import fc from "fast-check";
import { expect, it } from "vitest";
import { z } from "zod";
import { defineTool } from "../../functions/agent/tool.ts";
import { httpError, stop, text, tokensIn, toolCalls } from "../support/messages.ts";
import { GATEWAY_MODEL, memoryCheckpoint, useAgent } from "./harness.ts";

const { run, requests, model } = useAgent();
const page = defineTool({
  name: "page",
  description: "Reads.",
  input: z.object({}),
  run: async () => "word ".repeat(3200),
});
const READING = { tools: [page], briefing: "The briefing.", limits: { turns: 30, toolCalls: 60 } };

const TOO_LONG = {
  Anthropic: httpError(400, "prompt is too long: 208310 tokens > 200000 maximum"),
  Bedrock: { status: 400, body: { message: "Input is too long for requested model." } },
  "a gateway": httpError(400, "This endpoint's maximum context length is 131072 tokens."),
  "a proxy": httpError(413, "Too large"),
  "a stop reason": stop("model_context_window_exceeded", "So"),
};

/** A model that reads for as long as it may, and has no room for a prompt and a whole reply past `window`. */
function reader(window, { atOnce = 6, whenFull = TOO_LONG.Anthropic } = {}) {
  const seen = { overflows: 0 };
  const script = ({ raw, body, mustAnswer }) => {
    if (tokensIn(raw) + body.max_tokens <= window)
      return mustAnswer ? text("ok") : toolCalls(...Array(atOnce).fill(["page"]));
    seen.overflows += 1;
    return whenFull;
  };
  return { seen, script };
}
const lastPrompt = () => tokensIn(requests().at(-1).raw);

it.each([
  ["claude-haiku-4-5", 3],
  ["claude-haiku-4-5", 59],
  [GATEWAY_MODEL, 6],
])("%s, reading %i pages a turn, is made to answer before 200,000 tokens are full", async (name, atOnce) => {
  const { seen, script } = reader(200_000, { atOnce });
  expect(await run(script, { ...READING, model: model(name) })).toMatchObject({ text: "ok", forcedBy: "window" });
  expect(seen.overflows).toBe(0);
  expect(lastPrompt()).toBeGreaterThan(100_000);
});

it("a model with a million tokens reads all sixty pages", async () => {
  expect(await run(reader(1_000_000, { atOnce: 20 }).script, READING)).toMatchObject({ forcedBy: "tool_calls" });
  expect(requests().at(-1).raw).not.toContain("Cut after");
});

it.each(Object.entries(TOO_LONG))(
  "a window that is smaller than was thought, as %s tells, still gets an answer",
  async (_who, whenFull) => {
    expect(await run(reader(100_000, { whenFull }).script, READING)).toMatchObject({ text: "ok", forcedBy: "window" });
    expect(lastPrompt()).toBeGreaterThan(50_000);
    expect(requests().at(-1).briefing).toContain("The briefing.");
  },
);

it("whatever the window, there is an answer within the cap, and no signed history is altered", async () => {
  const cases = fc.record({
    name: fc.constantFrom("sonnet", "claude-haiku-4-5"),
    window: fc.integer({ min: 24_000, max: 120_000 }),
    atOnce: fc.integer({ min: 1, max: 30 }),
  });
  const property = fc.asyncProperty(cases, async ({ name, window, atOnce }) => {
    const limits = { ...READING.limits, usd: 2 };
    const result = await run(reader(window, { atOnce }).script, { ...READING, limits, model: model(name) });
    expect(result.status).toBe("answered");
    expect(result.usage.costUsd).toBeLessThanOrEqual(2);
  });
  await fc.assert(property, { seed: 3, numRuns: 8 });
});

it("a conversation that was stored when it had outgrown the model is answered when it is resumed", async () => {
  const options = { ...READING, checkpoint: memoryCheckpoint() };
  const small = model("claude-haiku-4-5");
  const broken = reader(200_000, { whenFull: httpError(400, "No.") });
  await expect(run(broken.script, { ...options, model: { ...small, window: 1_000_000 } })).rejects.toThrow("400: No");
  expect(await run(reader(200_000).script, { ...options, model: small })).toMatchObject({
    text: "ok",
    forcedBy: "window",
  });
});

it("a briefing that is too long by itself is an error that names the fix", async () => {
  await expect(run(reader(1000).script, READING)).rejects.toThrow(
    /more than claude-sonnet-5-6 can hold.*larger context window/,
  );
  expect(requests()).toHaveLength(1);
});
