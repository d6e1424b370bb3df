import * as z from "zod";
import { tryParseJson } from "../../base/schema.ts";
import { day, numeric, soundItems } from "./fields.ts";
import { favourites, type Market, type Venue } from "./markets.ts";
import type { Service } from "./service.ts";

const EVENTS = 5;

/** Polymarket sends its lists as JSON inside a string. */
export function encodedList<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.preprocess((value) => (typeof value === "string" ? tryParseJson(value, z.unknown()) : value), z.array(item));
}

const marketSchema = z.object({
  question: z.string().nullish(),
  groupItemTitle: z.string().nullish(),
  outcomes: encodedList(z.string()),
  outcomePrices: encodedList(numeric.pipe(z.number().min(0).max(1))),
  volumeNum: numeric.nullish().catch(undefined),
  endDate: day,
  closed: z.boolean().nullish(),
  active: z.boolean().nullish(),
});

const eventSchema = z.object({
  title: z.string().nullish(),
  slug: z.string(),
  endDate: day,
  markets: soundItems(marketSchema),
});

const replySchema = z.object({ events: soundItems(eventSchema).nullish() });

export function polymarket(ask: Service): Venue {
  return {
    name: "Polymarket",
    unit: "USD",
    async search(q, signal) {
      const query = { q, limit_per_type: EVENTS, events_status: "active" };
      const { events } = await ask({ path: "/public-search", query, reply: replySchema, signal });
      return favourites((events ?? []).map(openMarkets));
    },
  };
}

// An active event keeps the markets in it that have closed.
function openMarkets(event: z.infer<typeof eventSchema>): Market[] {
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
