import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { bedrockRoot } from "../../functions/agent/access.ts";
import { resolveModel } from "../../functions/agent/catalog.ts";
import { createModel } from "../../functions/agent/model.ts";
import { webTools } from "../../functions/agent/research/web.ts";
import { text, toolCall } from "../support/messages.ts";
import { serve } from "../support/server.ts";
import { useAgent } from "./harness.ts";

const ID = "global.anthropic.claude-sonnet-5-6";
const { run, server, model } = useAgent();

test("a model on Bedrock gets no web tool, schema, automatic caching or late system message, up to a forced answer", async () => {
  const seen = [];
  // Bedrock's address, in front of the stand-in for the Messages API.
  const bedrock = await serve(async (request, response) => {
    const body = Object(await json(request));
    seen.push({ path: request.url, version: request.headers["anthropic-version"], body });
    const headers = { "content-type": "application/json" };
    const reply = await fetch(`${server().url}/v1/messages`, {
      method: "POST",
      headers: { ...headers, "x-api-key": String(request.headers["x-api-key"]), "anthropic-version": "2026-10-21" },
      body: JSON.stringify({ ...body, model: "claude-sonnet-5-6" }),
    });
    response
      .writeHead(reply.status, { "content-type": String(reply.headers.get("content-type")) })
      .end(await reply.text());
  });
  onTestFinished(bedrock.stop);
  const model = createModel({ name: ID, apiKey: server().apiKey, baseUrl: `${bedrock.url}/anthropic`, prices: {} });
  const answer = z.object({ ok: z.boolean() });
  const options = { model, answer, alwaysSendsSchema: true, limits: { turns: 2, toolCalls: 5 } };
  const result = await run([toolCall("echo"), text('So: {"ok": true}')], options);

  expect(result).toMatchObject({ status: "answered", forcedBy: "turns", answer: { ok: true } });
  expect(seen.map(({ body }) => body.output_config)).toEqual([undefined, undefined]);
  expect(seen[0].body.system[0].text).toContain('"ok":{"type":"boolean"}');
  expect(result.usage.costUsd).toBeGreaterThan(0);
  expect(webTools(model)).toEqual([]);
  expect(seen).toMatchObject(
    Array(2).fill({ path: "/anthropic/v1/messages", version: "2023-06-01", body: { model: ID } }),
  );
  expect(seen[0].body.cache_control).toBeUndefined();
  expect(seen[0].body.messages.at(-1).content.at(-1).cache_control).toEqual({ type: "ephemeral" });
  expect(seen[1].body.messages.map(({ role }) => role)).not.toContain("system");
});

test("a Bedrock id needs Bedrock's address, and one kept to a region needs a price of its own", () => {
  const name = "eu.anthropic.claude-haiku-4-5-20251001-v1:0";
  const priceWith = (prices) => resolveModel({ name, prices, hasGateway: true }).price;
  expect(() => resolveModel({ name: ID, prices: {}, hasGateway: false })).toThrow("bedrock-runtime.REGION");
  expect(priceWith({})).toBeUndefined();
  expect(priceWith({ [name]: { input: 1.1, output: 5.5 } })).toMatchObject({ input: 1.1, output: 5.5 });
});

test("Bedrock's address may lack its path, and needs Bedrock's id", () => {
  const runtime = "https://bedrock-runtime.eu-west-1.amazonaws.com";
  const mantle = "https://bedrock-mantle.us-east-1.api.aws";
  const endpoint = "https://vpce-0a-b.bedrock-runtime.us-west-2.vpce.amazonaws.com";
  for (const origin of [runtime, mantle, endpoint]) {
    expect([origin, `${origin}/anthropic`].map((address) => bedrockRoot(address, ID))).toEqual(
      Array(2).fill(`${origin}/anthropic`),
    );
  }
  expect(bedrockRoot("https://bedrock-runtime.gateway.example", "claude-sonnet-5-6")).toBeUndefined();
  expect(() => model("sonnet", { baseUrl: `${runtime}/anthropic` })).toThrow(`like ${ID}`);
  expect(() => model("sonnet", { baseUrl: mantle })).toThrow("like anthropic.claude");
});

test.each([
  [400, "ServiceQuotaExceededException", "RetryableError", "overloaded"],
  [429, "ThrottlingException", "RetryableError", "overloaded"],
  [424, "ModelErrorException", "RetryableError", "may be billed"],
  [400, "ValidationException", "PermanentError", "refused"],
  [403, "AccessDeniedException", "PermanentError", "access to the model"],
  [404, "ResourceNotFoundException", "PermanentError", "access to the model"],
])("AWS's own %i %s is a %s", async (status, type, name, words) => {
  const bedrock = await serve((_request, response) => {
    const headers = { "content-type": "application/json", "x-amzn-errortype": `${type}:more`, "retry-after-ms": "1" };
    response.writeHead(status, headers).end(JSON.stringify({ [status === 403 ? "Message" : "message"]: "As said." }));
  });
  onTestFinished(bedrock.stop);
  const error = await run([], { model: model(ID, { baseUrl: bedrock.url }) }).catch((thrown) => thrown);
  expect(error).toMatchObject({ name, message: expect.stringContaining(words) });
  expect(error.message).toContain(`${status}: As said`);
});
