import type { Tracker } from "../../../adapters/forge/forge.ts";
import { clip, oneLine } from "../../../base/text.ts";
import { linesOf, placeOf, remember, type VerifiedCitation } from "../../../issues/findings/verified.ts";
import { code, codeBlock, inertLine, inertText, inertTitle } from "../../../issues/inert.ts";
import { LABELS } from "../../../issues/labels.ts";
import type { Filing } from "../../../issues/ledger.ts";
import type { Marker } from "../../../issues/marker.ts";
import type { Accepted, Experiment } from "../check/select.ts";

const MAX_OBSERVATION_LENGTH = 4000;
const MAX_FIELD_LENGTH = 2000;
const MAX_QUOTE_LENGTH = 240;
const MAX_BLOCK_LENGTH = 800;

/** What every issue of one run has in common. */
export interface RunDetails {
  runId: string;
  commit: string;
  analyst: string;
  /** A hash. */
  prompt: string;
  costUsd: number | null;
  links: Pick<Tracker, "fileUrl" | "commitUrl">;
}

function urlOf(proof: VerifiedCitation, { links, commit }: RunDetails): string | undefined {
  if (proof.isInternal || commit.startsWith("folder-")) return undefined;
  if (proof.source === "commit") return links.commitUrl(proof.ref);
  return proof.source === "file" || proof.source === "evidence"
    ? links.fileUrl(commit, proof.ref, linesOf(proof))
    : undefined;
}

/** With the source's own line ends and indentation, which a model's copy may lack. */
function asWritten({ found, quote }: VerifiedCitation): string {
  return found?.text.excerpt([found.span], { lines: 0, characters: MAX_QUOTE_LENGTH }) ?? quote;
}

function proofLine(proof: VerifiedCitation, imprint: RunDetails): string {
  const name = code(clip(placeOf(proof), MAX_QUOTE_LENGTH));
  const quote = code(clip(oneLine(proof.quote), MAX_QUOTE_LENGTH));
  if (proof.source === "absent") return `Nothing matches ${name}`;
  if (proof.source === "search") return `No match for ${quote} in ${name}`;
  const url = urlOf(proof, imprint)?.replace(
    /[()<>\s]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16).padStart(2, "0")}`,
  );
  const place = proof.source === "issue" ? proof.ref : url ? `[${name}](${url})` : name;
  if (proof.quote.trim().includes("\n")) return `${place}:\n${codeBlock(clip(asWritten(proof), MAX_BLOCK_LENGTH))}`;
  return quote === "" ? place : `${place}: ${quote}`;
}

function markerOf(type: string, { finding, proofs, experiment }: Accepted, imprint: RunDetails): Marker {
  const { runId, analyst, prompt, costUsd, commit } = imprint;
  const { key, kind, probability } = finding;
  const citations = proofs.map(remember);
  const expect = experiment?.expect && clip(experiment.expect, MAX_QUOTE_LENGTH);
  return { type, runId, key, kind, probability, analyst, prompt, costUsd, commit, citations, expect };
}

function field(text: string): string {
  return inertLine(clip(text, MAX_FIELD_LENGTH));
}

export function predictionIssue(accepted: Accepted, imprint: RunDetails): Filing {
  const { finding, proofs, supersedes, revisits, otherCases } = accepted;
  const paragraphs = [
    inertText(clip(finding.observation, MAX_OBSERVATION_LENGTH)),
    supersedes !== undefined && `This replaces the watch in #${supersedes}.`,
    revisits !== undefined &&
      (otherCases?.includes(revisits)
        ? `This kind of fault was raised before, in #${revisits}, about another passage.`
        : `This was raised before, in #${revisits}. The passage cited there has changed since.`),
    "---",
    `**Theory**: ${field(finding.theory)}`,
    `**Confidence**: ${Math.round(finding.probability * 100)}%`,
    `**Evidence checked**:\n${proofs.map((proof) => `- ${proofLine(proof, imprint)}`).join("\n")}`,
    `**Suggested action**: ${field(finding.suggestedAction) || "None."}`,
  ];
  return {
    title: inertTitle(finding.title),
    text: paragraphs.filter(Boolean).join("\n\n"),
    label: LABELS.unreviewed,
    confidential: accepted.confidential,
    basis: accepted.basis,
    marker: {
      ...markerOf("prediction", accepted, imprint),
      supersedes,
      revisits,
      ...(accepted.basis.includes("sensitive") && { sensitive: true }),
    },
  };
}

/** A YAML string that a runner reads back exactly, and in which a forge finds nothing to act on. */
function yamlText(text: string): string {
  const escaped = text.replace(/[^\p{L}\p{N} ,./=+_-]|(?<=www)\.|(?<=\bGH)-|(?<![\p{L}\p{N}])_/giu, (mark) =>
    (mark.codePointAt(0) ?? 0) > 0xffff ? mark : `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  return `"${escaped}"`;
}

const LINKABLE = /@|:\/\/|www\.|[#!]\d|\[\[|(?<!:):[\w+-]{1,60}:|\p{Cs}/iu;

function frontMatter({ formula, vars }: Experiment): string {
  const values = Object.entries(vars).map(([name, value]) => `\n  ${name}: ${yamlText(value)}`);
  const yaml = `---\nformula: ${formula}\nvars:${values.join("") || " {}"}\n---`;
  // Gitea draws front matter as a table, where a value's escapes are undone and its mentions and addresses are links.
  return Object.values(vars).some((value) => LINKABLE.test(value)) ? `\`\`\`yaml\n${yaml}\n\`\`\`` : yaml;
}

/** `prediction` is undefined in a dry run, where no number has been given out. */
export function actionIssue(
  accepted: Accepted & { experiment: Experiment },
  { imprint, prediction }: { imprint: RunDetails; prediction: number | undefined },
): Filing {
  const { finding, proofs, experiment } = accepted;
  const { formula, focus, expect } = experiment;
  const reference = `#${prediction ?? "N"}`;
  const files = new Set(proofs.filter(({ source }) => source === "file").map(({ ref }) => `- ${code(ref)}`));
  const paragraphs = [
    frontMatter(experiment),
    "## Task",
    `Run ${code(formula)} to test prediction ${reference}: ${field(finding.theory)}`,
    "## Expected evidence",
    expect
      ? `If the theory holds, the check ${code(clip(expect, MAX_QUOTE_LENGTH))} fails.`
      : "The prediction names no check, so a person has to judge the result.",
    "## Acceptance criteria",
    `- [ ] The formula ran, and its evidence is stored\n- [ ] The result is on ${reference}`,
    "## Affected files",
    [...files].join("\n") || "None cited.",
  ];
  return {
    title: inertTitle(`action: test prediction ${reference} — ${formula} ${focus}`),
    text: paragraphs.join("\n\n"),
    label: LABELS.action,
    basis: accepted.basis,
    marker: { ...markerOf("action", accepted, imprint), prediction },
  };
}
