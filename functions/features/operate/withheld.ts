import { InputError } from "../../base/errors.ts";
import { listNames, quote } from "../../base/problem.ts";
import type { ReadOnlySite, Site } from "../../engine/site.ts";
import {
  DECISIONS,
  decideWithheld,
  isShown,
  isWaiting,
  readWithheld,
  type WithheldFinding,
} from "../../issues/findings/withheld.ts";

export type ProjectFinding = WithheldFinding & { project: string };
type Decided = (typeof DECISIONS)[keyof typeof DECISIONS];

/** Those that wait for a decision, or `all`. */
export async function listWithheld(
  { store, projects }: ReadOnlySite,
  { all }: { all: boolean | undefined },
): Promise<{ findings: ProjectFinding[]; leftOut: number }> {
  const lists = await Promise.all(
    projects.map(async (project) => (await readWithheld(store, project)).map((finding) => ({ ...finding, project }))),
  );
  const shown = lists.flat().filter(isShown);
  const findings = all ? shown : shown.filter(isWaiting);
  return { findings, leftOut: shown.length - findings.length };
}

/** Takes "dismiss" or "dismissed" alike. */
export function parseDecision(text: string): Decided {
  const [, status] = Object.entries(DECISIONS).find((words) => words.some((word) => word === text.toLowerCase())) ?? [];
  if (status) return status;
  throw new InputError(`${quote(text)} is not a decision. Use one of ${listNames(Object.keys(DECISIONS))}.`);
}

/** Returns the project that has the finding. */
export async function decide(site: Site, decision: { key: string; status: Decided; reason: string }): Promise<string> {
  const { key } = decision;
  const { findings } = await listWithheld(site, { all: true });
  const holders = findings.filter((finding) => finding.key === key).map(({ project }) => project);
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
  await decideWithheld({ store: site.store, project }, { ...decision, at: site.clock.now() });
  return project;
}
