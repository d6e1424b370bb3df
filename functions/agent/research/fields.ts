import * as z from "zod";
import { utcDay } from "../../base/clock.ts";
import { tryParseJson } from "../../base/schema.ts";

// Fields that the research APIs share, and how they are written for a model.

/** A number, or a string that holds one. */
export const numeric = z.union([z.number(), z.string().trim().min(1).transform(Number).pipe(z.number())]);

/** In words or in milliseconds. */
export const dateField = z
  .union([z.string(), z.number()])
  .transform((value) => new Date(value))
  .pipe(z.date());

/** As `2026-12-25`. One that is missing or unreadable is undefined. */
export const day = dateField.transform(utcDay).optional().catch(undefined);

/** A list from which odd items are dropped, so that one of them does not cost the rest. */
export function validItems<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z
    .array(z.unknown())
    .transform((items) => items.map((each) => item.safeParse(each).data).filter((each) => each !== undefined));
}

/** Polymarket sends its lists as JSON inside a string. */
export function encodedList<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.preprocess((value) => (typeof value === "string" ? tryParseJson(value, z.unknown()) : value), z.array(item));
}

export const queryText = z.string().trim().min(1).max(400);

export function percent(fraction: number): string {
  return `${Number((fraction * 100).toFixed(1))}%`;
}

/** `1,250,000`. Not `toLocaleString`, whose first call spends 20 ms loading locale data. */
export function grouped(amount: number): string {
  return amount.toFixed(0).replace(/\B(?=(\d{3})+$)/g, ",");
}
