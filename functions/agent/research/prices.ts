import * as z from "zod";
import { DAY, minuteOf, SECOND, utcDay } from "../../base/clock.ts";
import { PermanentError } from "../../base/errors.ts";
import { HttpRefusal } from "../../base/http.ts";
import { tryParseJson } from "../../base/schema.ts";
import { defineTool, type Tool } from "../tool.ts";
import { grouped, percent, validItems } from "./fields.ts";
import type { Service } from "./service.ts";

function asPrice(amount: number): string {
  return `$${amount >= 1000 ? grouped(amount) : Number(amount.toPrecision(5))}`;
}

function asChange(fraction: number): string {
  return `${fraction >= 0 ? "+" : ""}${percent(fraction)}`;
}

// Coin prices and their history, from CoinGecko.

const MAX_COINS = 10;
/** As far back as a demo key reaches. */
const MAX_DAYS = 365;
const SHOWN_CLOSES = 10;

const coinId = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[a-z0-9][a-z0-9-]{0,99}$/)
  .describe("A CoinGecko id, such as bitcoin or ethereum. Not a ticker.");

const pricesSchema = z.record(
  z.string(),
  z.object({ usd: z.number().nullish(), usd_24h_change: z.number().nullish() }),
);
const chartSchema = z.object({ prices: validItems(z.tuple([z.number().positive().lt(1e14), z.number().positive()])) });

const paidKeyCode = z.object({ error_code: z.literal(10010) });
const paidKeyRefusal = z.union([paidKeyCode, z.object({ status: paidKeyCode })]);

/** Demo keys and paid keys look alike, and each works only at its own address. A refusal tells which this one is. */
export function eitherPlan({ demo, paid }: { demo: Service; paid: Service }): Service {
  let isPaid = false;
  return (call) => {
    if (isPaid) return paid(call);
    return demo(call).catch((error: unknown) => {
      if (!(error instanceof HttpRefusal && tryParseJson(error.reply.body.toString(), paidKeyRefusal))) throw error;
      isPaid = true;
      return paid(call);
    });
  };
}

export function coinGeckoTools(ask: Service): Tool[] {
  const price = defineTool({
    name: "coin_price",
    description: "The current USD price of cryptocurrencies, and the change over 24 hours.",
    input: z.object({ coins: z.array(coinId).min(1).max(MAX_COINS) }),
    async run({ coins }, { signal }) {
      const query = { ids: coins.join(","), vs_currencies: "usd", include_24hr_change: true };
      const prices = await ask({ path: "/simple/price", query, reply: pricesSchema, signal });
      const lines = coins.map((coin) => {
        const { usd, usd_24h_change: moved } = prices[coin] ?? {};
        if (typeof usd !== "number") return `${coin}: no price. Is that its CoinGecko id?`;
        return `${coin}: ${asPrice(usd)}${typeof moved === "number" ? `, ${asChange(moved / 100)} in 24 hours` : ""}`;
      });
      return lines.join("\n");
    },
  });

  const history = defineTool({
    name: "price_history",
    description: "A cryptocurrency's daily USD closes, with their range, changes, averages, RSI and volatility.",
    input: z.object({ coin: coinId, days: z.number().int().min(2).max(MAX_DAYS).default(90) }),
    async run({ coin, days }, { signal }) {
      const query = { vs_currency: "usd", days, interval: "daily" };
      const { prices } = await ask({ path: `/coins/${coin}/market_chart`, query, reply: chartSchema, signal });
      const [latest] = prices.at(-1) ?? [];
      if (latest === undefined) throw new PermanentError(`CoinGecko has no prices for ${coin}.`);
      // A point at midnight is the close of the day that has just ended.
      const closes = new Map(prices.map(([time, value]) => [utcDay(new Date(time - 1)), value]));
      const live =
        latest % DAY === 0 ? "" : `\nThe last is the price at ${minuteOf(new Date(latest))} UTC, not a close.`;
      return `${coin}, ${closes.size} daily closes in USD\n${summarise(closes)}${live}`;
    },
  });

  return [price, history];
}

function summarise(byDay: Map<string, number>): string {
  const closes = [...byDay.values()];
  const figures: [string, number | undefined, (value: number) => string][] = [
    ["Latest", closes.at(-1), asPrice],
    ["Lowest", Math.min(...closes), asPrice],
    ["Highest", Math.max(...closes), asPrice],
    ["Change in 7 days", changeOver(closes, 7), asChange],
    ["Change in 30 days", changeOver(closes, 30), asChange],
    ["20-day average", movingAverage(closes, 20), asPrice],
    ["50-day average", movingAverage(closes, 50), asPrice],
    ["14-day RSI", relativeStrength(closes), (value) => value.toFixed(0)],
    ["Daily volatility", dailyVolatility(closes), percent],
  ];
  const recent = [...byDay].slice(-SHOWN_CLOSES).map(([date, close]) => `${date} ${asPrice(close)}`);
  const lines = figures.flatMap(([name, value, show]) => (value === undefined ? [] : `${name}: ${show(value)}`));
  return [...lines, `Recent: ${recent.join(", ")}`].join("\n");
}

// Indicators. Each takes daily closes, oldest first, and is undefined when there are too few.

const RSI_DAYS = 14;

function mean(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

function steps(closes: readonly number[], step: (before: number, after: number) => number): number[] {
  return closes.slice(1).map((close, place) => step(closes[place] ?? close, close));
}

function movingAverage(closes: readonly number[], days: number): number | undefined {
  return closes.length >= days ? mean(closes.slice(-days)) : undefined;
}

function changeOver(closes: readonly number[], days: number): number | undefined {
  const [before, now] = [closes.at(-1 - days), closes.at(-1)];
  return before && now ? now / before - 1 : undefined;
}

/** Wilder's relative strength index, from 0 to 100. */
export function relativeStrength(closes: readonly number[]): number | undefined {
  if (closes.length <= RSI_DAYS) return undefined;
  const moves = steps(closes, (before, after) => after - before);
  const smoothed = (sign: number): number => {
    const sizes = moves.map((move) => Math.max(0, sign * move));
    const start = mean(sizes.slice(0, RSI_DAYS));
    return sizes.slice(RSI_DAYS).reduce((average, size) => (average * (RSI_DAYS - 1) + size) / RSI_DAYS, start);
  };
  const [gain, loss] = [smoothed(1), smoothed(-1)];
  return gain + loss === 0 ? 50 : (100 * gain) / (gain + loss);
}

/** The sample standard deviation of the daily log returns. */
export function dailyVolatility(closes: readonly number[]): number | undefined {
  const returns = steps(closes, (before, after) => Math.log(after / before));
  if (returns.length < 2) return undefined;
  const average = mean(returns);
  return Math.sqrt(returns.reduce((sum, value) => sum + (value - average) ** 2, 0) / (returns.length - 1));
}

// Token prices, from DefiLlama.

const MAX_TOKENS = 10;
/** DefiLlama's confidence, from 0 to 1, falls with the depth of the pool that a price comes from. */
const MIN_CONFIDENCE = 0.9;

const quoteSchema = z.object({
  // A token that DefiLlama has marked as distressed is given 0, whatever it trades at.
  price: z.number().positive(),
  symbol: z.string().nullish(),
  timestamp: z.number().positive().lt(1e11).optional().catch(undefined),
  confidence: z.number().optional().catch(undefined),
});
const quotesSchema = z.object({ coins: z.record(z.string(), quoteSchema.optional().catch(undefined)) });

export function tokenPriceTool(ask: Service): Tool {
  return defineTool({
    name: "token_price",
    description: "The USD price of crypto tokens from DefiLlama, now or at the start of a past day (UTC).",
    input: z.object({
      tokens: z
        .array(z.string().regex(/^[\w-]{1,40}:[\w:.-]{1,200}$/, "write coingecko:ID or CHAIN:ADDRESS"))
        .min(1)
        .max(MAX_TOKENS)
        .describe("Each as coingecko:bitcoin, or as a chain and an address: ethereum:0x..."),
      date: z.iso.date().optional().describe("YYYY-MM-DD. Leave it out for the current price."),
    }),
    async run({ tokens, date }, { signal }) {
      const when = date ? `historical/${Date.parse(date) / SECOND}` : "current";
      const { coins } = await ask({ path: `/prices/${when}/${tokens.join(",")}`, reply: quotesSchema, signal });
      const prices = new Map(Object.entries(coins).map(([token, quote]) => [token.toLowerCase(), quote]));
      const lines = tokens.map((token) => {
        const quote = prices.get(token.toLowerCase());
        return quote ? describeQuote(token, quote, date) : `${token}: no price.`;
      });
      return lines.join("\n");
    },
  });
}

/** A past quote is the nearest within 6 hours either way, and a current one may be 12 hours old. */
function describeQuote(token: string, quote: z.infer<typeof quoteSchema>, date: string | undefined): string {
  const { symbol, price, timestamp, confidence = 1 } = quote;
  const parts = [
    `${token}${symbol ? ` (${symbol})` : ""}: ${asPrice(price)}${date ? ` at the start of ${date}` : ""}`,
    timestamp ? `quoted ${minuteOf(new Date(timestamp * SECOND))} UTC` : "of unknown age",
    confidence < MIN_CONFIDENCE && "low confidence",
  ];
  return parts.filter(Boolean).join(", ");
}
