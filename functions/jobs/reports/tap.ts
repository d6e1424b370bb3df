import { MAX_JSON_DEPTH } from "../../base/schema.ts";
import type { Check } from "../../engine/evidence.ts";
import { doubtAbout, doubtOfParent } from "./junit-runners.ts";
import { nameWithin, refuseTooManyChecks, type TestReport } from "./report.ts";

// TAP as Node's runner writes it. Unlike its JUnit XML, this says how a test with subtests, or a group, itself ended.

/** A subtest is indented four spaces further than its parent, and its result comes before the parent's. */
const START = /^( *)# Subtest: (.*)$/;
const RESULT = /^( *)(not )?ok \d+(?: - (.*))?$/;
/** A `#` in a name is escaped, so this is never part of one. */
const LEFT_OUT = / # (?:SKIP|TODO)\b/i;

function unescaped(name = ""): string {
  return name.replace(/\\([\\#])/g, "$1");
}

/** The lines of the YAML block that starts at `from`, if one does, without their indentation. */
function blockAt(lines: readonly string[], from: number, indent: string): string[] {
  if (lines[from] !== `${indent}---`) return [];
  const end = lines.indexOf(`${indent}...`, from);
  if (end < 0) throw new Error("is TAP that was cut short");
  return lines.slice(from + 1, end).map((line) => line.slice(indent.length));
}

function failure(name: string, block: readonly string[], subtests: readonly Check[]): Check {
  const field = (key: string): number => block.findIndex((line) => line.startsWith(`${key}: `));
  const type = block[field("failureType")]?.split("'")[1];
  const detail = block
    .slice(Math.max(0, field("error")))
    .join("\n")
    .replace(/^error: (?:\|-\s+)?/, "");
  let doubt = doubtAbout([{ tag: "failure", type, text: detail }]);
  if (type === "subtestsFailed") doubt = doubtOfParent(subtests.filter(({ passed }) => !passed));
  // Another runner's TAP does not say what failed.
  if (type === undefined) doubt = "unclear";
  // This entry stands for a whole file, whose process failed.
  if (field("exitCode") >= 0) doubt = "broken";
  return { name, passed: false, detail, ...(doubt && { doubt }) };
}

/** A skipped test is no check, and nor is a group unless it broke. Throws an Error whose message completes "The report ...". */
export function readTap(text: string): TestReport {
  const lines = text.split("\n");
  const checks: Check[] = [];
  /** The tests that are under way, outermost first, each with the place of its first subtest in `checks`. */
  const open: { name: string; first: number }[] = [];
  for (let at = 0; at < lines.length; at++) {
    const [start, result] = [START.exec(lines[at] ?? ""), RESULT.exec(lines[at] ?? "")];
    const indent = (start ?? result)?.[1];
    if (indent === undefined) continue;
    const depth = Math.floor(indent.length / 4);
    if (depth > MAX_JSON_DEPTH) throw new Error(`is nested more than ${MAX_JSON_DEPTH} levels deep`);
    const name = nameWithin(open[depth - 1]?.name ?? "", unescaped(start ? start[2] : result?.[3]));
    if (!result) {
      open[depth] = { name, first: checks.length };
      continue;
    }

    const subtests = checks.slice(open[depth]?.first ?? checks.length);
    open.length = depth;
    const block = blockAt(lines, at + 1, `${indent}  `);
    at += block.length;
    if (LEFT_OUT.test(result[0])) continue;
    const check = result[2] ? failure(name, block, subtests) : { name, passed: true, detail: "" };
    const hookFailed = block.includes("failureType: 'hookFailed'");
    if (hookFailed) for (const subtest of subtests) subtest.doubt = "broken";
    if (hookFailed || !block.includes("type: 'suite'")) refuseTooManyChecks(checks.push(check));
  }
  return { checks };
}
