import type { Entry, History } from "../../ledger/history.ts";
import { type Checked, FALSE_CITATION, faultOfForm, tidy } from "../gate/check.ts";
import { type GateRules, gate } from "../gate/gate.ts";
import { UNCHECKED } from "../gate/opinion.ts";
import type { Proof } from "../gate/proof.ts";
import { Quotable } from "../gate/quotable.ts";
import type { Finding } from "../plan.ts";
import { type Fate, fateOf, type Tape } from "./tape.ts";

const NEVER_VERIFIED = "Its form passes now, but the run never checked its citations.";

export type Rejudged = Fate | { outcome: "unknown"; reason: string };

function historyOn({ issues, isPublic }: Tape): History {
  const entries = new Map<number, Entry>();
  const predictions = issues
    .toSorted((a, b) => a.issue.number - b.issue.number)
    .flatMap(({ issue, marker, status, trusted }) => {
      const entry = { issue, marker, trusted, comments: [] };
      entries.set(issue.number, entry);
      return status ? [{ ...entry, status, reason: "", settled: undefined }] : [];
    });
  return { isPublic, entries, predictions, trusts: () => false };
}

function checkOn(tape: Tape, findings: readonly Finding[]): Checked[] {
  const texts = tape.excerpts.map((excerpt) => new Quotable(excerpt));
  return findings.map(tidy).map((finding, place): Checked => {
    const { fate, proofs: recorded, otherCases, isInternal } = tape.findings[place] ?? {};
    const fault = faultOfForm(finding, place);
    if (fault) return { finding, fault };
    if (!recorded) return { finding, fault: fate?.reason?.startsWith(FALSE_CITATION) ? fate.reason : NEVER_VERIFIED };
    const proofs: Proof[] = [];
    for (const { excerpt, ...citation } of recorded) {
      const text = excerpt === undefined ? undefined : texts[excerpt];
      const span = text?.find(citation.quote);
      if (text && !span) return { finding, fault: `${FALSE_CITATION} The quote is not in ${citation.ref}.` };
      proofs.push({ ...citation, ...(text && span && { found: { text, span } }) });
    }
    return { finding, proofs, otherCases, isInternal };
  });
}

/** Today's gate, on a plan and what its run recorded. */
export function rejudge(findings: readonly Finding[], { tape, rules }: { tape: Tape; rules: GateRules }): Rejudged[] {
  return gate(checkOn(tape, findings), historyOn(tape), rules).fates.map((fate) => {
    if (fate === NEVER_VERIFIED) return { outcome: "unknown", reason: fate };
    if (fate !== UNCHECKED) return fateOf(fate);
    return { outcome: "unknown", reason: "It passes the gate, and would need a verdict from the second opinion." };
  });
}
