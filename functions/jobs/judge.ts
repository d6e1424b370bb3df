import { stripVTControlCharacters } from "node:util";
import { EVIDENCE_FILE, FILE_LIMITS, type JobResult } from "../adapters/sandbox/job.ts";
import { messageOf } from "../base/errors.ts";
import { groupBy } from "../base/lists.ts";
import { clip, oneLine, plural } from "../base/text.ts";
import type { Check, Evidence } from "../engine/evidence.ts";
import type { ReportFile } from "./files.ts";
import { readReport } from "./reports/read.ts";
import type { TestReport } from "./reports/report.ts";
import { EXIT_CODE } from "./test-names.ts";

export const MAX_CHECKS = 10_000;
export const MAX_NAME_LENGTH = 300;
export const MAX_DETAIL_LENGTH = 2000;
/** Failed checks past this many keep their name alone. */
const MAX_DETAILS = 200;
const NAMED_FAILURES = 3;
const NO_REPORT = "No test report was found. If it writes one, set the step's report to its path.";

export interface Judgement extends Pick<Evidence, "verdict" | "summary" | "checks"> {
  /** The JSON that the script wrote in a shape of its own. */
  own?: unknown;
  /** For readers who may not see the script's output, when the summary quotes that. */
  plain?: string;
}

/** How a command says what it found. */
interface Reporting {
  evidence: "json" | "exit-code";
  failure_codes: readonly number[];
  report?: string | string[] | undefined;
}

interface FinishedJob {
  result: JobResult;
  files: ReportFile[];
  /** What a second run of the command wrote. Undefined when no verdict hangs on this job. */
  secondFiles?: ReportFile[] | undefined;
  settings: Reporting;
  category: string;
  /** Applied before any text is cut, since part of a secret is not recognised. */
  redact(text: string): string;
}

function asError(summary: string): Judgement {
  return { verdict: "error", summary, checks: [] };
}

function describeBadExit(code: number | null, { evidence }: Reporting): string {
  if (code === null) return "The script was killed.";
  if (code > 128) return `The script was killed by signal ${code - 128} (exit ${code}).`;
  if (code === 127) return "The script exited 127: a command was not found. Install it in the step's setup.";
  if (code === 126) return "The script exited 126: a command is not executable.";
  if (evidence === "json")
    return `The script exited ${code}: ${code === 2 ? "it could not do its work" : "only 0, 1 and 2 have a meaning"}.`;
  return `The script exited ${code}. If that is how it reports failed tests, add ${code} to the step's failure_codes.`;
}

/** `$EVIDENCE_FILE` and the step's `report` come first. Files that were only found are read when there is neither. */
function readReports({ files, settings, category }: FinishedJob): TestReport[] {
  const asked = files.filter(({ name }) => name === EVIDENCE_FILE || settings.report !== undefined);
  const ownFolder = files.filter(({ name }) => name.startsWith(`evidence/${category}/`));
  return ([asked, ownFolder].find((some) => some.length > 0) ?? files).flatMap(({ name, content }) => {
    try {
      return [readReport(content)];
    } catch (error) {
      const isGuess = asked.length === 0 && settings.evidence === "exit-code";
      return isGuess ? [] : [{ checks: [], fault: `The report ${clip(oneLine(name), 200)} ${messageOf(error)}.` }];
    }
  });
}

/** Within the limits, and with the failed ones first. */
function tidy(checks: Check[], redact: FinishedJob["redact"]): Check[] {
  // XML cannot hold an escape character, so pytest spells it out.
  const clean = (text: string): string => redact(stripVTControlCharacters(text.replaceAll("#x1B[", "\x1b[")));
  const short = (name: string): string => clip(oneLine(clean(name)), MAX_NAME_LENGTH);
  return checks
    .toSorted((a, b) => Number(a.passed) - Number(b.passed))
    .slice(0, MAX_CHECKS)
    .map((check, index) => ({
      ...check,
      name: short(check.name),
      ...(check.title && { title: short(check.title) }),
      detail: index < MAX_DETAILS ? clip(clean(check.detail).trim(), MAX_DETAIL_LENGTH) : "",
    }));
}

/** A failure is beyond doubt only if a second run fails in the test itself too, and a pass only if none does. */
function holdToSecondRun(checks: Check[], job: FinishedJob): Check[] {
  const { secondFiles: files, redact } = job;
  if (!files) return checks;
  const reported = readReports({ ...job, files }).flatMap((report) => report.checks);
  const second = groupBy(tidy(reported, redact), ({ name }) => name);
  return checks.map((check) => {
    if (check.doubt || check.name === EXIT_CODE) return check;
    const again = second.get(check.name);
    if (check.passed) return again?.some((it) => !it.passed && !it.doubt) ? { ...check, doubt: "flaky" } : check;
    if (!again) return { ...check, doubt: "once" };
    const doubt = again.some(({ passed }) => passed) ? "flaky" : again.find((it) => it.doubt)?.doubt;
    return doubt ? { ...check, doubt } : check;
  });
}

function describe(checks: Check[], code: number): string {
  const failed = checks.filter(({ passed }) => !passed);
  if (failed.length === 0) return `${plural(checks.length, "check")} passed.`;
  const names = failed.slice(0, NAMED_FAILURES).map(({ name }) => name);
  const more = failed.length > NAMED_FAILURES ? "; …" : ".";
  const lead = code === 0 ? "The script exited 0, though " : "";
  return `${lead}${failed.length} of ${plural(checks.length, "check")} failed: ${names.join("; ")}${more}`;
}

/** A command has failed only if it ran to its end and said so. Every other end is an error, never a finding. */
export function judge(job: FinishedJob): Judgement {
  const { result, settings, redact } = job;
  const run = result.commands.find(({ name }) => name === "run");
  if (result.fault !== undefined || !run) return asError(result.fault ?? "The script did not run.");
  const { code } = run;
  if (code === null || (code !== 0 && !settings.failure_codes.includes(code)))
    return asError(describeBadExit(code, settings));
  if (result.leftOut.report > 0) {
    const { files, bytes } = FILE_LIMITS.report;
    return asError(`The script's reports are over the limit of ${files} files and ${bytes / 2 ** 20} MB. Write less.`);
  }

  const reports = readReports(job);
  const fault = reports.find((report) => report.fault)?.fault;
  if (fault) return { ...asError(fault), plain: "The script's report gives no result." };
  if (reports.length === 0 && settings.report !== undefined) {
    return asError(`The script exited ${code} but wrote no report at ${[settings.report].flat().join(" or ")}.`);
  }
  if (reports.length === 0 && settings.evidence === "json") {
    return asError(
      `The script exited ${code} but wrote nothing to $EVIDENCE_FILE. For a plain test command, set evidence = "exit-code".`,
    );
  }

  const checks = reports.flatMap((report) => report.checks);
  const byCodeAlone = checks.length === 0;
  if (byCodeAlone || (code !== 0 && checks.every(({ passed }) => passed))) {
    checks.push({
      name: EXIT_CODE,
      passed: code === 0,
      detail: code === 0 ? "" : `Exited ${code}.\n${run.lastLines}`,
    });
  }
  const own = reports.findLast((report) => report.data !== undefined);
  const ownSummary = own?.summary?.trim();
  const asSummary = (text: string): string => clip(oneLine(redact(stripVTControlCharacters(text))), 500);
  const counted = byCodeAlone
    ? `The script ${code === 0 ? "passed" : `failed (exit ${code})`}.${reports.length === 0 ? ` ${NO_REPORT}` : ""}`
    : describe(checks, code);
  return {
    verdict: code === 0 ? "passed" : "failed",
    summary: asSummary(ownSummary || counted),
    ...(ownSummary && { plain: asSummary(counted) }),
    checks: holdToSecondRun(tidy(checks, redact), job),
    own: own?.data,
  };
}
