import * as z from "zod";
import { daysBetween } from "../../base/clock.ts";
import { groupBy, unique } from "../../base/lists.ts";
import { parseJson, tryParseJson } from "../../base/schema.ts";
import type { EvidenceItem } from "../../issues/evidence-list.ts";
import type { Citation } from "../../issues/findings/finding.ts";
import { textOf } from "./files.ts";
import { code, type LeadInput, type LeadRule, lead, listed, preferNew } from "./lead.ts";

const KEY = "weak-evidence";
const STALE_DAYS = 14;
/** A single report does not show how often its job runs, so it is given longer. */
const STALE_DAYS_ALONE = 30;
const RECENT_REPORTS = 6;
const MAX_CATEGORIES = 50;
const MAX_DESCRIBED = 8;
const STATES = ["failing", "unreadable", "empty", "stale"] as const;

const checksSchema = z.object({ checks: z.array(z.object({ name: z.string(), passed: z.boolean() })) });

type Dated = EvidenceItem & { date: string };
interface Fault {
  category: string;
  state: (typeof STATES)[number];
  sentence: string;
  citation: Citation;
}

/** Evidence that is failing, empty or stale, as one finding. A project that keeps none is not asked for any. */
export const weakEvidence: LeadRule = async (input) => {
  const dated = input.evidence.filter((item): item is Dated => item.date !== undefined);
  const found = await placeholderFolders(input);
  const allOld = dated.every((item) => daysBetween(item.date, input.now) > STALE_DAYS_ALONE);
  for (const reports of [...groupBy(dated, (item) => item.category).values()].slice(0, MAX_CATEGORIES)) {
    const fault = await faultOf(reports, { ...input, allOld });
    if (fault) found.push(fault);
  }
  const faults = preferNew(
    await Promise.all(found.map(async (fault) => ({ ...fault, isOld: await input.wasRaised(KEY, fault.citation) }))),
  );
  if (faults.length === 0) return [];

  faults.sort((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state) || a.category.localeCompare(b.category));
  const names = faults.map((fault) => fault.category);
  const categories = listed(names, 3);
  const states = unique(faults.map((fault) => fault.state));
  const actions = {
    failing: "Fix what the failing check reports, and run it again.",
    unreadable: "Make the job write plain JSON, so that its result can be read.",
    empty: "Find out why the job records nothing.",
    stale: "Restart the job that stopped, or remove its reports if it was retired.",
  };
  return [
    lead({
      key: KEY,
      kind: "gap",
      title: `The ${categories} evidence is ${states.join(" or ")}`,
      observation: faults
        .slice(0, MAX_DESCRIBED)
        .map((fault) => fault.sentence)
        .join(" "),
      theory: `There is no current, passing result for ${categories}, so a fault there can ship unnoticed.`,
      probability: states.includes("failing") ? 0.75 : 0.6,
      suggestedAction: states.map((state) => actions[state]).join(" "),
      citations: faults.map((fault) => fault.citation),
    }),
  ];
};

async function faultOf(
  reports: [Dated, ...Dated[]],
  { now, isKnownToFail, allOld }: Pick<LeadInput, "now" | "isKnownToFail"> & { allOld: boolean },
): Promise<Fault | undefined> {
  const [{ category, ref, date }] = reports;
  const text = await reports[0].read();
  if (text === undefined) return undefined;
  const fault = (state: Fault["state"], says: string, quote: string): Fault => ({
    category,
    state,
    sentence: `The newest ${code(category)} report, ${code(ref)}, ${says}.`,
    citation: { source: "evidence", ref, quote },
  });

  const verdict = reportStateOf(text);
  if (verdict.state === "empty") return fault("empty", "is empty", verdict.quote);
  if (verdict.state === "unreadable") return fault("unreadable", "is not valid JSON", verdict.quote);
  const failed = tryParseJson(text, checksSchema)?.checks.filter(({ passed }) => !passed) ?? [];
  const isRaised = failed.length > 0 && failed.every(({ name }) => isKnownToFail(name));
  if (verdict.state === "failing" && !isRaised) return fault("failing", `says ${code(verdict.quote)}`, verdict.quote);

  const days = unique(reports.map((report) => report.date)).slice(0, RECENT_REPORTS);
  const gaps = days.slice(1).map((day, index) => daysBetween(day, new Date(days[index] ?? day)));
  // A lone report beside fresh ones was a single experiment, not a job that stopped.
  const stale = gaps.length === 0 ? allOld : daysBetween(date, now) > Math.max(STALE_DAYS, 2 * Math.max(...gaps));
  return stale ? fault("stale", `dates from ${date}, and none has followed it`, openingOf(text)) : undefined;
}

/** Folders that were set up for evidence and hold only a placeholder. */
async function placeholderFolders({ repo, evidence }: LeadInput): Promise<Fault[]> {
  const paths = (await repo.paths()).filter((path) => /^evidence\/[^/]+\//.test(path));
  const filled = new Set(["predictor", ...evidence.map((item) => item.category)]);
  // Read, not searched: it is often left out of the archive.
  const ignored = paths.length > 0 ? await textOf(repo, ".gitignore") : undefined;
  if (ignored === undefined || ignored.includes("evidence")) return [];
  return [...groupBy(paths, (path) => path.split("/")[1] ?? "")]
    .filter(([category, files]) => !filled.has(category) && files.every((path) => /\/\.(git)?keep$/.test(path)))
    .slice(0, MAX_CATEGORIES)
    .map(([category]) => ({
      category,
      state: "empty",
      sentence: `${code(`evidence/${category}/`)} holds a placeholder and no report.`,
      citation: { source: "absent", ref: `evidence/${category}/*.json`, quote: "" },
    }));
}

type ReportState = { state: "empty" | "failing" | "unreadable"; quote: string } | { state: "sound" };

const MAX_QUOTED_LINE = 240;
const FAILED = /^(fail(ed|ure|ing)?|error(ed)?)[.!]?$/i;
const recordSchema = z.record(z.string(), z.unknown());

/** Reads a report of any shape. Only its own top-level verdict counts: a nested failure may be an expected one. */
export function reportStateOf(text: string): ReportState {
  if (/^(\{\s*\}|\[\s*\]|null)?$/.test(text.trim())) return { state: "empty", quote: text.trim() };
  const report = parseJson(text);
  // One JSON value a line is a log, which has no verdict of its own.
  if (report === undefined && parseJson(text.trim().split("\n", 1).join()) === undefined) {
    return { state: "unreadable", quote: openingOf(text) };
  }
  const fields = Object.entries(recordSchema.safeParse(report).data ?? {});
  const find = (name: RegExp, type: string): [string, unknown] | undefined =>
    fields.find(([key, value]) => name.test(key) && typeof value === type);

  const stated =
    find(/^verdict$/i, "string") ??
    find(/^(passed|pass|ok|success)$/i, "boolean") ??
    find(/^(outcome|conclusion|result)$/i, "string") ??
    find(/^status$/i, "string") ??
    find(/^(failed|failures)$/i, "number");
  if (!stated) return { state: "sound" };
  const [key, value] = stated;
  const failing =
    typeof value === "number" ? value > 0 : value === false || FAILED.test(String(value).normalize("NFKC").trim());
  if (!failing) return { state: "sound" };

  const field = new RegExp(`"${key}"\\s*:\\s*("(?:[^"\\\\]|\\\\.){0,100}"|[\\w.]+)`, "g");
  const quote = [...text.matchAll(field)].find((match) => parseJson(match[1] ?? "") === value)?.[0];
  return { state: "failing", quote: quote ?? openingOf(text) };
}

/** Something to cite a report by when no one field is at fault. */
function openingOf(text: string): string {
  return text
    .trim()
    .slice(0, MAX_QUOTED_LINE)
    .replace(/(?<=\S)\s+\S*$/, "");
}
