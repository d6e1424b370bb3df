import { groupBy } from "../../../base/lists.ts";
import type { EvidenceItem } from "../../../issues/evidence-list.ts";
import type { Citation } from "../../../issues/findings/finding.ts";
import { squeeze } from "../../../issues/findings/quotable.ts";
import { isSamePassage, type VerifiedFinding } from "../../../issues/findings/verified.ts";
import type { Prediction } from "../../../issues/history.ts";
import type { RememberedCitation } from "../../../issues/marker.ts";
import { reportStateOf } from "../../leads/index.ts";
import type { Sources } from "../sources.ts";
import { type Recheck, rechecker } from "./recheck.ts";

// A key usually names one root cause. The keys of the leads below each name a kind of fault, such as a missing script,
// which has many cases. Closing an issue about one case must not silence the others.

const DOCUMENT = /\.(mdx?|markdown|rst)$/i;
const REPORT = /^(?:ops:)?evidence\/([^/]+)\//;
/** For each such key, what the citation of one case refers to. */
const KINDS: ReadonlyMap<string, RegExp> = new Map([
  ["weak-evidence", REPORT],
  ["docs-name-removed-paths", DOCUMENT],
  ["docs-name-missing-scripts", DOCUMENT],
  ["docs-review-behind", DOCUMENT],
]);
/** A lead lists about this many cases, so one that long may have stood for more than it names. */
const FULL_LIST = 6;
const MAX_REPORTS_READ = 30;
const MAX_EARLIER = 50;

type Records = Pick<Sources, "history" | "evidence">;

/** The newest closed predictions with a key. One pass over the history serves every question. */
function closedByKey({ history }: Records): (key: string) => Prediction[] {
  const closed = history.predictions.filter(({ issue }) => issue.state === "closed");
  const byKey = groupBy(closed, ({ marker }) => marker?.key ?? "");
  return (key) => byKey.get(key)?.slice(-MAX_EARLIER) ?? [];
}

/** Whether a report after the cited one was sound, so that a fault in the newest is a new one. */
async function hasRecovered({ ref }: RememberedCitation, evidence: readonly EvidenceItem[]): Promise<boolean> {
  const reports = evidence.filter(({ category }) => category === REPORT.exec(ref)?.[1]);
  const cited = reports.findIndex((report) => report.ref === ref);
  for (const report of reports.slice(0, cited < 0 ? undefined : cited).slice(-MAX_REPORTS_READ)) {
    const text = await report.read();
    if (text !== undefined && reportStateOf(text).state === "sound") return true;
  }
  return false;
}

/** Whether a closed prediction on a kind of fault has dealt with this case of it. */
async function covers({ marker, status }: Prediction, place: Citation, { evidence }: Records): Promise<boolean> {
  const cases = (marker?.citations ?? []).filter(({ ref }) => KINDS.get(marker?.key ?? "")?.test(ref));
  if ((status === "dismissed" || status === "closed") && cases.length >= FULL_LIST) return true;
  const category = REPORT.exec(place.ref)?.[1];
  if (category === undefined) {
    return cases.some(({ ref, passage = "" }) => ref === place.ref && squeeze(place.quote).includes(passage));
  }
  // Every day has its own report, so the case is the category.
  const old = cases.find(({ ref }) => REPORT.exec(ref)?.[1] === category);
  return old !== undefined && (status === "dismissed" || old.ref === place.ref || !(await hasRecovered(old, evidence)));
}

/** For the leads, which leave out the cases that people have dealt with when there is a new one. */
export function raisedCases(records: Records): (key: string, place: Citation) => Promise<boolean> {
  const closedWith = closedByKey(records);
  return async (key, place) => {
    for (const closed of closedWith(key)) if (await covers(closed, place, records)) return true;
    return false;
  };
}

async function isOtherCase(
  { finding, verified }: VerifiedFinding,
  closed: Prediction,
  { sources, recheck }: { sources: Sources; recheck: Recheck },
): Promise<boolean> {
  const cited = closed.marker?.citations ?? [];
  const [defect] = cited;
  if (!defect) return false;
  const shared = cited.filter((old) => verified.some((citation) => isSamePassage(old, citation)));
  if (shared.some((old) => old === defect || !["absent", "search", "commit"].includes(old.source))) return false;
  const isGone = !REPORT.test(defect.ref) && typeof (await recheck(defect)) === "object";
  if (isGone) return true;

  const kind = KINDS.get(finding.key);
  // One commit may remove many paths.
  if (!kind?.test(verified[0]?.ref ?? "") || shared.some(({ source }) => source !== "commit")) return false;
  for (const citation of verified)
    if (kind.test(citation.ref) && (await covers(closed, citation, sources))) return false;
  return true;
}

/** Finds the closed predictions that have a finding's key and yet are not it: their defect is gone, or is another. */
export function otherCaseFinder(sources: Sources): (item: VerifiedFinding) => Promise<number[]> {
  const recheck = rechecker(sources);
  const closedWith = closedByKey(sources);
  return async (item) => {
    const others: number[] = [];
    for (const closed of closedWith(item.finding.key)) {
      if (await isOtherCase(item, closed, { sources, recheck })) others.push(closed.issue.number);
    }
    return others;
  };
}
