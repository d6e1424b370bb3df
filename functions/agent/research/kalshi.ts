import * as z from "zod";
import { day, numeric, soundItems } from "./fields.ts";
import { favourites, type Market, type Venue, yesAndNo } from "./markets.ts";
import type { Service } from "./service.ts";

const EVENTS = 3;
const LIST_PAGES = 5;
/** The largest pages that Kalshi gives. */
const PAGE_SIZES = { events: 200, markets: 1000 };
/** Beyond this, the middle of the bid and the ask says less than the last trade. */
const WIDEST_SPREAD = 0.2;

const eventSchema = z.object({
  event_ticker: z.string(),
  series_ticker: z.string().nullish(),
  event_title: z.string().nullish(),
  title: z.string().nullish(),
});
type Event = z.infer<typeof eventSchema>;

const price = numeric.pipe(z.number().gt(0).lt(1)).optional().catch(undefined);

const marketSchema = z.object({
  status: z.enum(["active", "open"]),
  yes_sub_title: z.string().nullish(),
  yes_bid_dollars: price,
  yes_ask_dollars: price,
  last_price_dollars: price,
  volume_fp: numeric.optional().catch(undefined),
  close_time: day,
});

const searchSchema = z.object({ current_page: soundItems(eventSchema).nullable() });
const paged = z.object({ cursor: z.string().nullish() });
const eventsSchema = paged.extend({ events: soundItems(eventSchema) });
const marketsSchema = paged.extend({ markets: soundItems(marketSchema) });

/** The documented API has no text search. The site's own is tried first, and failing that the titles are scanned. */
export function kalshi({ trade, site }: { trade: Service; site: Service }): Venue {
  return {
    name: "Kalshi",
    unit: "contracts",
    async search(query, signal) {
      const events = await site({ path: "/search/series", query: { query }, reply: searchSchema, signal }).then(
        (found) => found.current_page ?? [],
        () => scanTitles(trade, query, signal),
      );
      return favourites(await Promise.all(events.slice(0, EVENTS).map((event) => marketsOf(trade, event, signal))));
    },
  };
}

/** The cursor of the last page is empty. */
async function pagesOf<T extends z.infer<typeof paged>>(read: (cursor?: string) => Promise<T>): Promise<T[]> {
  let page = await read();
  const pages = [page];
  while (page.cursor && pages.length < LIST_PAGES) {
    page = await read(page.cursor);
    pages.push(page);
  }
  return pages;
}

async function scanTitles(trade: Service, text: string, signal: AbortSignal): Promise<Event[]> {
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

async function marketsOf(trade: Service, event: Event, signal: AbortSignal): Promise<Market[]> {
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
    const probability = bid && ask && ask - bid <= WIDEST_SPREAD ? (bid + ask) / 2 : traded;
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
