import { groupBy } from "../../base/lists.ts";
import type { Check, Doubt } from "../../engine/evidence.ts";

// JUnit XML has no agreed way to say that what failed was not the test. These are the signs that each runner leaves.

/** A `<failure>` or an `<error>`. */
export interface TestFault {
  tag: string;
  type: string | undefined;
  text: string;
}

/** A `<testcase>`, with its attributes. */
export interface TestCase {
  check: Check;
  name: string;
  classname: string;
  faults: TestFault[];
}

/** A `<testsuite>`, and the range of the report's checks that lie in it. */
export interface Group {
  name: string;
  first: number;
  end: number;
}

const NODE_TYPES = /^(?:hookFailed|cancelledByParent|parentAlreadyFinished)$/;
const OUTSIDE_THE_TEST = [
  // An import.
  /^(?:E +)?(?:ModuleNotFoundError|ImportError|java\.lang\.NoClassDefFoundError)\b/m,
  /^.{0,80}Cannot find (?:module|package) /,
  // A file that Node's runner could not load.
  /cause: 'test failed', exitCode/,
  // Jest's hooks.
  /\bat _callCircusHook\b/,
  // unittest's and JUnit's.
  /(?:\bdef | in |\bat [\w.$]{1,300}\.)(?:setUp|tearDown|asyncSetUp|asyncTearDown)(?:Class|Module)?(?:\(|$)/m,
];
const VITEST_FRAME = /^ ❯ /m;
const JAVASCRIPT_FRAME = /^ +at .{1,1000}:\d+:\d+\)?$/m;
const ASSERTION = /^.{0,80}(?:AssertionError|\bexpect\(|\bassert\b|Snapshot)/;
/** What pytest, Vitest and Jest say of a test that is marked as failing, and passed. */
const PASSED_UNEXPECTEDLY =
  /^(?:\[XPASS\(strict\)\]|(?:Error: )?(?:Expect test to fail|Failing test passed even though))/;
const JEST_SUITE_FAULT = /^Test execution failure: could be caused by test hooks/;
const DEEPEST_GROUP = 10;

/** Vitest reports a hook's error as the test's own, and so does Jest once the hook has awaited something. */
function mayBeFromHook({ type, text }: TestFault): boolean {
  const isJest = type === undefined && JAVASCRIPT_FRAME.test(text);
  return isJest ? !text.includes("at _callCircusTest") : VITEST_FRAME.test(text);
}

/** What a test's own entry shows. */
export function doubtAbout(faults: readonly TestFault[]): Doubt | undefined {
  const isOutside = ({ type, text }: TestFault): boolean =>
    NODE_TYPES.test(type ?? "") || OUTSIDE_THE_TEST.some((sign) => sign.test(text));
  // pytest keeps `<error>` for fixtures. Java's runners use it for any exception but an assertion's, wherever it arose.
  if (faults.some((fault) => isOutside(fault) || (fault.tag === "error" && !fault.type))) return "broken";
  const isUnplaced = (fault: TestFault): boolean =>
    fault.tag === "error" ||
    PASSED_UNEXPECTEDLY.test(fault.text) ||
    (mayBeFromHook(fault) && !ASSERTION.test(fault.text));
  return faults.some(isUnplaced) ? "unclear" : undefined;
}

/** The file and the groups that a test of Vitest's lies in. */
function placesOf({ name, classname }: TestCase): string[] {
  const groups = name.split(" > ", DEEPEST_GROUP).slice(0, -1);
  return [classname, ...groups.map((_, depth) => groups.slice(0, depth + 1).join(" > "))];
}

/** Adds to the checks of one `<testsuite>` what only the tests beside them show. */
export function doubtNeighbours(tests: readonly TestCase[]): void {
  const failed = tests.filter(({ check }) => !check.passed);
  const unplaced = failed.filter(({ faults }) => faults.some(mayBeFromHook));
  // A hook's assertion fails every test that it serves, with one message and one stack.
  for (const alike of groupBy(unplaced, ({ check }) => check.detail).values()) {
    if (alike.length > 1) for (const { check } of alike) check.doubt ??= "unclear";
  }
  if (failed.some(({ name }) => JEST_SUITE_FAULT.test(name))) for (const { check } of tests) check.doubt = "broken";

  // Vitest reports a hook of a whole file or group as a failed test with that file's or group's name.
  const byName = new Map(unplaced.map((test) => [test.name, test]));
  for (const test of byName.size > 0 ? tests : []) {
    if (test.name === test.classname && !VITEST_FRAME.test(test.check.detail)) continue;
    for (const hook of placesOf(test).flatMap((place) => byName.get(place) ?? [])) {
      hook.check.doubt = test.check.doubt = "broken";
    }
  }
}

/** A test that failed only through its subtests is in doubt if all of those are. */
export function doubtOfParent(failedSubtests: readonly Check[]): Doubt | undefined {
  return failedSubtests.every(({ doubt }) => doubt) ? failedSubtests[0]?.doubt : undefined;
}

/**
 * Node's runner writes a test with subtests just as it writes a group, and leaves out how the test itself ended. Its
 * totals count such tests and do not count groups, so they often tell. Gives a check for each of which they do.
 */
export function parentTests(
  checks: readonly Check[],
  groups: readonly Group[],
  totals: ReadonlyMap<string, number>,
): Check[] {
  const [fail, suites] = [totals.get("fail"), totals.get("suites")];
  if (fail === undefined) return [];
  const hasFailed = ({ passed }: Check): boolean => !passed;
  const all = groups.map(({ name, first, end }) => ({ name, failed: checks.slice(first, end).filter(hasFailed) }));
  const quiet = all.filter(({ failed }) => failed.length === 0).length;
  const unexplained = fail + (totals.get("cancelled") ?? 0) - checks.filter(hasFailed).length - (all.length - quiet);
  return all.flatMap(({ name, failed }): Check[] => {
    if (failed.length === 0 && unexplained === quiet) {
      return [{ name, passed: false, detail: "It failed outside its subtests. The report does not say how." }];
    }
    if (suites !== 0) return [];
    if (failed.length === 0) return unexplained === 0 ? [{ name, passed: true, detail: "" }] : [];
    const doubt = doubtOfParent(failed);
    return [{ name, passed: false, detail: "A subtest failed.", ...(doubt && { doubt }) }];
  });
}
