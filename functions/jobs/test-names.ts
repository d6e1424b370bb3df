import { groupBy } from "../base/lists.ts";
import type { Check } from "../engine/evidence.ts";

/** The check that stands for a whole command, when no test in a report accounts for how it ended. */
export const EXIT_CODE = "exit code";

type Named = Pick<Check, "name" | "title">;

const JAVASCRIPT_FILE = /\.[cm]?[jt]sx?$/;
/** `half[3-1.5]`, `pays [chromium]`, `half(int)[2]`. The first group is the name without its case. */
const WITH_CASE = /^(?:([\w.]+)\(.*\)(?:\[\d+\])?|([^[]*[^[ ]) ?\[.*\])$/;
/** What runners put between the parts of an id, as in `cart.py::Cart::adds`, `Cart#adds` and `cart.js:9:3 › adds`. */
const LAST_SEPARATOR = /(?:\.py|:\d{1,9}:\d{1,9})?(?: ?(?:›|>|::) ?|[#./ ])$/;

/** The folders, file, classes and groups that a check lies in, outermost first, and then its bare name. */
function partsOf(name: string): string[] {
  const [first = "", ...rest] = name.split(" › ");
  if (rest.length === 0) return [first];
  const path = first.includes(" ") ? [first] : first.split(/::|[./]/);
  return [...path, ...(JAVASCRIPT_FILE.test(first) ? rest.flatMap((part) => part.split(" > ")) : rest)];
}

/** Whether `wanted` is the last few of the parts, each of them whole. */
function endsIn(parts: readonly string[], wanted: string): boolean {
  let rest = wanted;
  for (const part of parts.toReversed()) {
    if (rest === part) return true;
    if (!rest.endsWith(part)) return false;
    const before = rest.slice(0, rest.length - part.length);
    rest = before.replace(LAST_SEPARATOR, "");
    if (rest === before) return false;
  }
  return false;
}

/** The test that `wanted` means by this check, if it fits. A test's parameter cases all give the same. */
function testMeant({ name, title }: Named, wanted: string, spell: (text: string) => string): string | undefined {
  const parts = partsOf(name).map(spell);
  if (spell(name) === wanted || endsIn(parts, wanted) || (title && spell(title) === wanted)) return name;
  const [, call, indexed] = WITH_CASE.exec(parts.at(-1) ?? "") ?? [];
  const whole = [...parts.slice(0, -1), call ?? indexed ?? ""];
  return whole.at(-1) && endsIn(whole, wanted) ? `cases of ${whole.join(" › ")}` : undefined;
}

function plain(text: string): string {
  return text.normalize().toLowerCase();
}

/**
 * The tests that `expect` fits, each as the checks of its cases. It fits by a full name, a bare name or a runner's id,
 * and never by some of a name's words. Letter case counts only where it tells two tests apart.
 */
export function testsCalled<T extends Named>(checks: readonly T[], expect: string): T[][] {
  const unquoted = expect.replace(/^`(.+)`$|^\.\//, "$1");
  for (const spell of [(text: string): string => text, plain]) {
    const wanted = spell(unquoted);
    const tests = groupBy(checks, (check) => testMeant(check, wanted, spell) ?? "");
    const others = tests.get("") ?? [];
    tests.delete("");
    if (tests.size === 0) continue;
    // Most of Jest's names do not show where the bare name begins, so one that ends alike may be a namesake.
    const isByTitle = checks.some(({ title }) => title && spell(title) === wanted);
    const namesakes = isByTitle ? others.filter(({ name }) => spell(name).endsWith(` ${wanted}`)) : [];
    return [...tests.values(), ...namesakes.map((check) => [check])];
  }
  return [];
}

/** Whether `expect` names what some of the checks lie in: a group, or a test with subtests. */
export function namesGroup(checks: readonly Named[], expect: string): boolean {
  const parents = checks.map(({ name }) => ({ name: partsOf(name).slice(0, -1).join(" › ") }));
  return testsCalled(parents, expect).length > 0;
}

/** A check that someone who wrote `expect` may have meant. It is only ever suggested. */
export function nearestCheck<T extends Named>(checks: readonly T[], expect: string): T | undefined {
  const wanted = plain(expect.split(/ [›>] |::/).at(-1) ?? "");
  const near = checks.filter(({ name }) => plain(name).includes(wanted));
  return near.find(({ name }) => plain(name).endsWith(wanted)) ?? near[0];
}
