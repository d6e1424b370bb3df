import { MAX_JSON_DEPTH } from "../../base/schema.ts";
import type { Check } from "../../engine/evidence.ts";

/** What one file that a script wrote says. */
export interface TestReport {
  checks: Check[];
  summary?: string | undefined;
  /** The script's own JSON, whole. */
  data?: unknown;
  /** The tests could not be run, whatever the exit code. */
  fault?: string;
}

/** Each test repeats the names of its suites. This is far more than is kept, so the cut shows no half of a secret. */
export const MAX_SCOPE_LENGTH = 2000;

export function nameWithin(scope: string, name: string): string {
  return scope && name ? `${scope.slice(0, MAX_SCOPE_LENGTH)} › ${name}` : scope || name;
}

// The limit on a report's bytes does not bound the memory that reading it takes. These errors complete "The report ...".

/** A real test takes 80 bytes or more, so the bytes run out at about half of this. */
export const MAX_REPORTED_CHECKS = 500_000;
export const MAX_JSON_VALUES = 3_000_000;

export function refuseTooManyChecks(count: number): void {
  if (count <= MAX_REPORTED_CHECKS) return;
  throw new Error(`has more than ${MAX_REPORTED_CHECKS.toLocaleString("en-US")} checks. Report fewer`);
}

/** Looks at the text, since `JSON.parse` cannot be stopped part way. */
export function refuseOversizeJson(text: string): void {
  let [depth, values, inString] = [0, 0, false];
  for (let at = 0; at < text.length; at++) {
    const mark = text[at];
    if (mark === "\\") at++;
    else if (mark === '"') inString = !inString;
    else if (inString) continue;
    else if (mark === "}" || mark === "]") depth--;
    else if (mark === "{" || mark === "[") [depth, values] = [depth + 1, values + 1];
    else if (mark === ",") values++;
    if (depth > MAX_JSON_DEPTH) throw new Error(`is nested more than ${MAX_JSON_DEPTH} levels deep`);
    if (values > MAX_JSON_VALUES) {
      throw new Error(`has more than ${MAX_JSON_VALUES.toLocaleString("en-US")} values. Keep bulk data in an artifact`);
    }
  }
}
