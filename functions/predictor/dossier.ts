import { clipBytes, oneLine } from "../base/text.ts";
import { splitMarker } from "../ledger/marker.ts";
import type { Sound } from "./gate/check.ts";
import type { Known } from "./gate/memory.ts";
import { type Proof, placeOf } from "./gate/proof.ts";

const SHARES = { claim: 0.25, citations: 0.55, issues: 0.2 };
/** The defect comes first, and gets this many times the room of a citation that supports it. */
const DEFECT_WEIGHT = 3;
const MOST_CITATIONS = 8;
const LINES_AROUND = 40;

function citationText(proof: Proof, bytes: number): string {
  const { source, ref, quote, found } = proof;
  if (source === "absent") return clipBytes(`### Nothing matches ${ref}`, bytes);
  if (source === "search") return clipBytes(`### No match for ${quote} in ${ref}`, bytes);
  if (!found) return clipBytes(`### ${ref} (a search returned this address; its text was not checked)`, bytes);
  const head = clipBytes(`### ${source} ${placeOf(proof)}, quoting: ${oneLine(quote)}`, Math.floor(bytes / 4));
  const room = bytes - Buffer.byteLength(head);
  const characters = Math.max(0, Math.floor((room - quote.length) / 2));
  return `${head}\n${clipBytes(found.text.excerpt([found.span], { lines: LINES_AROUND, characters }), room)}`;
}

function issueText({ entry: { issue, trusted }, status }: Known): string {
  const fate = [issue.state, status, !trusted && !status && "by a stranger"].filter(Boolean).join(", ");
  return `### Existing issue #${issue.number} (${fate}): ${issue.title}\n${oneLine(splitMarker(issue.body).text)}`;
}

/** One finding as the second opinion sees it, in about `bytes`: the claim, what it cites in place, and its neighbours. */
export function dossier({ finding, proofs }: Sound, { nearest, bytes }: { nearest: Known[]; bytes: number }): string {
  const { key, title, theory, observation, suggestedAction } = finding;
  const claim = `## ${key}\nTitle: ${title}\nTheory: ${theory}\nObservation: ${observation}\nSuggests: ${suggestedAction}`;
  const shown = proofs.slice(0, MOST_CITATIONS);
  const each = Math.floor((bytes * SHARES.citations) / (shown.length - 1 + DEFECT_WEIGHT));
  return [
    clipBytes(claim, Math.floor(bytes * SHARES.claim)),
    ...shown.map((proof, place) => citationText(proof, place === 0 ? DEFECT_WEIGHT * each : each)),
    ...nearest.map((known) => clipBytes(issueText(known), Math.floor((bytes * SHARES.issues) / nearest.length))),
  ].join("\n\n");
}
