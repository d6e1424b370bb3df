import * as z from "zod";
import { messageOf, PermanentError } from "../../base/errors.ts";
import { clip, oneLine } from "../../base/text.ts";
import { defineTool, type Tool } from "../tool.ts";
import { day, encodedList, grouped, numeric, percent, queryText, validItems } from "./fields.ts";
import type { Service } from "./service.ts";

const MARKETS_PER_VENUE = 10;

interface Market {
  question: string;
  odds: { outcome: string; probability: number }[];
  volume: number | undefined;
  closes: string | undefined;
  url: string;
}

interface Venue {
  name: string;
  /** What its volume is counted in. */
  unit: string;
  /** Open markets that have a price, the best matches first. */
  search(query: string, signal: AbortSignal): Promise<Market[]>;
}

export function predictionMarketsTool(
  at: (id: "polymarket" | "kalshi" | "kalshi-search" | "manifold") => Service,
): Tool {
  const venues = [polymarket(at("polymarket")), kalshi(at("kalshi"), at("kalshi-search")), manifold(at("manifold"))];
  return defineTool({
    name: "prediction_markets",
    description:
      `Search the open markets of ${venues.map(({ name }) => name).join(", ")} at once. Gives each market's implied ` +
      "probability, volume, close date and link. A few keywords match better than a sentence.",
    input: z.object({ query: queryText }),
    async run({ query }, { signal }) {
      const found = await Promise.all(
        venues.map((venue) =>
          venue.search(query, signal).then(
            (markets) => ({ venue, markets: markets.slice(0, MARKETS_PER_VENUE), fault: undefined }),
            (error: unknown) => ({ venue, markets: [], fault: messageOf(error) }),
          ),
        ),
      );
      const lines = found.flatMap(({ venue, markets, fault }) => {
        if (fault) return [`${venue.name} could not be searched: ${fault}`];
        return markets.length > 0
          ? markets.map((market) => describe(market, venue))
          : [`${venue.name}: no open market.`];
      });
      if (found.every(({ fault }) => fault)) throw new PermanentError(lines.join("\n"));
      return { text: lines.join("\n"), urls: found.flatMap(({ markets }) => markets.map(({ url }) => url)) };
    },
  });
}

function describe({ question, odds, volume, closes, url }: Market, venue: Venue): string {
  const parts = [
    `${venue.name}: ${clip(oneLine(question), 200)}`,
    odds.map(({ outcome, probability }) => `${oneLine(outcome)} ${percent(probability)}`).join(", "),
    volume !== undefined && `volume ${grouped(volume)} ${venue.unit}`,
    closes && `closes ${closes}`,
    url,
  ];
  return parts.filter(Boolean).join(" | ");
}

function yesAndNo(probability: number): Market["odds"] {
  return [
    { outcome: "Yes", probability },
    { outcome: "No", probability: 1 - probability },
  ];
}

/** Each event's favourites first, and a share of the places for each event, so that one of 50 teams hides no other. */
function favourites(events: Market[][]): Market[] {
  const priced = events.filter((markets) => markets.length > 0);
  const first = (market: Market): number => market.odds[0]?.probability ?? 0;
  const ranked = priced.flatMap((markets, event) =>
    markets.toSorted((a, b) => first(b) - first(a)).map((market, rank) => ({ market, event, rank })),
  );
  return ranked
    .sort((a, b) => a.rank + 2 * a.event - (b.rank + 2 * b.event))
    .slice(0, MARKETS_PER_VENUE)
    .sort((a, b) => a.event - b.event || a.rank - b.rank)
    .map(({ market }) => market);
}

// Polymarket.

const POLYMARKET_EVENTS = 5;

const polymarketMarket = z.object({
  question: z.string().nullish(),
  groupItemTitle: z.string().nullish(),
  outcomes: encodedList(z.string()),
  outcomePrices: encodedList(numeric.pipe(z.number().min(0).max(1))),
  volumeNum: numeric.nullish().catch(undefined),
  endDate: day,
  closed: z.boolean().nullish(),
  active: z.boolean().nullish(),
});

const polymarketEvent = z.object({
  title: z.string().nullish(),
  slug: z.string(),
  endDate: day,
  markets: validItems(polymarketMarket),
});

const polymarketReply = z.object({ events: validItems(polymarketEvent).nullish() });

function polymarket(ask: Service): Venue {
  return {
    name: "Polymarket",
    unit: "USD",
    async search(q, signal) {
      const query = { q, limit_per_type: POLYMARKET_EVENTS, events_status: "active" };
      const { events } = await ask({ path: "/public-search", query, reply: polymarketReply, signal });
      return favourites((events ?? []).map(openMarkets));
    },
  };
}

// An active event keeps the markets in it that have closed.
function openMarkets(event: z.infer<typeof polymarketEvent>): Market[] {
  return event.markets
    .filter(({ closed, active }) => !closed && active !== false)
    .filter(({ outcomes, outcomePrices }) => outcomes.length === outcomePrices.length && outcomePrices.some(Boolean))
    .map((market) => ({
      question: market.question ?? [event.title, market.groupItemTitle].filter(Boolean).join(": "),
      odds: market.outcomes.map((outcome, place) => ({ outcome, probability: market.outcomePrices[place] ?? 0 })),
      volume: market.volumeNum ?? undefined,
      closes: market.endDate ?? event.endDate,
      url: `https://polymarket.com/event/${encodeURIComponent(event.slug)}`,
    }));
}

// Kalshi.

const KALSHI_EVENTS = 3;
const MAX_PAGES = 5;
/** The largest pages that Kalshi gives. */
const PAGE_SIZES = { events: 200, markets: 1000 };
/** Beyond this, the middle of the bid and the ask says less than the last trade. */
const MAX_SPREAD = 0.2;

const kalshiEvent = z.object({
  event_ticker: z.string(),
  series_ticker: z.string().nullish(),
  event_title: z.string().nullish(),
  title: z.string().nullish(),
});
type KalshiEvent = z.infer<typeof kalshiEvent>;

const price = numeric.pipe(z.number().gt(0).lt(1)).optional().catch(undefined);

const kalshiMarket = z.object({
  status: z.enum(["active", "open"]),
  yes_sub_title: z.string().nullish(),
  yes_bid_dollars: price,
  yes_ask_dollars: price,
  last_price_dollars: price,
  volume_fp: numeric.optional().catch(undefined),
  close_time: day,
});

const searchSchema = z.object({ current_page: validItems(kalshiEvent).nullable() });
const paged = z.object({ cursor: z.string().nullish() });
const eventsSchema = paged.extend({ events: validItems(kalshiEvent) });
const marketsSchema = paged.extend({ markets: validItems(kalshiMarket) });

/** The documented API has no text search. The site's own is tried first, and failing that the titles are scanned. */
function kalshi(trade: Service, site: Service): Venue {
  return {
    name: "Kalshi",
    unit: "contracts",
    async search(query, signal) {
      const events = await site({ path: "/search/series", query: { query }, reply: searchSchema, signal }).then(
        (found) => found.current_page ?? [],
        () => scanTitles(trade, query, signal),
      );
      return favourites(
        await Promise.all(events.slice(0, KALSHI_EVENTS).map((event) => marketsOf(trade, event, signal))),
      );
    },
  };
}

/** The cursor of the last page is empty. */
async function pagesOf<T extends z.infer<typeof paged>>(read: (cursor?: string) => Promise<T>): Promise<T[]> {
  let page = await read();
  const pages = [page];
  while (page.cursor && pages.length < MAX_PAGES) {
    page = await read(page.cursor);
    pages.push(page);
  }
  return pages;
}

async function scanTitles(trade: Service, text: string, signal: AbortSignal): Promise<KalshiEvent[]> {
  const wordsOf = (words: string): Set<string> => new Set(words.toLowerCase().match(/[\p{L}\p{N}]{2,}/gu));
  const wanted = wordsOf(text);
  const query = { status: "open", limit: PAGE_SIZES.events };
  const pages = await pagesOf((cursor) =>
    trade({ path: "/events", query: { ...query, cursor }, reply: eventsSchema, signal }),
  );
  return pages
    .flatMap(({ events }) => events)
    .map((event) => ({ event, shared: [...wordsOf(event.title ?? "")].filter((word) => wanted.has(word)).length }))
    .filter(({ shared }) => shared > wanted.size / 2)
    .sort((a, b) => b.shared - a.shared)
    .map(({ event }) => event);
}

async function marketsOf(trade: Service, event: KalshiEvent, signal: AbortSignal): Promise<Market[]> {
  const query = { event_ticker: event.event_ticker, status: "open", limit: PAGE_SIZES.markets };
  const pages = await pagesOf((cursor) =>
    trade({ path: "/markets", query: { ...query, cursor }, reply: marketsSchema, signal }),
  );
  const markets = pages.flatMap((page) => page.markets);
  const series = event.series_ticker ?? event.event_ticker.replace(/-.*/, "");
  return markets.flatMap((market) => {
    const { yes_bid_dollars: bid, yes_ask_dollars: ask, last_price_dollars: last } = market;
    // The last trade may be months old, so it counts only as far as today's bid and ask allow.
    const traded = last && Math.min(Math.max(last, bid ?? 0), ask ?? 1);
    const probability = bid && ask && ask - bid <= MAX_SPREAD ? (bid + ask) / 2 : traded;
    if (probability === undefined) return [];
    return {
      question: [event.event_title ?? event.title ?? event.event_ticker, market.yes_sub_title]
        .filter(Boolean)
        .join(": "),
      odds: yesAndNo(probability),
      volume: market.volume_fp,
      closes: market.close_time,
      url: `https://kalshi.com/markets/${encodeURIComponent(series.toLowerCase())}`,
    };
  });
}

// Manifold.

const manifoldReply = validItems(
  z.object({
    question: z.string(),
    url: z.url(),
    probability: z.number().min(0).max(1),
    volume: z.number().optional().catch(undefined),
    closeTime: day,
    isResolved: z.literal(false).optional(),
  }),
);

function manifold(ask: Service): Venue {
  return {
    name: "Manifold",
    unit: "mana (play money)",
    async search(term, signal) {
      const query = { term, filter: "open", contractType: "BINARY", limit: MARKETS_PER_VENUE };
      const markets = await ask({ path: "/search-markets", query, reply: manifoldReply, signal });
      return markets.map(({ question, url, probability, volume, closeTime }) => ({
        question,
        odds: yesAndNo(probability),
        volume,
        closes: closeTime,
        url,
      }));
    },
  };
}
