import * as z from "zod";
import { tryParseJson } from "../../base/schema.ts";

const lambdaErrorSchema = z.object({ errorMessage: z.string() });

/** Why an execution failed. Step Functions gives a function's error as JSON, and its own as text. */
export function failureOf(
  execution: Partial<Record<"cause" | "error", string | null | undefined>>,
): string | undefined {
  const { cause, error } = execution;
  return tryParseJson(cause ?? "", lambdaErrorSchema)?.errorMessage || cause || error || undefined;
}
