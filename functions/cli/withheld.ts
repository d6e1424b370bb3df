import type { Command } from "commander";
import { plural } from "../base/text.ts";
import type { Site } from "../engine/site.ts";
import type { ProjectFinding } from "../features/operate/index.ts";
import { type SiteFlags, siteCommand, siteOf } from "./site.ts";
import { colorsFor, paragraph, printable, type Terminal } from "./terminal.ts";
import { page, printJson } from "./view.ts";

export function addWithheldCommand(program: Command, terminal: Terminal): void {
  siteCommand(program, "withheld", "Show the findings that could not be posted in public")
    .option("--all", "also those that have been decided")
    .action(async (flags) => {
      process.exitCode = await runWithheld(flags, terminal);
    });
}

async function runWithheld(flags: SiteFlags & { all?: boolean }, terminal: Terminal): Promise<number> {
  const { listWithheld } = await import("../features/operate/index.ts");
  const site = await siteOf(flags, terminal);
  const { findings, leftOut } = await listWithheld(site, { all: flags.all });
  if (flags.json) {
    printJson({ withheld: findings.map(({ citations: _remembered, ...finding }) => finding) }, terminal);
    return 0;
  }
  terminal.stdout.write(
    page(
      ...findings.map((finding) => findingBlock(finding, site, terminal)),
      findings.length === 0 && "No withheld finding waits for a decision.",
      leftOut > 0 && `${plural(leftOut, "other has", "others have")} been decided: goblin withheld --all${site.flags}`,
    ),
  );
  return 0;
}

function findingBlock(finding: ProjectFinding, site: Site, { stdout, env }: Terminal): string {
  const colors = colorsFor(stdout, env);
  const { key, project, title, probability, basis, foundAt, status, decision } = finding;
  const line = (text: string, label = ""): string =>
    paragraph(`${label && `${colors.cyan(label)} `}${printable(text)}`, stdout, 3);
  const why = basis.includes("sensitive") ? "it would help an attacker" : "it rests on a private source";
  const where = `${site.projects.length > 1 ? ` --project ${project}` : ""}${site.flags}`;
  return [
    paragraph(colors.bold(printable(title)) + colors.yellow(` ${Math.round(probability * 100)}%`), stdout),
    colors.dim(line(`${project}, ${foundAt.slice(0, 10)}. Withheld because ${why}.`)),
    line(finding.observation),
    line(finding.theory, "Theory:"),
    line(finding.places.join(", "), "See:"),
    finding.suggestedAction && line(finding.suggestedAction, "Next:"),
    decision && line(`${status}. ${decision.reason}`, "Decided:"),
    `   goblin decide ${printable(key)} dismiss|watch|actioned [REASON]${where}`,
  ]
    .filter(Boolean)
    .join("\n");
}

export function addDecideCommand(program: Command, terminal: Terminal): void {
  siteCommand(program, "decide", "Record a decision on a withheld finding")
    .argument("<key>", "as goblin withheld gives it")
    .argument("<decision>", "dismiss, watch or actioned")
    .argument("[reason...]")
    .action(async (key, decision, words, flags) => {
      process.exitCode = await runDecide({ key, decision, reason: words.join(" ") }, flags, terminal);
    });
}

async function runDecide(
  { key, decision, reason }: { key: string; decision: string; reason: string },
  flags: SiteFlags,
  terminal: Terminal,
): Promise<number> {
  const { decide, parseDecision } = await import("../features/operate/index.ts");
  const status = parseDecision(decision);
  const project = await decide(await siteOf(flags, terminal), { key, status, reason });
  if (flags.json) printJson({ project, key, status }, terminal);
  else terminal.stdout.write(`${printable(key)} is marked ${status}. It will not be posted.\n`);
  return 0;
}
