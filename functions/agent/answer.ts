import * as z from "zod";
import { firstFault } from "../base/schema.ts";

/**
 * A field that a model may leave out or give as null when it has nothing to say. It is still asked for, but a model
 * without structured output does not lose an answer that was paid for over it.
 */
export function orElse<T>(schema: z.ZodType<T>, nothing: T): z.ZodType<T> {
  return z.preprocess((value) => value ?? nothing, schema);
}

/** The last JSON object is the answer: a model without structured output may put prose or a code fence around it. */
export function parseAnswer<T>(text: string, schema: z.ZodType<T>): { answer: T } | { fault: string } {
  const { objects, unclosed } = jsonObjectsIn(text);
  if (unclosed !== undefined) return { fault: "The model's answer is incomplete JSON: an object is never closed." };
  const last = objects.at(-1);
  if (!last) return { fault: "The model's answer holds no JSON object." };
  let value: unknown;
  try {
    // Such a model may also break a line inside a string, which JSON forbids.
    value = JSON.parse(text.slice(last.start, last.end).replace(/[\n\r\t]/g, " "));
  } catch {
    return { fault: "The model's answer is not valid JSON." };
  }
  const parsed = schema.safeParse(value);
  return parsed.success
    ? { answer: parsed.data }
    : { fault: `The model's answer has the wrong shape (${firstFault(parsed.error)}).` };
}

type JsonSpan = { start: number; end: number };

/** Where the outermost JSON objects lie among other text, and where one starts that never ends. One pass. */
export function jsonObjectsIn(text: string): { objects: JsonSpan[]; unclosed?: number } {
  const objects: JsonSpan[] = [];
  const opening = /\{\s*"/g;
  for (let found = opening.exec(text); found; found = opening.exec(text)) {
    const end = endOfObject(text, found.index);
    if (end === undefined) return { objects, unclosed: found.index };
    objects.push({ start: found.index, end });
    opening.lastIndex = end;
  }
  return { objects };
}

function endOfObject(text: string, start: number): number | undefined {
  let depth = 0;
  let inString = false;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (character === '"') inString = !inString;
    else if (inString && character === "\\") at++;
    else if (!inString && character === "{") depth++;
    else if (!inString && character === "}" && --depth === 0) return at + 1;
  }
  return undefined;
}
