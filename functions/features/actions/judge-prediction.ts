import * as z from "zod";
import { groupBy } from "../../base/lists.ts";
import { tryParseJson } from "../../base/schema.ts";
import { clip } from "../../base/text.ts";
import type { Check, Doubt, Evidence } from "../../engine/evidence.ts";
import type { Tested } from "../../issues/action.ts";
import { code } from "../../issues/inert.ts";
import type { Verdict } from "../../issues/verdict.ts";
import { EXIT_CODE, namesGroup, nearestCheck, testsCalled } from "../../jobs/test-names.ts";

/** How many earlier files are looked through for a check's last result. */
const EARLIER_FILES = 30;

type Shown = Pick<Evidence, "verdict" | "checks" | "attempt">;

/** `why` is inert, and may be read in public: of the evidence it quotes only the names of checks. */
export interface Judged {
  verdict: Verdict;
  why: string;
  /** The checks whose failure confirms it. */
  failed?: string[];
}

/** Goblin's envelope, or another tool's file with a list of checks. */
const earlierSchema = z.object({
  runId: z.string().optional(),
  attempt: z.string().optional().catch(undefined),
  data: z.object({ pr: z.unknown().optional() }).catch({}),
  checks: z.array(z.object({ name: z.string(), passed: z.boolean() })),
});

interface EarlierEvidence {
  /** Earlier evidence of the same categories, newest first. Asked for only when it could change the verdict. */
  files(): Promise<{ read(): Promise<string | undefined> }[]>;
  /** The experiment's own earlier attempts prove nothing about the time before it. */
  isOwnRun(runId: string): boolean;
}

/** Those of `failed` whose last result, outside any pull request, was a failure too. */
async function failingAlready(failed: Check[], now: readonly Shown[], earlier: EarlierEvidence): Promise<Set<string>> {
  const last = new Map<string, boolean>();
  for (const file of (await earlier.files()).slice(0, EARLIER_FILES)) {
    const evidence = tryParseJson((await file.read()) ?? "", earlierSchema);
    if (!evidence || evidence.data.pr || earlier.isOwnRun(evidence.runId ?? "")) continue;
    // Another action's copy of this very run.
    if (now.some(({ attempt }) => attempt !== undefined && attempt === evidence.attempt)) continue;
    for (const { name, passed } of evidence.checks) if (!last.has(name)) last.set(name, passed);
    if (failed.every(({ name }) => last.has(name))) break;
  }
  return new Set(failed.map(({ name }) => name).filter((name) => last.get(name) === false));
}

const NAME_IT = "as `expect` in the action's front matter, and reopen the action";
const WRITE_A_TEST = `commit a test that fails if the theory holds, name it ${NAME_IT}`;

/** What became of the test, and what would settle the theory. */
const DOUBTS: Readonly<Record<Doubt, [string, string]>> = {
  broken: ["had a fixture, hook, teardown or import that failed", "mend that and reopen the action"],
  unclear: [
    "failed, but the report does not show whether in the test itself or in a hook",
    "have the test fail on an assertion of its own, and reopen the action",
  ],
  flaky: ["is flaky: it both failed and passed", "make it give one result every time, and reopen the action"],
  once: [
    "failed once, and no second run reached it",
    "look in the run's log for why (the command has to exit with a failure, and run twice within `timeout_minutes`), and reopen the action",
  ],
};

function named(name: string): string {
  return code(clip(name, 200));
}

function inconclusive(what: string, remedy: string): Judged {
  return { verdict: "inconclusive", why: `${what}. To settle it, ${remedy}.` };
}

function doubted(name: string, doubt: Doubt): Judged {
  const [what, remedy] = DOUBTS[doubt];
  return inconclusive(`${named(name)} ${what}`, remedy);
}

function missing(checks: readonly Check[], expect: string): Judged {
  const what = `No test called ${named(expect)} ran`;
  if (checks.every(({ name }) => name === EXIT_CODE)) {
    const remedy = "have the command write JUnit XML, set the step's `report` to its path, and reopen the action";
    return inconclusive(`${what}, as far as is known: no report of single tests was found`, remedy);
  }
  if (namesGroup(checks, expect)) {
    return inconclusive(
      `${named(expect)} has tests inside it, and the report gives no result of its own`,
      `name one of those ${NAME_IT}. For a node:test test with subtests, set the step's \`report\` to what \`--test-reporter=tap\` writes`,
    );
  }
  const near = nearestCheck(checks, expect);
  const remedy = `see that the test exists, loads and is not skipped, give its full name ${NAME_IT}`;
  return inconclusive(near ? `${what}. The nearest name is ${named(near.name)}` : what, remedy);
}

/** The checks of the one test that `expect` names, or why there is no such test. */
function casesOf(checks: readonly Check[], expect: string): Check[] | Judged {
  const [cases, other] = testsCalled(checks, expect);
  if (expect.toLowerCase() === EXIT_CODE || cases?.[0]?.name === EXIT_CODE) {
    return inconclusive("A command's exit code depends on much besides this theory", WRITE_A_TEST);
  }
  if (!cases) return missing(checks, expect);
  if (other) {
    const both = [cases, other].map(([first]) => named(first?.name ?? "")).join(" and ");
    return inconclusive(
      `${named(expect)} fits more than one test, such as ${both}`,
      `give a name that fits only one ${NAME_IT}`,
    );
  }
  // A runner that retries writes a test twice, and so does one that leaves the file out of two tests' names.
  const twice = [...groupBy(cases, ({ name }) => name)].find(([, results]) => results.length > 1);
  if (!twice) return cases;
  const [name, results] = twice;
  if (results.some(({ doubt }) => doubt === "broken")) return doubted(name, "broken");
  return inconclusive(
    `${named(name)} is in the report more than once, so it is flaky or two tests share the name`,
    "give it a name of its own and one result every time, and reopen the action",
  );
}

/** What an experiment says about a theory. There is a verdict only if the experiment could have gone either way. */
export async function judgePrediction(
  evidence: readonly Shown[],
  { expect, namedBy, earlier }: Pick<Tested, "expect" | "namedBy"> & { earlier: EarlierEvidence },
): Promise<Judged> {
  if (evidence.length === 0 || evidence.some(({ verdict }) => verdict === "error")) {
    const what = "The experiment could not be carried out, which says nothing about the theory";
    return inconclusive(what, "mend what stopped it and reopen the action");
  }
  if (!expect) {
    const remedy = `comment \`/goblin confirmed\` or \`/goblin refuted\` on the prediction. Or ${WRITE_A_TEST}`;
    return inconclusive("The prediction names no check, so a person has to judge this result", remedy);
  }
  const checks = evidence.flatMap((piece) => piece.checks);
  const cases = casesOf(checks, expect);
  if (!Array.isArray(cases)) return cases;

  const failed = cases.filter(({ passed, doubt }) => !passed && !doubt);
  if (failed.length > 0) {
    // The model can read earlier results, so it foretells nothing by naming a test that it saw fail.
    const old = namedBy === "model" ? await failingAlready(failed, evidence, earlier) : undefined;
    const fresh = failed.find(({ name }) => !old?.has(name));
    if (fresh)
      return {
        verdict: "confirmed",
        why: `${named(fresh.name)} failed, as predicted.`,
        failed: failed.map(({ name }) => name),
      };
    const what = `${named(expect)} failed, but it was failing already`;
    return inconclusive(what, `check that it fails because of this theory, name it ${NAME_IT}`);
  }
  const doubtful = cases.find(({ doubt }) => doubt);
  if (doubtful?.doubt) return doubted(doubtful.name, doubtful.doubt);
  if (cases.every(({ measured }) => measured)) {
    return { verdict: "refuted", why: `${named(expect)} was predicted to be past its bound, and is within it.` };
  }
  if (namedBy === "model") {
    return inconclusive(`${named(expect)} passed, but it was not written to test this theory`, WRITE_A_TEST);
  }
  if (checks.some(({ name, passed }) => name === EXIT_CODE && !passed)) {
    const what = `${named(expect)} passed, but the command failed outside its tests, as when a teardown fails`;
    return inconclusive(what, "mend that and reopen the action");
  }
  return { verdict: "refuted", why: `${named(expect)} was predicted to fail, and passed.` };
}
