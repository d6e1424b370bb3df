import { expect, onTestFinished } from "vitest";
import { localSource } from "../../functions/adapters/repo/local.ts";
import { pathMatcher } from "../../functions/adapters/repo/match.ts";
import { folderStore } from "../../functions/adapters/store/folder.ts";
import { oneLine } from "../../functions/base/text.ts";
import { findDocuments } from "../../functions/features/leads/documents.ts";
import { findLeads } from "../../functions/features/leads/index.ts";
import type { LeadInput } from "../../functions/features/leads/lead.ts";
import { listEvidence } from "../../functions/issues/evidence-list.ts";
import { type Citation, findingSchema } from "../../functions/issues/findings/finding.ts";
import { type Files, tempFolder } from "../support/files.ts";

const NOW = new Date("2026-12-25T06:00:00Z");

export async function openRepo(project: Files | string) {
  const folder = typeof project === "string" ? project : tempFolder(project);
  const source = await localSource({ folder, scratchFolder: tempFolder() });
  const repo = await source.open(await source.pin());
  onTestFinished(() => repo.close());
  return repo;
}

export async function inputOf(project: Files | string): Promise<LeadInput> {
  const repo = await openRepo(project);
  const documents = await findDocuments({ main: repo, ops: undefined, extra: [] });
  const evidence = await listEvidence({ store: folderStore(tempFolder()), project: "p", main: repo, ops: undefined });
  return {
    repo,
    log: repo.log,
    documents,
    evidence,
    issues: [],
    watches: [],
    wasRaised: async () => false,
    isKnownToFail: () => false,
    now: NOW,
  };
}

/** The leads of a project, after checking that each is well formed and that every citation is true. */
export async function leadsOf(project: Files | string, overrides: Partial<LeadInput> = {}) {
  const input = { ...(await inputOf(project)), ...overrides };
  const findings = await findLeads(input);
  for (const finding of findings) {
    expect(findingSchema.parse(finding)).toEqual(finding);
    expect(finding.citations.length).toBeGreaterThan(0);
    expect(finding.citations.length).toBeLessThanOrEqual(8);
    for (const citation of finding.citations) expect(await holds(citation, input), JSON.stringify(citation)).toBe(true);
  }
  return findings;
}

export async function titlesOf(project: Files | string, overrides: Partial<LeadInput> = {}) {
  return (await leadsOf(project, overrides)).map((finding) => finding.title);
}

async function holds({ source, ref, quote }: Citation, { repo, evidence, issues, watches }: LeadInput) {
  const within = (text?: string) => text !== undefined && oneLine(text).includes(oneLine(quote));
  if (source === "absent") return !(await repo.paths()).some(pathMatcher(ref));
  if (source === "commit") return within((await repo.log?.get(ref))?.message);
  if (source === "evidence") return within(await evidence.find((item) => item.ref === ref)?.read());
  if (source === "issue") {
    return within([...issues, ...watches.map((watch) => watch.issue)].find((each) => `#${each.number}` === ref)?.title);
  }
  if (source === "search") {
    const result = await repo.search({ pattern: quote, under: ref, limit: 1 });
    return result.filesSearched > 0 && result.matches.length === 0;
  }
  const file = await repo.read(ref);
  return quote !== "" && file.status === "text" && within(file.text);
}

export function issue(number: number, title: string, state: "open" | "closed" = "open") {
  const at = "2026-12-01T00:00:00.000Z";
  return { number, title, state, body: "", labels: [], author: "test", url: "", createdAt: at, updatedAt: at };
}
