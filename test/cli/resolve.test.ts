import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeEach, expect, test } from "vitest";
import { folderStore } from "../../functions/adapters/store/folder.ts";
import { parseMarketName } from "../../functions/agent/research/market-results.ts";
import { questionId, resolutionKey } from "../../functions/features/forecast/questions.ts";
import { putForecast } from "../scores/example.ts";
import { ROOT } from "../support/command.ts";
import { tempFolder } from "../support/files.ts";
import { command } from "../support/in-process.ts";
import { serve } from "../support/server.ts";

const QUESTION = "Will it ship?";
const ID = questionId(QUESTION);
const replies = new Map<string, unknown>();
const asked: string[] = [];
const venues = await serve(({ url = "" }, response) => {
  asked.push(url);
  response.writeHead(replies.has(url) ? 200 : 404).end(JSON.stringify(replies.get(url) ?? {}));
});
afterAll(venues.stop);
beforeEach(() => {
  replies.clear();
  asked.length = 0;
});

async function forecasted({ question = QUESTION, answer = {}, category = "forecast" } = {}) {
  const cwd = tempFolder();
  const store = folderStore(join(cwd, ".goblin"));
  await putForecast(store, "shop", `${category}/2026-01-01`, question, null);
  await putForecast(store, "shop", `${category}/2026-01-02`, question, { pick: "Yes", confidence: 0.7, ...answer });
  await putForecast(store, "shop", `${category}/2026-01-03`, question, { pick: "No", confidence: 0.99 });
  const goblin = (...args: string[]) =>
    command([...args, "--project", "shop", "--json"], { cwd, env: { GOBLIN_RESEARCH_URL: venues.url } });
  const state = async (...args: string[]) => (await goblin("resolve", ...args)).json.forecasts[0].state;
  return { store, goblin, state };
}

test("a resolved question is one case, its first answer, and the evidence is left as it was", async () => {
  const { store, goblin, state } = await forecasted({ category: "outlook" });
  const before = await store.list("shop/evidence/");
  expect((await goblin("score")).json.forecasts).toMatchObject({ counts: { open: 1 }, truth: { n: 0 } });
  expect(await state(ID, " no")).toBe("wrong");
  expect((await goblin("score")).json.forecasts.truth).toMatchObject({
    n: 1,
    brier: expect.closeTo(0.49),
    tooFew: true,
  });
  expect(await store.list("shop/evidence/")).toEqual(before);
  expect(asked).toEqual([]);
});

test("a resolution changes only with --correct, and the earlier one is kept", async () => {
  const { store, goblin, state } = await forecasted();
  expect([await state(ID, "Yes"), await state(ID, "yes")]).toEqual(["right", "right"]);
  expect(await goblin("resolve", ID, "No")).toMatchObject({ code: 2, stderr: expect.stringContaining("--correct") });
  expect(await state(ID, "--void", "--correct")).toBe("void");
  const { rulings } = JSON.parse(readFileSync(store.locate(resolutionKey("shop", QUESTION)), "utf8"));
  expect(rulings.map(({ outcome }) => outcome)).toEqual(["Yes", null]);
});

test("an outcome that may be the pick spelt otherwise is a miss only with --other", async () => {
  const { goblin, state } = await forecasted({ answer: { pick: "Arsenal FC" } });
  expect((await goblin("resolve", ID, "Arsenal")).stderr).toMatch(/Arsenal FC.*--other/);
  expect(await state(ID, "Chelsea", "--other")).toBe("wrong");
});

test.each([
  [[ID], "one of"],
  [["--void"], "one of"],
  [[ID, "Yes", "--void"], "one of"],
  [["nope", "Yes"], "No forecast has the id"],
  [[ID, " ", "--other"], "1 to 200 characters"],
  [[ID, "--market", "https://polymarket.com/event/many-markets"], "does not name one market"],
  [[ID, "--market", "kalshi:../events"], "does not name one market"],
  [[ID, "--market", "kalshi:UNKNOWN"], "404"],
])("resolve %j is refused, and stores nothing", async (args, message) => {
  const { store, goblin } = await forecasted();
  expect(await goblin("resolve", ...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(await store.list("shop/resolutions/")).toEqual([]);
});

const PATHS = { polymarket: "/polymarket/markets/slug/M", kalshi: "/kalshi/markets/M", manifold: "/manifold/slug/M" };
const poly = (outcomePrices: string, umaResolutionStatus: string, outcomes = '["Yes","No"]') => ({
  outcomes,
  outcomePrices,
  closed: true,
  umaResolutionStatus,
});
const binary = (resolution?: string) => ({ outcomeType: "BINARY", isResolved: Boolean(resolution), resolution });

test.each([
  ["polymarket", poly('["1","0"]', "resolved"), "right"],
  ["polymarket", poly('["1","0"]', "resolved", '["No","Yes"]'), "wrong"],
  ["polymarket", poly('["1","0"]', "settled"), "right"],
  ["polymarket", poly('["1","0"]', "proposed"), "open"],
  ["polymarket", poly('["1","0"]', "disputed"), "open"],
  ["polymarket", poly('["0.9995","0.0005"]', "resolved"), "open"],
  ["polymarket", poly('["0","0"]', "resolved"), "open"],
  ["polymarket", poly('["0.5","0.5"]', "resolved"), "void"],
  ["polymarket", { ...poly('["1","0"]', "resolved"), closedTime: "2025-12-30 04:05:01+00" }, "late"],
  ["kalshi", { market: { status: "finalized", result: "no" } }, "wrong"],
  ["kalshi", { market: { status: "determined", result: "no" } }, "open"],
  ["kalshi", { market: { status: "finalized", result: "scalar" } }, "void"],
  ["manifold", binary("YES"), "right"],
  ["manifold", { ...binary("YES"), closeTime: Date.UTC(2025, 11, 30), resolutionTime: Date.UTC(2026, 1) }, "late"],
  ["manifold", { ...binary("YES"), resolutionTime: Date.UTC(2025, 11, 30) }, "late"],
  ["manifold", binary(), "open"],
  ["manifold", binary("MKT"), "void"],
] as const)("only a final, outright result is scored: %s %j is %s", async (venue, reply, expected) => {
  replies.set(PATHS[venue], reply);
  expect(await (await forecasted()).state(ID, "--market", `${venue}:M`)).toBe(expected);
});

test("a market that Kalshi has archived is found there, and a live one is asked for once", async () => {
  const { goblin, state } = await forecasted();
  replies.set(PATHS.kalshi, { market: { status: "active", result: "" } });
  expect(await state(ID, "--market", "kalshi:M")).toBe("open");
  replies.clear();
  replies.set("/kalshi/historical/markets/M", { market: { status: "finalized", result: "yes" } });
  expect((await goblin("score")).json.forecasts.counts.right).toBe(1);
  expect(asked).toEqual([PATHS.kalshi, PATHS.kalshi, "/kalshi/historical/markets/M"]);
});

test.each(["polymarket:M", "kalshi:M", "manifold:M"])("%s, which its venue does not have, is named", async (market) => {
  const { stderr } = await (await forecasted()).goblin("resolve", ID, "--market", market);
  expect(stderr).toContain(`There is no market ${market} (404). Check its`);
});

test("a market that does not offer the pick never judges it", async () => {
  replies.set(PATHS.polymarket, poly('["1","0"]', "resolved", '["Over","Under"]'));
  expect((await (await forecasted()).goblin("resolve", ID, "--market", "polymarket:M")).stderr).toContain(
    "cannot judge",
  );
});

test("a named market is remembered, and asked by score until it has a result", async () => {
  const { goblin, state } = await forecasted();
  replies.set(PATHS.manifold, binary());
  await state(ID, "--market", "manifold:M");
  replies.clear();
  expect(await goblin("score")).toMatchObject({ code: 0, stderr: expect.stringContaining("stays open") });
  replies.set(PATHS.manifold, binary("YES"));
  expect((await goblin("score", "--offline")).json.forecasts.counts.open).toBe(1);
  expect((await goblin("score")).json.forecasts.counts.right).toBe(1);
  await goblin("score");
  expect(asked).toHaveLength(3);
});

test.each([
  ["Will it ship? Resolves by: manifold:M.", "right"],
  ["Will it ship? See https://manifold.markets/someone/M", "open"],
  ["Will it ship? Resolves by: March 2027.", "open"],
])("a question names its market only in so many words: %s", async (question, expected) => {
  replies.set(PATHS.manifold, binary("YES"));
  const { json } = await (await forecasted({ question })).goblin("resolve");
  expect(json).toMatchObject({ forecasts: [{ state: expected }], faults: [] });
});

test("a market's own address names it", () => {
  expect(parseMarketName("https://polymarket.com/event/cup/will-a-win?tid=1")).toEqual({
    venue: "polymarket",
    id: "will-a-win",
  });
  expect(parseMarketName("https://manifold.markets/someone/will-it")).toEqual({ venue: "manifold", id: "will-it" });
  // Manifold makes such a slug of a question that opens with an emoji.
  expect(parseMarketName("https://manifold.markets/someone/-will-it").id).toBe("-will-it");
});

test("a stored resolution of version 1 opens, and its person outranks its market", async () => {
  const { store, state } = await forecasted();
  await store.put(resolutionKey("shop", QUESTION), readFileSync(join(ROOT, "test/fixtures/resolution-v1.json")));
  expect(await state()).toBe("right");
});
