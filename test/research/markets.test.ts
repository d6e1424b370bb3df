import { describe, expect, it } from "vitest";
import { MAX_RESEARCH_BYTES } from "../../functions/agent/research/service.ts";
import { useResearch } from "./harness.ts";

const { server, use } = await useResearch();

describe("prediction markets", () => {
  const search = (more = {}) => use("prediction_markets", { query: "March rate" }, more);

  it("reads prices that are strings inside a string, and leaves out closed and unpriced markets", async () => {
    const { text, urls } = await search();
    expect(text.split("\n")).toEqual([
      "Polymarket: Cut in March? | Yes 61.5%, No 38.5% | volume 1,250,000 USD | closes 2027-03-17 | https://polymarket.com/event/march-decision",
      "Kalshi: March rate decision: Cut | Yes 58%, No 42% | volume 8,200 contracts | closes 2027-03-17 | https://kalshi.com/markets/kxrate",
      "Kalshi: March rate decision: Hike | Yes 3%, No 97% | volume 8,200 contracts | closes 2027-03-17 | https://kalshi.com/markets/kxrate",
      "Manifold: A cut by April? | Yes 70.1%, No 29.9% | volume 900 mana (play money) | closes 2027-04-01 | https://manifold.markets/ada/a-cut",
    ]);
    expect(new Set(urls).size).toBe(3);
    expect(Object.fromEntries(server.requests.map(({ route, query }) => [route, query]))).toMatchObject({
      "GET /polymarket/public-search": { q: "March rate", events_status: "active" },
      "GET /kalshi/markets": { event_ticker: "KXRATE-27MAR", status: "open" },
      "GET /manifold/search-markets": { term: "March rate", filter: "open", contractType: "BINARY" },
    });
    expect(JSON.stringify(server.requests)).not.toContain("test-");
  });

  it("shows the favourites of a large event, and the event after it", async () => {
    const team = (n) => ({ question: `Team ${n}`, outcomes: ["Yes", "No"], outcomePrices: [n / 100, 1 - n / 100] });
    const cup = { slug: "cup", markets: Array.from({ length: 40 }, (_, n) => team(n + 1)) };
    server.overrides.set("/polymarket", { body: { events: [cup, { slug: "final", markets: [team(50)] }] } });
    const teams = [...(await search()).text.matchAll(/Team (\d+)/g)].map(([, n]) => Number(n));
    expect(teams).toEqual([40, 39, 38, 37, 36, 35, 34, 33, 32, 50]);
  });

  const strike = (yes_sub_title, yes_bid_dollars, yes_ask_dollars, last_price_dollars) => ({
    status: "active",
    yes_sub_title,
    yes_bid_dollars,
    yes_ask_dollars,
    last_price_dollars,
  });

  it("holds an old trade on Kalshi within today's bid and ask", async () => {
    const markets = [strike("Out", "0.0000", "0.0100", "0.3000"), strike("In", "0.9900", "1.0000", "0.4000")];
    server.overrides.set("/kalshi/markets", { body: { markets, cursor: "" } });
    expect((await search()).text).toMatch(/In \| Yes 99%.*\n.*Out \| Yes 1%/);
  });

  it("follows the pages of a Kalshi event's markets, so that its favourite is not missed", async () => {
    const pages = [
      { markets: [strike("Long shot", "0.0100", "0.0300")], cursor: "second" },
      { markets: [strike("Favourite", "0.7900", "0.8100")], cursor: "" },
    ];
    server.overrides.set("/kalshi/markets", {
      get body() {
        return pages[server.requests.findLast(({ route }) => route.endsWith("/markets")).query.cursor ? 1 : 0];
      },
    });
    expect((await search()).text).toMatch(/Favourite \| Yes 80%.*\n.*Long shot \| Yes 2%/);
  });

  it.each([{ status: 404 }, { body: { results: [] } }])(
    "scans Kalshi's titles when its search gives %j",
    async (gone) => {
      server.overrides.set("/kalshi-search", gone);
      const { text } = await search();
      expect(text).toContain("Kalshi: March rate decision: Cut");
      expect(text).not.toContain("Snow");
    },
  );

  it.each([
    [{ body: {} }, "Polymarket: no open market."],
    [{ body: { error: "search is down" } }, "Polymarket sent an error (200: search is down)"],
    [{ status: 500 }, "failed (500)"],
    [{ status: 429 }, "Polymarket is busy (429)"],
    [{ raw: "<html>" }, "Polymarket sent an unexpected reply"],
    [{ raw: " ".repeat(MAX_RESEARCH_BYTES + 1) }, "sent more than"],
  ])("one venue's trouble does not cost the others (%#)", async (override, words) => {
    server.overrides.set("/polymarket", override);
    const { text } = await search();
    expect(text).toContain(words);
    expect(text).toContain("Yes 70.1%");
  });

  it("fails when no venue answers in time", async () => {
    server.overrides.set("/", { hang: true });
    await expect(search({ timeoutMs: 30 })).rejects.toThrow(/Polymarket did not answer.*\n.*Kalshi.*\n.*Manifold/);
  });
});
