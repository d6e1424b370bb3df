import * as z from "zod";
import { day, soundItems } from "./fields.ts";
import { MARKETS_PER_VENUE, type Venue, yesAndNo } from "./markets.ts";
import type { Service } from "./service.ts";

const replySchema = soundItems(
  z.object({
    question: z.string(),
    url: z.url(),
    probability: z.number().min(0).max(1),
    volume: z.number().optional().catch(undefined),
    closeTime: day,
    isResolved: z.literal(false).optional(),
  }),
);

export function manifold(ask: Service): Venue {
  return {
    name: "Manifold",
    unit: "mana (play money)",
    async search(term, signal) {
      const query = { term, filter: "open", contractType: "BINARY", limit: MARKETS_PER_VENUE };
      const markets = await ask({ path: "/search-markets", query, reply: replySchema, signal });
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
