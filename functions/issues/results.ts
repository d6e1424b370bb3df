import { shortHash } from "../base/hash.ts";
import { clip } from "../base/text.ts";
import type { Settled } from "../engine/result.ts";
import { basisOfAction, questionHash, type Tested, testedBy } from "./action.ts";
import { type Audience, type Basis, issueAudience, mayDisclose } from "./disclosure.ts";
import type { Entry } from "./history.ts";
import { inertLine } from "./inert.ts";
import type { Ledger } from "./ledger.ts";
import { type Marker, samePost } from "./marker.ts";
import { RESULT_COMMENT, STARTED_COMMENT, VERDICT_RULE, type Verdict, verdictSchema } from "./verdict.ts";

const MAX_FAULT_LENGTH = 600;
const MAX_FAILED = 200;

/** What one audience is told of a run. */
export interface ResultText {
  /** Escaped, as by `inertText`. */
  text: string;
  basis: Basis[];
  /** False when even the checks' results are kept from them, and so the verdict must be too. */
  hasResults: boolean;
}

/** A fault may quote a script, or name the operator's own addresses and folders. `headline` is inert. */
export function describeFault(headline: string, fault: string, audience: Audience): ResultText {
  const mayQuote = mayDisclose(["internal"], audience);
  const cause = mayQuote
    ? inertLine(clip(fault, MAX_FAULT_LENGTH))
    : "The cause is in Goblin's store: `goblin runs --outcome error`.";
  return { text: `${headline} ${cause}`.trim(), basis: mayQuote ? ["internal"] : [], hasResults: true };
}

interface ActionResult {
  /** Hears of the verdict as soon as it is posted, in case a later write fails. */
  onSettled?(settled: Settled): Promise<void>;
  action: number;
  runId: string;
  commit?: string | undefined;
  describe(audience: Audience): ResultText;
  /** It says only that the run broke, so a run that is resumed may still report. */
  provisional: boolean;
  /** For the prediction that the action tests. */
  judge(tested: Tested): Promise<{ verdict: Verdict; why: string; failed?: string[] }>;
}

const HEADLINES: Readonly<Record<Verdict, string>> = {
  confirmed: "**Confirmed.**",
  refuted: "**Refuted.**",
  inconclusive: "**Inconclusive.**",
};

const WITHHELD = "This has been run. It concerns a confidential issue, so the result is not shown here.";
const EDITED = "This was edited while it ran, so it gets no result. Reopen it to run it as it now stands.";

/** Every start of an action answers the same request, until it has a result and someone reopens it. */
export function requestKey({ issue, comments }: Entry, runId: string): string {
  const markers = comments.flatMap(({ marker }) => marker ?? []);
  const own = markers.find(
    (marker) => marker.runId === runId && [STARTED_COMMENT, RESULT_COMMENT].includes(marker.type),
  );
  const answered = new Set(markers.filter(({ type }) => type === RESULT_COMMENT).map(({ key }) => key)).size;
  return own?.key ?? `action-${issue.number}${answered > 0 ? `-${answered + 1}` : ""}`;
}

interface Post {
  text: string;
  marker: Marker;
  basis: Basis[];
}

/** Posts unless some run has answered the same request there. Returns the marker of the answer that stands. */
async function answer(ledger: Ledger, number: number, { text, marker, basis }: Post): Promise<Marker> {
  const earlier = ledger.history.entries
    .get(number)
    ?.comments.find((it) => it.marker && samePost({ ...it.marker, runId: marker.runId }, marker))?.marker;
  if (!earlier) await ledger.comment(number, text, marker, basis);
  return earlier ?? marker;
}

/**
 * Tells the prediction and the action, each once, and closes the action. The prediction is left for people to triage.
 * Where only one of the two is confidential, only that one learns the result.
 */
export async function postResult(ledger: Ledger, result: ActionResult): Promise<void> {
  const { action, runId, commit, provisional } = result;
  const entry = ledger.history.entries.get(action);
  if (!entry) return;
  // Its editors were checked when it started. Whoever has changed it since may have no right to.
  const start = entry.comments.findLast(({ marker }) => marker?.type === STARTED_COMMENT)?.marker;
  const wasEdited = start?.asked !== undefined && start.asked !== questionHash(entry);
  const tested = wasEdited ? undefined : testedBy(entry, ledger.history);
  const judged = tested && (await result.judge(tested));
  const secrecy = basisOfAction(entry, ledger.history);
  const bare = { type: RESULT_COMMENT, runId, key: requestKey(entry, runId), ...(provisional && { provisional }) };

  function postFor(reader: Entry, ending = ""): Post | undefined {
    const audience = issueAudience(reader, ledger.history);
    if (!mayDisclose(secrecy, audience)) return undefined;
    const { text, basis, hasResults } = result.describe(audience);
    const told = hasResults ? judged : undefined;
    const about = { commit, prediction: tested?.prediction.issue.number };
    return {
      text: `${told ? `${HEADLINES[told.verdict]} ${told.why}\n\n` : ""}${text}${ending}`,
      marker: {
        ...bare,
        ...about,
        ...(told && {
          verdict: told.verdict,
          rule: VERDICT_RULE,
          failed: told.failed?.slice(0, MAX_FAILED).map((name) => shortHash(name)),
        }),
      },
      basis: [...secrecy, ...basis],
    };
  }

  const post = tested && postFor(tested.prediction, `\n\nThe experiment was #${action}.`);
  if (tested && post) {
    const { number, title, url, confidential } = tested.prediction.issue;
    const verdict = verdictSchema.safeParse((await answer(ledger, number, post)).verdict).data;
    const sensitive = confidential || tested.prediction.marker?.sensitive;
    if (verdict) await result.onSettled?.({ number, title, url, verdict, ...(sensitive && { sensitive }) });
  }
  const noResult = { text: wasEdited ? EDITED : WITHHELD, marker: bare, basis: [] };
  await answer(ledger, action, (!wasEdited && postFor(entry)) || noResult);
  await ledger.closeAction(action, bare.key);
  await ledger.save();
}
