import type * as z from "zod";

/** Schemas and `JSON.stringify` recurse, and a few thousand levels overflow the stack. */
export const MAX_JSON_DEPTH = 100;

export function isTooDeep(value: unknown, room = MAX_JSON_DEPTH): boolean {
  if (typeof value !== "object" || value === null) return false;
  return room === 0 || Object.values(value).some((item) => isTooDeep(item, room - 1));
}

/** The first fault that zod found, as `path.to.field: what is wrong`. */
export function firstFault(error: z.ZodError): string {
  const [issue] = error.issues;
  if (!issue) return "invalid";
  return issue.path.length > 0 ? `${issue.path.join(".")}: ${issue.message}` : issue.message;
}

/** Undefined when `text` is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Undefined when `text` is not JSON of this shape. */
export function tryParseJson<T>(text: string, schema: z.ZodType<T>): T | undefined {
  try {
    return schema.safeParse(JSON.parse(text)).data;
  } catch {
    return undefined;
  }
}
