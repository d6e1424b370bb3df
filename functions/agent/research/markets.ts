import * as z from "zod";
import { messageOf, PermanentError } from "../../base/errors.ts";
import { clip, oneLine } from "../../base/text.ts";
import { defineTool, type Tool } from "../tool.ts";
import { grouped, percent, queryText } from "./fields.ts";

export const MARKETS_PER_VENUE = 10;

export const MARKET_SERVICES = {
  polymarket: { name: "Polymarket", baseUrl: "https://gamma-api.polymarket.com" },
  kalshi: { name: "Kalshi", baseUrl: "https://external-api.kalshi.com/trade-api/v2" },
  manifold: { name: "Manifold", baseUrl: "https://api.manifold.markets/v0" },
} as const;

export interface Market {
  question: string;
  odds: { outcome: string; probability: number }[];
  volume: number | undefined;
  closes: string | undefined;
  url: string;
}

export interface Venue {
  name: string;
  /** What its volume is counted in. */
  unit: string;
  /** Open markets that have a price, the best matches first. */
  search(query: string, signal: AbortSignal): Promise<Market[]>;
}

export function yesAndNo(probability: number): Market["odds"] {
  return [
    { outcome: "Yes", probability },
    { outcome: "No", probability: 1 - probability },
  ];
}

/** Each event's favourites first, and a share of the places for each event, so that one of 50 teams hides no other. */
export function favourites(events: Market[][]): Market[] {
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

export function predictionMarketsTool(venues: readonly Venue[]): Tool {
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
