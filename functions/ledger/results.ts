import type { Issue } from "../forge/forge.ts";
import type { Settled } from "../run/result.ts";
import { isConfidentialAction, testedBy } from "./action.ts";
import type { Entry } from "./history.ts";
import type { Ledger } from "./ledger.ts";
import { type Marker, samePost } from "./marker.ts";
import { RESULT_COMMENT, STARTED_COMMENT, VERDICT_RULE, type Verdict, verdictSchema } from "./verdict.ts";

export interface ActionResult {
  /** Hears of the verdict as soon as it is posted, in case a later write fails. */
  onSettled?(settled: Settled): Promise<void>;
  action: number;
  runId: string;
  commit?: string | undefined;
  /** Inert. */
  text: string;
  /** It says only that the run broke, so a run that is resumed may still report. */
  provisional: boolean;
  /** For the prediction that the action tests. Undefined keeps the verdict from it, and posts `text` alone. */
  judge(expect: string | undefined): Promise<{ verdict: Verdict; why: string } | undefined>;
}

const HEADLINES: Readonly<Record<Verdict, string>> = {
  confirmed: "**Confirmed.**",
  refuted: "**Refuted.**",
  inconclusive: "**Inconclusive.**",
};

const WITHHELD = "This has been run. It concerns a confidential issue, so the result is not shown here.";

/** Every start of an action answers the same request, until it has a result and someone reopens it. */
export function requestKey({ issue, comments }: Entry, runId: string): string {
  const markers = comments.flatMap(({ marker }) => marker ?? []);
  const own = markers.find(
    (marker) => marker.runId === runId && [STARTED_COMMENT, RESULT_COMMENT].includes(marker.type),
  );
  const answered = new Set(markers.filter(({ type }) => type === RESULT_COMMENT).map(({ key }) => key)).size;
  return own?.key ?? `action-${issue.number}${answered > 0 ? `-${answered + 1}` : ""}`;
}

/** Posts unless some run has answered the same request there. Returns the marker of the answer that stands. */
async function answer(
  ledger: Ledger,
  number: number,
  { text, marker }: { text: string; marker: Marker },
): Promise<Marker> {
  const earlier = ledger.history.entries
    .get(number)
    ?.comments.find((it) => it.marker && samePost({ ...it.marker, runId: marker.runId }, marker))?.marker;
  if (!earlier) await ledger.comment(number, text, marker);
  return earlier ?? marker;
}

/**
 * Tells the prediction and the action, each once, and closes the action. The prediction is left for people to triage.
 * Where only one of the two is confidential, only that one learns the result.
 */
export async function postResult(ledger: Ledger, result: ActionResult): Promise<void> {
  const { action, runId, commit, text, provisional } = result;
  const entry = ledger.history.entries.get(action);
  if (!entry) return;
  const tested = testedBy(entry, ledger.history);
  const judged = tested && (await result.judge(tested.expect));
  const isConfidential = isConfidentialAction(entry, ledger.history);
  const mayKnow = (issue: Issue): boolean => !isConfidential || issue.confidential === true;
  const prediction = tested?.prediction.issue;
  const bare = { type: RESULT_COMMENT, runId, key: requestKey(entry, runId), ...(provisional && { provisional }) };
  const marker = {
    ...bare,
    commit,
    prediction: prediction?.number,
    ...(judged && { verdict: judged.verdict, rule: VERDICT_RULE }),
  };
  const headline = judged ? `${HEADLINES[judged.verdict]} ${judged.why}\n\n` : "";

  const told =
    prediction &&
    mayKnow(prediction) &&
    (await answer(ledger, prediction.number, { text: `${headline}${text}\n\nThe experiment was #${action}.`, marker }));
  const verdict = verdictSchema.safeParse(told ? told.verdict : undefined).data;
  if (prediction && verdict) {
    const { number, title, url, confidential } = prediction;
    await result.onSettled?.({ number, title, url, verdict, ...(confidential && { sensitive: true }) });
  }
  await answer(
    ledger,
    action,
    mayKnow(entry.issue) ? { text: headline + text, marker } : { text: WITHHELD, marker: bare },
  );
  await ledger.close(action);
  await ledger.save();
}
