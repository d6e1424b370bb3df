import { stripVTControlCharacters } from "node:util";
import { z } from "zod";
import type { Check } from "../run/evidence.ts";
import { LONGEST_SCOPE, nameWithin } from "./check-name.ts";
import type { Report } from "./report.ts";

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

export const playwrightSchema = z.object({ config: z.object({}), suites: z.array(suiteSchema), errors: errorsSchema });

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
  const scope = nameWithin(above, suite.title).slice(0, LONGEST_SCOPE);
  const own = suite.specs.flatMap((spec) =>
    spec.tests.flatMap(({ projectName, status, results }): Check[] => {
      if (status === "skipped") return [];
      const name = nameWithin(scope, spec.title.slice(0, LONGEST_SCOPE)) + (projectName && ` [${projectName}]`);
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
export function readPlaywright({ suites, errors }: z.infer<typeof playwrightSchema>): Report {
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
