import * as z from "zod";
import { utcDay } from "../../base/clock.ts";

// Fields that the research APIs share, and how they are written for a model.

/** A number, or a string that holds one. */
export const numeric = z.union([z.number(), z.string().trim().min(1).transform(Number).pipe(z.number())]);

/** A date in words or in milliseconds, as `2026-12-25`. One that is missing or unreadable is undefined. */
export const day = z
  .union([z.string(), z.number()])
  .transform((value) => new Date(value))
  .pipe(z.date())
  .transform(utcDay)
  .optional()
  .catch(undefined);

/** Milliseconds as `2026-12-25 06:00 UTC`. */
export function minute(time: number): string {
  return `${new Date(time).toISOString().slice(0, 16).replace("T", " ")} UTC`;
}

/** A list from which odd items are dropped, so that one of them does not cost the rest. */
export function soundItems<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z
    .array(z.unknown())
    .transform((items) => items.map((each) => item.safeParse(each).data).filter((each) => each !== undefined));
}

export const queryText = z.string().trim().min(1).max(400);

export function percent(fraction: number): string {
  return `${Number((fraction * 100).toFixed(1))}%`;
}

export function change(fraction: number): string {
  return `${fraction >= 0 ? "+" : ""}${percent(fraction)}`;
}

/** `1,250,000`. Not `toLocaleString`, whose first call spends 20 ms loading locale data. */
export function grouped(amount: number): string {
  return amount.toFixed(0).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function asPrice(amount: number): string {
  return `$${amount >= 1000 ? grouped(amount) : Number(amount.toPrecision(5))}`;
}
