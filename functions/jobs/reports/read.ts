import { stripVTControlCharacters } from "node:util";
import * as z from "zod";
import { parseJson } from "../../base/schema.ts";
import { tryDecodeText, withUnixLineEnds } from "../../base/text.ts";
import type { Check } from "../../engine/evidence.ts";
import { readJunit } from "./junit.ts";
import { MAX_SCOPE_LENGTH, nameWithin, refuseOversizeJson, refuseTooManyChecks, type TestReport } from "./report.ts";
import { readTap } from "./tap.ts";

// Playwright's JSON

const errorsSchema = z.array(z.object({ message: z.string().default("") })).default([]);

const testSchema = z.object({
  projectName: z.string().default(""),
  status: z.enum(["expected", "unexpected", "flaky", "skipped"]),
  results: z.array(z.object({ errors: errorsSchema })),
});

const suiteSchema = z.object({
  title: z.string(),
  specs: z
    .array(
      z.object({
        title: z.string(),
        file: z.string().optional(),
        line: z.number().default(0),
        tests: z.array(testSchema),
      }),
    )
    .default([]),
  get suites() {
    return z.array(suiteSchema).optional();
  },
});

const playwrightSchema = z.object({ config: z.object({}), suites: z.array(suiteSchema), errors: errorsSchema });

type Suite = z.infer<typeof suiteSchema>;
type Spec = Suite["specs"][number];

const NO_BROWSER = /^(?:Error: )?browserType\.launch/;
const TIMED_OUT_OUTSIDE = /^.*(?:"(?:before|after)(?:Each|All)" hook|while setting up "|Tearing down ")/;
const FRAME = /^ +at (.{1,1000}):(\d+):\d+\)?$/gm;
/** In the few lines of source that a message quotes. */
const HOOK_IN_SNIPPET = /^[> ] +(\d+) \|.{0,200}\b(?:before|after)(?:Each|All)\(/gm;

/** The report does not say that an error came from a hook or a fixture, but its stack says where the call began. */
function aroseOutside(error: string, { file, line }: Spec): boolean {
  const message = stripVTControlCharacters(error);
  const frames = [...message.matchAll(FRAME)];
  if (frames.length === 0 || file === undefined) return TIMED_OUT_OUTSIDE.test(message);
  const began = Number(frames.findLast(([, path]) => path?.endsWith(file))?.[2] ?? 0);
  const hooks = [...message.matchAll(HOOK_IN_SNIPPET)].map(([, number]) => Number(number));
  return began < line || hooks.some((hook) => hook > line && hook <= began);
}

function checksIn(suite: Suite, above: string): Check[] {
  const scope = nameWithin(above, suite.title).slice(0, MAX_SCOPE_LENGTH);
  const own = suite.specs.flatMap((spec) =>
    spec.tests.flatMap(({ projectName, status, results }): Check[] => {
      if (status === "skipped") return [];
      const name = nameWithin(scope, spec.title.slice(0, MAX_SCOPE_LENGTH)) + (projectName && ` [${projectName}]`);
      if (status === "expected") return [{ name, passed: true, detail: "" }];
      if (status === "flaky") return [{ name, passed: true, detail: "Passed on a retry.", doubt: "flaky" }];
      const errors = (results.at(-1)?.errors ?? []).map(({ message }) => message);
      if (errors.length === 0) return [{ name, passed: false, detail: "Was expected to fail.", doubt: "unclear" }];
      const isBroken = errors.some((error) => aroseOutside(error, spec));
      return [{ name, passed: false, detail: errors.join("\n"), ...(isBroken && { doubt: "broken" }) }];
    }),
  );
  return [...own, ...(suite.suites ?? []).flatMap((inner) => checksIn(inner, scope))];
}

/** Playwright exits 1 when it cannot load the scenarios or start a browser, which says nothing about the project. */
function readPlaywright({ suites, errors }: z.infer<typeof playwrightSchema>): TestReport {
  const checks = suites.flatMap((suite) => checksIn(suite, ""));
  if (checks.some(({ passed, detail }) => !passed && NO_BROWSER.test(detail))) {
    return {
      checks: [],
      fault: "Playwright could not start a browser. Put Chromium on the PATH, or name it in env.CHROMIUM.",
    };
  }
  if (checks.length === 0) return { checks, fault: "Playwright ran no scenario." };
  // Reaching `maxFailures` is such an error too, so beside a failed scenario they change nothing.
  if (errors.length > 0 && checks.every(({ passed }) => passed)) {
    return { checks, fault: "Playwright met an error outside any scenario." };
  }
  return { checks };
}

// A script's own JSON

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

function readOwn(data: unknown): TestReport {
  const { summary, checks } = ownSchema.parse(data);
  refuseTooManyChecks((Array.isArray(checks) ? checks : Object.keys(checks)).length);
  const entries = Array.isArray(checks) ? checks.map((value) => [undefined, value] as const) : Object.entries(checks);
  return { checks: entries.flatMap(([key, value]) => ownCheck(key, value)), summary, data };
}

// Any report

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
 * Tells a script's own JSON, JUnit XML, TAP and Playwright's JSON apart by their content. Throws an Error whose message
 * completes "The report ..." and quotes nothing from it.
 */
export function readReport(bytes: Uint8Array): TestReport {
  const text = decode(bytes).trim();
  if (text === "") throw new Error("is empty");
  if (text.startsWith("<")) return readJunit(text);
  if (text.startsWith("TAP version ")) return readTap(text);
  refuseOversizeJson(text);
  const data = parseJson(text);
  if (data === undefined) throw new Error("is not JSON");
  if (typeof data !== "object" || data === null) throw new Error("is not a JSON object");
  // `safeParse` would describe every misfit, and millions of those fill the memory.
  return z.validate(playwrightSchema, data) ? readPlaywright(playwrightSchema.parse(data)) : readOwn(data);
}
