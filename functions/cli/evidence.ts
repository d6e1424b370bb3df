import type { Command } from "commander";
import { minuteOf } from "../base/clock.ts";
import { plural } from "../base/text.ts";
import type { Check } from "../engine/evidence.ts";
import type { Site } from "../engine/site.ts";
import type { EvidenceList, FoundEvidence, RecordedCall } from "../features/operate/index.ts";
import { LIMIT_OPTION, parseLimit, type SiteFlags, siteCommand, siteOf } from "./flags.ts";
import { printable, type Screen, type Terminal } from "./terminal.ts";
import { cell, openScreen, outcomeWord, page, printJson, table, warnOf } from "./view.ts";

const MAX_CHECKS = 30;
const MAX_DETAIL_LENGTH = 600;

type EvidenceFlags = SiteFlags & { limit?: string | undefined };

export function addEvidenceCommand(program: Command, terminal: Terminal): void {
  siteCommand(program, "evidence", "List evidence, or show one piece")
    .argument("[name]", "a category to list, or a piece such as predictor/2026-12-25")
    .option(...LIMIT_OPTION)
    .action(async (name, flags) => runEvidence(name, flags, await openScreen(terminal)));
}

async function runEvidence(name: string | undefined, flags: EvidenceFlags, screen: Screen): Promise<void> {
  const { findEvidence, listEvidence, namesPiece } = await import("../features/operate/index.ts");
  const limit = parseLimit(flags.limit);
  const site = await siteOf(flags, screen);
  if (name !== undefined && namesPiece(name)) {
    const found = await findEvidence(site, name);
    if (flags.json) printJson(found.evidence, screen);
    else screen.stdout.write(describePiece(found, screen));
  } else {
    const list = await listEvidence(site, { category: name?.replace(/\/$/, ""), limit });
    warnOf(list.faults, screen);
    if (flags.json) printJson(list, screen);
    else screen.stdout.write(describeList(list, site, screen));
  }
}

function describeList({ evidence, more }: EvidenceList, site: Site, screen: Screen): string {
  if (evidence.length === 0) return `There is no evidence yet. To make some: goblin start${site.flags}\n`;
  const { stdout, colors } = screen;
  const names = evidence.map((it) => cell(site.projects.length > 1 ? `${it.project}/${it.name}` : it.name));
  const room = Math.max(30, (stdout.columns || 120) - Math.max(0, ...names.map(({ length }) => length)) - 15);
  const rows = evidence.map((it, index) => [
    names[index] ?? "",
    outcomeWord(it.verdict, colors),
    cell(it.summary, room),
  ]);
  const hint = `To see one: goblin evidence ${names[0]}${site.flags}${more ? "\nFor earlier ones, raise --limit." : ""}`;
  return page(table(["Evidence", "Verdict", "Summary"], rows, screen), colors.dim(hint));
}

function describePiece({ evidence, location, text, trail }: FoundEvidence, screen: Screen): string {
  const { colors, paragraph } = screen;
  const { project, category, runId, commit, verdict, finishedAt } = evidence;
  const facts = [
    `${minuteOf(finishedAt)} UTC`,
    `run ${runId}`,
    commit && !commit.startsWith("folder-") && `commit ${commit.slice(0, 10)}`,
  ];
  return page(
    `${colors.bold(cell(`${project}, ${category}`))}: ${outcomeWord(verdict, colors)}\n${colors.dim(cell(facts.filter(Boolean).join(" · ")))}`,
    paragraph(printable(text)),
    checksBlock(evidence.checks, screen),
    trailBlock(trail, screen),
    colors.dim(`For all of it, add --json, or open ${printable(location)}`),
  );
}

/** Each call, and the start of its answer. */
export function trailBlock(trail: readonly RecordedCall[], { stdout, colors }: Screen): string {
  const { bold, dim, red } = colors;
  const width = Math.max(40, Math.min(stdout.columns || 100, 120) - 6);
  const lines = trail.flatMap(({ tool, input, output, isError }, index) => [
    `${String(index + 1).padStart(4)}  ${cell(`${tool} ${typeof input === "string" ? input : (JSON.stringify(input) ?? "")}`, width)}`,
    `      ${(isError ? red : dim)(cell(`${isError ? "error: " : ""}${output}`, width))}`,
  ]);
  return trail.length > 0 ? [bold("The model's trail"), ...lines].join("\n") : "";
}

/** Those that failed come first. */
export function checksBlock(checks: readonly Check[], { colors, paragraph }: Screen): string {
  const { bold, dim, red, green } = colors;
  const failed = checks.filter(({ passed }) => !passed);
  const lines = [...failed, ...checks.filter(({ passed }) => passed)]
    .slice(0, MAX_CHECKS)
    .flatMap(({ name, passed, detail }) => [
      `   ${passed ? green("passed") : red("failed")}  ${cell(name)}`,
      ...(detail && !passed ? [dim(paragraph(cell(detail, MAX_DETAIL_LENGTH), 11))] : []),
    ]);
  const more = checks.length > MAX_CHECKS ? [dim(`   And ${checks.length - MAX_CHECKS} more in the evidence.`)] : [];
  return checks.length > 0
    ? [bold(`${plural(checks.length, "check")}, ${failed.length} failed`), ...lines, ...more].join("\n")
    : "";
}
