import * as z from "zod";
import { plural } from "../base/text.ts";
import type { Check } from "../engine/evidence.ts";
import type { Site } from "../engine/site.ts";
import { findEvidence, listEvidence, namesPiece, type TrailEntry, trailIn } from "../features/operate/evidence.ts";
import { minuteOf } from "../features/operate/times.ts";
import { parseLimit, printJson, type SiteFlags, siteOf, warnOf } from "./site.ts";
import { colorsFor, paragraph, printable, type Terminal } from "./terminal.ts";
import { cell, outcomeWord, page, table } from "./view.ts";

const MAX_CHECKS = 30;
const MAX_DETAIL_LENGTH = 600;

/** Each call, and the start of its answer. */
export function trailBlock(trail: readonly TrailEntry[], { stdout, env }: Terminal): string {
  const { bold, dim, red } = colorsFor(stdout, env);
  const width = Math.max(40, Math.min(stdout.columns || 100, 120) - 6);
  const lines = trail.flatMap(({ tool, input, output, isError }, index) => [
    `${String(index + 1).padStart(4)}  ${cell(`${tool} ${typeof input === "string" ? input : (JSON.stringify(input) ?? "")}`, width)}`,
    `      ${(isError ? red : dim)(cell(`${isError ? "error: " : ""}${output}`, width))}`,
  ]);
  return trail.length > 0 ? [bold("The model's trail"), ...lines].join("\n") : "";
}

/** Those that failed come first. */
export function checksBlock(checks: readonly Check[], { stdout, env }: Terminal): string {
  const { bold, dim, red, green } = colorsFor(stdout, env);
  const failed = checks.filter(({ passed }) => !passed);
  const lines = [...failed, ...checks.filter(({ passed }) => passed)]
    .slice(0, MAX_CHECKS)
    .flatMap(({ name, passed, detail }) => [
      `   ${passed ? green("passed") : red("failed")}  ${cell(name)}`,
      ...(detail && !passed ? [dim(paragraph(cell(detail, MAX_DETAIL_LENGTH), stdout, 11))] : []),
    ]);
  const more = checks.length > MAX_CHECKS ? [dim(`   And ${checks.length - MAX_CHECKS} more in the evidence.`)] : [];
  return checks.length > 0
    ? [bold(`${plural(checks.length, "check")}, ${failed.length} failed`), ...lines, ...more].join("\n")
    : "";
}

type EvidenceFlags = SiteFlags & { limit?: string | undefined };

const reportSchema = z.object({ report: z.string() });

async function showPiece(site: Site, name: string, flags: EvidenceFlags, terminal: Terminal): Promise<void> {
  const { stdout, env } = terminal;
  const { evidence, location } = await findEvidence(site, name);
  if (flags.json) return printJson(evidence, terminal);
  const colors = colorsFor(stdout, env);
  const { project, category, runId, commit, verdict, finishedAt } = evidence;
  const facts = [
    `${minuteOf(finishedAt)} UTC`,
    `run ${runId}`,
    commit && !commit.startsWith("folder-") && `commit ${commit.slice(0, 10)}`,
  ];
  stdout.write(
    page(
      `${colors.bold(cell(`${project}, ${category}`))}: ${outcomeWord(verdict, colors)}\n${colors.dim(cell(facts.filter(Boolean).join(" · ")))}`,
      paragraph(printable(reportSchema.safeParse(evidence.data).data?.report ?? evidence.summary), stdout),
      checksBlock(evidence.checks, terminal),
      trailBlock(trailIn(evidence), terminal),
      colors.dim(`For all of it, add --json, or open ${printable(location)}`),
    ),
  );
}

export async function evidenceCommand(
  name: string | undefined,
  flags: EvidenceFlags,
  terminal: Terminal,
): Promise<number> {
  const { stdout, env } = terminal;
  const limit = parseLimit(flags.limit);
  const site = await siteOf(flags, terminal);
  if (name !== undefined && namesPiece(name)) {
    await showPiece(site, name, flags, terminal);
    return 0;
  }
  const found = await listEvidence(site, { category: name?.replace(/\/$/, ""), limit });
  warnOf(found.faults, terminal);
  const colors = colorsFor(stdout, env);
  const names = found.evidence.map((it) => cell(site.projects.length > 1 ? `${it.project}/${it.name}` : it.name));
  const room = Math.max(30, (stdout.columns || 120) - Math.max(0, ...names.map(({ length }) => length)) - 15);
  const rows = found.evidence.map((it, index) => [
    names[index] ?? "",
    outcomeWord(it.verdict, colors),
    cell(it.summary, room),
  ]);
  const hint = `To see one: goblin evidence ${names[0]}${site.flags}${found.more ? "\nFor earlier ones, raise --limit." : ""}`;
  if (flags.json) printJson(found, terminal);
  else if (rows.length === 0) stdout.write(`There is no evidence yet. To make some: goblin start${site.flags}\n`);
  else stdout.write(page(table(["Evidence", "Verdict", "Summary"], rows, colors), colors.dim(hint)));
  return 0;
}
