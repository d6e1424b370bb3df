import { z } from "zod";
import { parseJson } from "../base/schema.ts";
import { tryDecodeText, withUnixLineEnds } from "../base/text.ts";
import type { Check } from "../run/evidence.ts";
import { readJunit } from "./junit.ts";
import { playwrightSchema, readPlaywright } from "./playwright.ts";
import { refuseOversizeJson, refuseTooManyChecks } from "./report-size.ts";

/** What one file that a script wrote says. */
export interface Report {
  checks: Check[];
  summary?: string | undefined;
  /** The script's own JSON, whole. */
  data?: unknown;
  /** The tests could not be run, whatever the exit code. */
  fault?: string;
}

const outcomeSchema = z.union([
  z.boolean(),
  z.stringbool({ truthy: ["true", "pass", "passed", "ok", "success"], falsy: ["false", "fail", "failed", "failure"] }),
]);
const optionalText = z.string().optional().catch(undefined);
const optionalNumber = z.number().optional().catch(undefined);

const entrySchema = z.object({
  name: optionalText,
  passed: outcomeSchema.optional(),
  ok: outcomeSchema.optional(),
  status: outcomeSchema.optional().catch(undefined),
  detail: optionalText,
  message: optionalText,
  value: optionalNumber,
  min: optionalNumber,
  max: optionalNumber,
});

const ownSchema = z
  .object({
    summary: optionalText,
    checks: z.union([z.array(z.unknown()), z.record(z.string(), z.unknown())]).catch([]),
  })
  .catch({ summary: undefined, checks: [] });

/** An entry that does not say plainly whether it passed is no check, and stays in the data. */
function ownCheck(key: string | undefined, value: unknown): Check[] {
  const entry = entrySchema.safeParse(typeof value === "object" ? value : { passed: value }).data;
  const [name, passed] = [entry?.name ?? key, entry?.passed ?? entry?.ok ?? entry?.status];
  if (!entry || !name || passed === undefined) return [];
  const measured = entry.value !== undefined && (entry.min ?? entry.max) !== undefined;
  return [{ name, passed, detail: entry.detail ?? entry.message ?? "", ...(measured && { measured }) }];
}

function readOwn(data: unknown): Report {
  const { summary, checks } = ownSchema.parse(data);
  refuseTooManyChecks((Array.isArray(checks) ? checks : Object.keys(checks)).length);
  const entries = Array.isArray(checks) ? checks.map((value) => [undefined, value] as const) : Object.entries(checks);
  return { checks: entries.flatMap(([key, value]) => ownCheck(key, value)), summary, data };
}

/** .NET declares UTF-16 whatever it then writes. A declaration that can be read byte by byte is not in that. */
const DECLARED_ENCODING = /^\s*<\?xml[^>]*\sencoding\s*=\s*["'](?!utf-16)([\w.:-]{1,40})["']/i;

function decode(bytes: Uint8Array): string {
  const declared = DECLARED_ENCODING.exec(String.fromCharCode(...bytes.subarray(0, 200)))?.[1];
  if (declared === undefined) {
    const text = tryDecodeText(bytes);
    if (text === undefined) throw new Error("is not UTF-8 text. Have it written as UTF-8");
    return text;
  }
  try {
    return withUnixLineEnds(new TextDecoder(declared, { fatal: true }).decode(bytes));
  } catch {
    throw new Error("cannot be read in the encoding that it declares. Have it written as UTF-8");
  }
}

/**
 * Tells a script's own JSON, JUnit XML and Playwright's JSON apart by their content. Throws an Error whose message
 * completes "The report ..." and quotes nothing from it.
 */
export function readReport(bytes: Uint8Array): Report {
  const text = decode(bytes).trim();
  if (text === "") throw new Error("is empty");
  if (text.startsWith("<")) return readJunit(text);
  refuseOversizeJson(text);
  const data = parseJson(text);
  if (data === undefined) throw new Error("is not JSON");
  if (typeof data !== "object" || data === null) throw new Error("is not a JSON object");
  // `safeParse` would describe every misfit, and millions of those fill the memory.
  return z.validate(playwrightSchema, data) ? readPlaywright(playwrightSchema.parse(data)) : readOwn(data);
}
