import * as z from "zod";
import { InputError, PermanentError } from "../../base/errors.ts";
import { HttpRefusal } from "../../base/http.ts";
import { clip } from "../../base/text.ts";
import { dateField, encodedList, numeric } from "./fields.ts";
import type { Service } from "./service.ts";

const VENUES = ["polymarket", "kalshi", "manifold"] as const;

/** Exactly one market. */
interface MarketName {
  venue: (typeof VENUES)[number];
  id: string;
}

const ID = /^[\w-][\w.-]{0,299}$/;

// A Polymarket event and a Kalshi series hold many markets, so their addresses name none.
const ADDRESSES = [
  ["polymarket", /^https:\/\/(?:www\.)?polymarket\.com\/(?:market|event\/[^/?#]+)\/([^/?#]+)\/?(?:[?#].*)?$/i],
  ["manifold", /^https:\/\/(?:www\.)?manifold\.markets\/[^/?#]+\/([^/?#]+)\/?(?:[?#].*)?$/i],
] as const;

export function parseMarketName(text: string): MarketName {
  const said = text.trim();
  const names = [
    ...ADDRESSES.map(([venue, address]) => ({ venue, id: address.exec(said)?.[1] })),
    ...VENUES.map((venue) => ({ venue, id: new RegExp(`^${venue}:(.+)$`, "i").exec(said)?.[1] })),
  ];
  for (const { venue, id } of names) {
    if (id && ID.test(id)) return { venue, id: venue === "kalshi" ? id.toUpperCase() : id };
  }
  throw new InputError(
    `${JSON.stringify(clip(said, 120))} does not name one market. Write polymarket:SLUG, kalshi:TICKER or manifold:SLUG.`,
  );
}

export interface MarketResult {
  outcomes: string[];
  /** Undefined until the result is final. Null when it is final and no outcome won outright. */
  winner: string | null | undefined;
  closedAt: string | undefined;
}

export type MarketResults = (market: MarketName, signal: AbortSignal) => Promise<MarketResult>;

const YES_OR_NO = ["Yes", "No"];

const time = dateField
  .transform((date) => date.toISOString())
  .optional()
  .catch(undefined);

function yesOrNo(result: string | null | undefined): string | null {
  return YES_OR_NO.find((outcome) => outcome.toLowerCase() === result?.toLowerCase()) ?? null;
}

/** A market closes, and its price reaches 1, while the result can still be disputed. */
const polymarketSchema = z
  .object({
    outcomes: encodedList(z.string()),
    outcomePrices: encodedList(numeric).nullish(),
    closed: z.boolean().nullish(),
    umaResolutionStatus: z.string().nullish(),
    closedTime: time,
  })
  .transform(({ outcomes, outcomePrices, closed, umaResolutionStatus, closedTime }): MarketResult => {
    const paid = outcomePrices?.length === outcomes.length ? outcomePrices : [];
    const isRuled = umaResolutionStatus === "resolved" || umaResolutionStatus === "settled";
    const isFinal = closed && isRuled && paid.reduce((a, b) => a + b, 0) === 1;
    const isTie = paid.every((price) => price === paid[0]);
    const winner = isTie ? null : outcomes[paid.indexOf(1)];
    return { outcomes, winner: isFinal ? winner : undefined, closedAt: closedTime };
  });

/** A `determined` result can still be disputed or amended. */
const kalshiSchema = z
  .object({ market: z.object({ status: z.string(), result: z.string().nullish(), close_time: time }) })
  .transform(({ market: { status, result, close_time } }): MarketResult => {
    const winner = status === "finalized" && result ? yesOrNo(result) : undefined;
    return { outcomes: YES_OR_NO, winner, closedAt: close_time };
  });

/** Besides YES and NO, a market may resolve to CANCEL, or to a share (MKT). */
const manifoldSchema = z
  .object({
    outcomeType: z.string(),
    isResolved: z.boolean(),
    resolution: z.string().nullish(),
    closeTime: time,
    resolutionTime: time,
  })
  .transform(({ outcomeType, isResolved, resolution, closeTime, resolutionTime }): MarketResult => {
    const winner = isResolved && resolution ? yesOrNo(resolution) : undefined;
    // Its maker may resolve it weeks after it closed. Once that is done, `closeTime` is the earlier of the two.
    return { outcomes: outcomeType === "BINARY" ? YES_OR_NO : [], winner, closedAt: closeTime ?? resolutionTime };
  });

const LOOK_UPS = {
  polymarket: { folders: ["/markets/slug"], idName: "slug", reply: polymarketSchema },
  // Some time after a market settles, Kalshi moves it to its archive.
  kalshi: { folders: ["/markets", "/historical/markets"], idName: "ticker", reply: kalshiSchema },
  manifold: { folders: ["/slug"], idName: "slug", reply: manifoldSchema },
} as const;

export function marketResults(services: Record<MarketName["venue"], Service>): MarketResults {
  return async ({ venue, id }, signal) => {
    const { folders, idName, reply } = LOOK_UPS[venue];
    for (const folder of folders) {
      try {
        return await services[venue]<MarketResult>({ path: `${folder}/${encodeURIComponent(id)}`, reply, signal });
      } catch (error) {
        if (!(error instanceof HttpRefusal && error.status === 404)) throw error;
      }
    }
    throw new PermanentError(`There is no market ${venue}:${id} (404). Check its ${idName}.`);
  };
}
