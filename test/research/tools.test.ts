import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { dailyVolatility, relativeStrength } from "../../functions/agent/research/prices.ts";
import { readResearchKeys } from "../../functions/agent/research/toolsets.ts";
import { PermanentError, RetryableError } from "../../functions/base/errors.ts";
import { traceName } from "../../functions/features/forecast/envelope.ts";
import { useResearch } from "./harness.ts";

const { server, tools, use } = await useResearch();

describe("the tools on offer", () => {
  it("are research tools only, under the names that callers know", () => {
    expect(tools().map(({ name }) => traceName(name))).toEqual([
      ...["WebSearch", "WebFetch", "ExaSearch", "ExaAnswer", "ExaReadUrls", "SearchX"],
      ...["PredictionMarket", "TradingMarket", "TradingSignal", "DeFiLlamaPrice"],
    ]);
  });

  it("leave out a tool with no key", () => {
    const names = tools({ keys: { EXA_API_KEY: " " } }).map(({ name }) => name);
    expect(names).toEqual(["web_search", "web_fetch", "prediction_markets", "token_price"]);
  });

  it("take a secret with no value as no key, but not a secret store that is down", async () => {
    const secret = async (name) => (name === "EXA_API_KEY" ? "key" : Promise.reject(new PermanentError("unset")));
    expect(await readResearchKeys(secret)).toEqual({ EXA_API_KEY: "key" });
    await expect(readResearchKeys(() => Promise.reject(new RetryableError("down")))).rejects.toThrow("down");
  });
});

describe("Exa and X", () => {
  const MINUTES = "Minutes (2026-12-18) https://bank.example/minutes";

  it("searches since a day, and counts the cost", async () => {
    expect(await use("exa_search", { query: "rates", since: "2026-12-01" })).toMatchObject({
      text: `${MINUTES}\nSeven of nine voted to hold.\n\nhttps://blog.example/`,
      usage: { costUsd: 0.007 },
    });
    expect(server.requests[0].json).toMatchObject({ query: "rates", startPublishedDate: "2026-12-01T00:00:00.000Z" });
  });

  it("answers with sources", async () => {
    expect((await use("exa_answer", { query: "Held?" })).text).toBe(`They held.\n- ${MINUTES}`);
  });

  it("says how many pages could not be read, without making their links look seen", async () => {
    const output = await use("exa_read", { urls: ["https://bank.example/minutes", "https://gone.example/"] });
    expect(output.text).toContain("1 of 2 could not be read");
    expect(JSON.stringify(output)).not.toContain("gone.example");
  });

  it("names a rejected key, and does not show it", async () => {
    const failing = use("exa_answer", { query: "Held?" }, { keys: { EXA_API_KEY: "stale-key-value" } });
    await expect(failing).rejects.toThrow(/^Exa rejected EXA_API_KEY \(401\)\. Use another source\.$/);
  });

  it("dates and links each post, and counts its cost", async () => {
    const { text, urls, usage } = await use("x_search", { query: "rates" });
    expect(text).toBe(`- (2026-12-25) A cut is coming ${urls[0]}`);
    expect(usage.costUsd).toBe(0.005);
    expect(server.requests[0].query).toMatchObject({ query: "rates", max_results: "10" });
  });

  it("tells no posts from an error that X sends with a 200", async () => {
    server.overrides.set("/x", { body: { meta: { result_count: 0 } } });
    expect((await use("x_search", { query: "rates" })).text).toBe("No post matches.");
    server.overrides.set("/x", { body: { errors: [{ title: "Invalid Request" }] } });
    await expect(use("x_search", { query: "rates" })).rejects.toThrow("Invalid Request");
  });
});

describe("prices", () => {
  it("gives a coin's price, and says which id is unknown", async () => {
    expect((await use("coin_price", { coins: ["Bitcoin", "btc"] })).text).toBe(
      "bitcoin: $91,235, -1.2% in 24 hours\nbtc: no price. Is that its CoinGecko id?",
    );
  });

  it("works indicators out from daily closes, and leaves out those that the history is too short for", async () => {
    const { text } = await use("price_history", { coin: "bitcoin", days: 40 });
    expect(text).toContain(
      "40 daily closes in USD\nLatest: $139\nLowest: $100\nHighest: $139\nChange in 7 days: +5.3%",
    );
    expect(text).toContain("20-day average: $129.5\n14-day RSI: 100");
    expect(text).not.toContain("not a close");
    expect(server.requests[0].query).toEqual({ vs_currency: "usd", days: "40", interval: "daily" });
  });

  it("takes a price at midnight for the close of the day before, which the live price does not replace", async () => {
    const { text } = await use("price_history", { coin: "ethereum", days: 120 });
    expect(text).toContain(
      "Recent: 2026-12-23 $10, 2026-12-24 $11, 2026-12-25 $12\nThe last is the price at 2026-12-25 06:00 UTC, not a close.",
    );
  });

  it("gives a token's price now and on a past day", async () => {
    expect((await use("token_price", { tokens: ["coingecko:ethereum", "coingecko:nothing"] })).text).toBe(
      "coingecko:ethereum (ETH): $3,100, quoted 2026-12-25 00:00 UTC\ncoingecko:nothing: no price.",
    );
    const past = await use("token_price", { tokens: ["coingecko:pepe"], date: "2026-01-01" });
    expect(past.text).toBe("coingecko:pepe (PEPE): $0.0000041 at the start of 2026-01-01, quoted 2026-01-01 00:00 UTC");
  });

  it("gives a quote from the evening before under the day that was asked for", async () => {
    const coins = { "coingecko:pepe": { price: 2, timestamp: Date.parse("2025-12-31T18:30Z") / 1000 } };
    server.overrides.set("/defillama", { body: { coins } });
    expect((await use("token_price", { tokens: ["coingecko:pepe"], date: "2026-01-01" })).text).toBe(
      "coingecko:pepe: $2 at the start of 2026-01-01, quoted 2025-12-31 18:30 UTC",
    );
  });

  it("marks a doubtful quote, and one odd quote does not cost the others", async () => {
    const coins = { "a:thin": { price: 2, confidence: 0.5 }, "a:distressed": { price: 0 }, "a:odd": { symbol: "O" } };
    server.overrides.set("/defillama", { body: { coins } });
    expect((await use("token_price", { tokens: Object.keys(coins) })).text).toBe(
      "a:thin: $2, of unknown age, low confidence\na:distressed: no price.\na:odd: no price.",
    );
  });

  it("an id cannot change the path that is asked for", async () => {
    await expect(use("price_history", { coin: "../key" })).rejects.toThrow();
    await expect(use("token_price", { tokens: ["a:b/../c"] })).rejects.toThrow();
    expect(server.requests).toEqual([]);
  });

  it("indicators match values worked by hand, and RSI stays from 0 to 100", () => {
    // Seven gains of 2 and seven losses of 1.
    expect(relativeStrength([10, 12, 11, 13, 12, 14, 13, 15, 14, 16, 15, 17, 16, 18, 17])).toBeCloseTo(66.667, 2);
    expect(dailyVolatility([100, 110, 100])).toBeCloseTo(Math.log(1.1) * Math.SQRT2);
    const closes = fc.array(fc.integer({ min: 1, max: 1e6 }), { minLength: 15 });
    fc.assert(
      fc.property(closes, (each) => Math.abs(relativeStrength(each) - 50) <= 50 + 1e-9),
      { seed: 4 },
    );
  });
});
