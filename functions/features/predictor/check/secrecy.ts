import type { Basis } from "../../../issues/disclosure.ts";
import { isInOps, isNearPassage, placeOf, rememberCitation } from "../../../issues/findings/verified.ts";
import type { WithheldFinding } from "../../../issues/findings/withheld.ts";
import type { KnownIssues, Repeat } from "./known-issues.ts";
import type { PlacedVerdict } from "./objections.ts";
import type { CheckedFinding } from "./verify.ts";

interface Secrecy {
  basis: Basis[];
  /** The withheld finding that it repeats. */
  known: WithheldFinding | undefined;
}

interface SecrecyInput {
  knownIssues: KnownIssues;
  /** For each finding whose citations hold, the issues that it repeats. */
  repeats: readonly (readonly Repeat[])[];
  withheld: readonly WithheldFinding[];
  verdicts: readonly PlacedVerdict[] | undefined;
}

/** Where the sensitive findings are, which is all that a model is told of them before it opens private sources. */
export function knownPlaces(withheld: readonly WithheldFinding[]): string[] {
  // One that was actioned is left out, so that the model may find that it has come back.
  const told = withheld.filter(
    ({ basis, status }) => !["noted", "actioned"].includes(status) && !basis.includes("internal"),
  );
  const inRepository = told.filter(({ citations: [defect] }) => defect?.source === "file" && !isInOps(defect));
  return [...new Set(inRepository.flatMap(({ places }) => places[0] ?? []))];
}

/** The withheld findings that would help an attacker, and that nobody has said are mended. */
export function openWeaknesses(withheld: readonly WithheldFinding[]): WithheldFinding[] {
  return withheld.filter(({ basis, status }) => basis.includes("sensitive") && status !== "actioned");
}

/** `src/a.js:1` is not mentioned by `src/a.js:12`. */
function mentionsPlace(text: string, place: string): boolean {
  const [, ...following] = text.split(place);
  return following.some((rest) => !/^\d/.test(rest));
}

/**
 * What each finding of a plan rests on. It is sensitive if either analyst says so of it or of another with its cause,
 * today or on an earlier day, or if it gives away where such a finding is. Words cannot tell every retelling from a new
 * fault, so one that cites the lines beside such a finding is sensitive too.
 */
export function secrecyOf(
  checked: readonly CheckedFinding[],
  { knownIssues, repeats, withheld, verdicts = [] }: SecrecyInput,
): (item: CheckedFinding) => Secrecy {
  const standing = checked.filter((item) => "verified" in item);
  const earlier = withheld.map((known) => ({ ...known, body: `${known.observation}\n${known.theory}`, known }));
  const isFlagged = (item: CheckedFinding): boolean =>
    item.finding.sensitive || verdicts.some(({ place, sensitive }) => sensitive && checked[place] === item);
  const today = standing.filter(isFlagged).flatMap(({ verified }) => verified.slice(0, 1));
  const defects = [
    ...openWeaknesses(withheld).flatMap(({ citations }) => citations.slice(0, 1)),
    ...today.map(rememberCitation),
  ];
  // A bare path says nothing, and is in many an honest finding.
  const places = [...knownPlaces(withheld), ...today.map(placeOf)].filter((place) => /:\d/.test(place));

  function own(item: CheckedFinding): Secrecy {
    const { finding, isInternal } = item;
    const isVerified = "verified" in item;
    const same = earlier.filter((it) => (isVerified ? knownIssues.isSameCause(item, it) : it.key === finding.key));
    const issues = isVerified ? (repeats[standing.indexOf(item)] ?? []) : [];
    const words = JSON.stringify(finding);
    const isSensitive =
      isFlagged(item) ||
      issues.some(({ entry }) => entry.issue.confidential || entry.marker?.sensitive) ||
      (isVerified && item.verified.some((citation) => defects.some((old) => isNearPassage(old, citation)))) ||
      places.some((place) => mentionsPlace(words, place));
    const basis = [...(isInternal ? ["internal" as const] : []), ...(isSensitive ? ["sensitive" as const] : [])];
    const known =
      same.find(({ key }) => key === finding.key) ?? same.find(({ status }) => status !== "noted") ?? same[0];
    return { basis: [...new Set([...basis, ...same.flatMap((it) => it.basis)])], known: known?.known };
  }

  const all = new Map(checked.map((item) => [item, own(item)]));
  const sensitive = checked.filter((item) => all.get(item)?.basis.includes("sensitive"));
  for (const [item, secrecy] of all) {
    const sharesCause = sensitive.some((other) =>
      "verified" in item && "verified" in other
        ? knownIssues.isSameCause(item, other)
        : item.finding.key === other.finding.key,
    );
    if (sharesCause && !secrecy.basis.includes("sensitive")) secrecy.basis.push("sensitive");
  }
  return (item) => all.get(item) ?? { basis: ["sensitive"], known: undefined };
}
