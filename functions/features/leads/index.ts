import { oneLine } from "../../base/text.ts";
import type { Citation, Finding } from "../../issues/findings/finding.ts";
import { doneObjectives } from "./done-objectives.ts";
import { endOfLife } from "./end-of-life.ts";
import { type LeadInput, type LeadRule, LookupsSpentError } from "./lead.ts";
import { missingScripts } from "./missing-scripts.ts";
import { removedPaths } from "./removed-paths.ts";
import { staleReviews } from "./stale-reviews.ts";
import { staleWatches } from "./stale-watches.ts";
import { unrunTests } from "./unrun-tests.ts";
import { weakEvidence } from "./weak-evidence.ts";

export { findDocuments, unreadDocuments } from "./documents.ts";
export { type ContextDocument, LookupsSpentError, type Watch } from "./lead.ts";
export { reportStateOf } from "./weak-evidence.ts";

/** Biggest first: false claims, then blind spots, then risks, then drift in the docs. */
const RULES: readonly LeadRule[] = [
  doneObjectives,
  weakEvidence,
  unrunTests,
  endOfLife,
  missingScripts,
  removedPaths,
  staleReviews,
  staleWatches,
];

/** The findings that code alone can be sure of. */
export async function findLeads(input: LeadInput): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const rule of RULES) {
    try {
      findings.push(...(await rule(input)));
    } catch (error) {
      if (!(error instanceof LookupsSpentError)) throw error;
    }
  }
  return withOwnPassages(findings);
}

/** The check takes two findings that cite one passage for duplicates, so a passage stays with the bigger finding. */
function withOwnPassages(findings: readonly Finding[]): Finding[] {
  const taken = new Set<string>();
  const passage = ({ source, ref, quote }: Citation): string => `${source} ${ref} ${oneLine(quote)}`;
  return findings.flatMap((finding) => {
    const citations = finding.citations.filter((citation) => !taken.has(passage(citation)));
    for (const citation of citations) taken.add(passage(citation));
    return citations.length > 0 ? [{ ...finding, citations }] : [];
  });
}
