import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { DAY } from "../../functions/base/clock.ts";
import { run } from "../../functions/host/local/run.ts";
import { fakeClock } from "../support/clock.ts";
import { tempFolder } from "../support/files.ts";
import { json, searchResults, text, toolCall } from "../support/messages.ts";
import { ANSWER, useServices } from "./harness.ts";

const { messages, env } = await useServices();
const page = readFileSync(new URL("../../docs/forecasting.md", import.meta.url), "utf8");
const [, documentedConfig] = /```toml\n(.*?)```/s.exec(page);

function project(variables: Record<string, string> = env) {
  const [cwd, clock] = [tempFolder({ "goblin.toml": documentedConfig }), fakeClock()];
  return async (script, more = {}) => {
    messages.play(script);
    const result = await run({ formula: "run-forecast", env: variables, cwd, clock, ...more });
    clock.advance(DAY);
    const [name] = result.evidence;
    return { result, evidence: name && JSON.parse(readFileSync(join(cwd, ".goblin/shop", name), "utf8")) };
  };
}

it("keeps each answer as evidence, with how it moved since the last answer to that question", async () => {
  const morning = project();
  const found = searchResults([{ url: "https://news.example/a", title: "Notice" }]);
  const first = await morning([toolCall("web_search", { query: "notice" }), found, json(ANSWER)]);
  expect(first.result).toMatchObject({ outcome: "passed", evidence: ["evidence/forecast/2026-12-25.json"] });
  expect(first.result.usage).toEqual(first.evidence.data.usage);
  expect(first.evidence).toMatchObject({
    commit: null,
    data: { answer: { probabilities: { Yes: 0.64, No: 0.36 } }, trace: [{ tool: "WebSearch" }], earlier: null },
  });

  await morning([json({ ...ANSWER, confidence: 0.99 })], { vars: { question: "Another question?" } });
  const { evidence } = await morning([json({ ...ANSWER, confidence: 0.8 })]);
  expect(evidence.summary).toMatch(/\? Yes at 80%, up from 64% on 2026-12-25\.$/);
});

it("an abstention fails the gate, and its evidence says why", async () => {
  const { result, evidence } = await project()([text("")]);
  expect(result).toMatchObject({ outcome: "failed", reason: expect.stringContaining("reply was empty") });
  expect(evidence).toMatchObject({ verdict: "failed", data: { answer: null } });
});

it("is offered the tools whose keys are set", async () => {
  await project({ ...messages.env, X_BEARER_TOKEN: env.X_BEARER_TOKEN })([json(ANSWER)]);
  const offered = messages.requests[0].body.tools.map(({ name }) => name);
  expect(offered).toEqual(["web_search", "web_fetch", "x_search", "prediction_markets", "token_price"]);
});

it("is skipped without a model, or without money for one request", async () => {
  expect((await project()([], { maxSpend: 0 })).result).toMatchObject({ outcome: "skipped", evidence: [] });
  expect((await project({})([])).result).toMatchObject({ outcome: "skipped", evidence: [] });
});
