import { InputError } from "../base/errors.ts";
import { listNames, quote } from "../base/problem.ts";
import { plural } from "../base/text.ts";
import type { Site } from "../engine/site.ts";
import {
  DECISIONS,
  decideWithheld,
  isShown,
  isWaiting,
  readWithheld,
  type WithheldFinding,
} from "../issues/findings/withheld.ts";
import { printJson, type SiteFlags, siteOf } from "./site.ts";
import type { Terminal } from "./terminal.ts";
import { colorsFor, paragraph, printable } from "./terminal.ts";
import { page } from "./view.ts";

type Listed = WithheldFinding & { project: string };

async function withheldAt({ store, projects }: Site): Promise<Listed[]> {
  const lists = await Promise.all(
    projects.map(async (project) => (await readWithheld(store, project)).map((finding) => ({ ...finding, project }))),
  );
  return lists.flat().filter(isShown);
}

function findingBlock(finding: Listed, site: Site, { stdout, env }: Terminal): string {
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
    `   goblin decide ${printable(key)} ${Object.keys(DECISIONS).join("|")} [REASON]${where}`,
  ]
    .filter(Boolean)
    .join("\n");
}

export async function withheldCommand(flags: SiteFlags & { all?: boolean }, terminal: Terminal): Promise<number> {
  const site = await siteOf(flags, terminal);
  const all = await withheldAt(site);
  const findings = all.filter((finding) => flags.all || isWaiting(finding));
  if (flags.json) {
    printJson({ withheld: findings.map(({ citations: _remembered, ...finding }) => finding) }, terminal);
    return 0;
  }
  const decided = all.length - findings.length;
  terminal.stdout.write(
    page(
      ...findings.map((finding) => findingBlock(finding, site, terminal)),
      findings.length === 0 && "No withheld finding waits for a decision.",
      decided > 0 && `${plural(decided, "other has", "others have")} been decided: goblin withheld --all${site.flags}`,
    ),
  );
  return 0;
}

export async function decideCommand(
  { key, decision, reason }: { key: string; decision: string; reason: string[] },
  flags: SiteFlags,
  terminal: Terminal,
): Promise<number> {
  const [, status] =
    Object.entries(DECISIONS).find((words) => words.some((word) => word === decision.toLowerCase())) ?? [];
  if (!status)
    throw new InputError(`${quote(decision)} is not a decision. Use one of ${listNames(Object.keys(DECISIONS))}.`);
  const site = await siteOf(flags, terminal);
  const holders = (await withheldAt(site)).filter((finding) => finding.key === key).map(({ project }) => project);
  if (holders.length > 1) {
    throw new InputError(`Several projects have that finding: ${listNames(holders)}. Choose one with --project.`);
  }
  const [project] = holders;
  if (project === undefined) {
    const hint = /^#?\d+$/.test(key)
      ? "To decide on an issue, comment on it."
      : `For the keys: goblin withheld --all${site.flags}`;
    throw new InputError(`No withheld finding has the key ${quote(key)}. ${hint}`);
  }
  await site.prepare();
  await decideWithheld({ store: site.store, project }, { key, status, at: site.clock.now(), reason: reason.join(" ") });
  if (flags.json) printJson({ project, key, status }, terminal);
  else terminal.stdout.write(`${printable(key)} is marked ${status}. It will not be posted.\n`);
  return 0;
}
