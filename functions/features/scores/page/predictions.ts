import { groupBy } from "../../../base/lists.ts";
import { readRequest } from "../../../issues/action.ts";
import { DECISIONS, isWaiting, type WithheldFinding } from "../../../issues/findings/withheld.ts";
import { type Entry, isFollowedUp, type Prediction } from "../../../issues/history.ts";
import { hasLabel, LABELS } from "../../../issues/labels.ts";
import { readMarker } from "../../../issues/marker.ts";
import { oldVerdict, RESULT_COMMENT } from "../../../issues/verdict.ts";
import { percent } from "../wording.ts";
import type { ProjectView } from "./activity.ts";
import {
  ago,
  badge,
  fitting,
  folded,
  type Html,
  html,
  leftOut,
  link,
  markdown,
  note,
  type PageContext,
  section,
  shown,
  type Tone,
} from "./html.ts";

const MAX_TITLE_LENGTH = 200;
const MAX_BODY_LENGTH = 8000;
const MAX_COMMENT_LENGTH = 1500;
/** Holds a whole table of checks. */
const MAX_RESULT_LENGTH = 16_000;
const MAX_ACTIONS = 5;

// Each list has its own share of the page, which stays under 2 MB.
const WITHHELD_BYTES = 100_000;
const WAITING_BYTES = 400_000;
const EARLIER_BYTES = 500_000;
const DRAFT_BYTES = 150_000;

const ON_THE_FORGE = "They are on the forge, or listed by goblin withheld --all.";

const VERDICT_TONES = { confirmed: "bad", refuted: "good", inconclusive: "warn" } satisfies Record<string, Tone>;

interface Action extends Entry {
  prediction: number | undefined;
  expect: string | undefined;
}

interface Card {
  project: string;
  prediction: Prediction;
  /** Goblin's and people's, oldest first. */
  actions: Action[];
  isSensitive: boolean;
}

type WithheldCard = WithheldFinding & { project: string };

type DraftCard = ProjectView["drafts"][number] & { project: string };

function asAction(entry: Entry): Action[] {
  const { issue, marker, trusted } = entry;
  if (marker)
    return marker.type === "action" ? [{ ...entry, prediction: marker.prediction, expect: marker.expect }] : [];
  const request = trusted && hasLabel(issue, LABELS.action) ? readRequest(entry) : undefined;
  return request && !("fault" in request) ? [{ ...entry, prediction: request.prediction, expect: request.expect }] : [];
}

function isSensitive({ issue, marker }: Prediction, sensitiveKeys: ReadonlySet<string>): boolean {
  return issue.confidential === true || marker?.sensitive === true || sensitiveKeys.has(marker?.key ?? "");
}

export function cardsOf({ name, history, sensitiveKeys }: ProjectView): Card[] {
  const actions = [...(history?.entries.values() ?? [])].flatMap(asAction);
  const byPrediction = groupBy(actions, ({ prediction }) => String(prediction));
  return (history?.predictions ?? []).map((prediction) => ({
    project: name,
    prediction,
    actions: byPrediction.get(String(prediction.issue.number)) ?? [],
    isSensitive: isSensitive(prediction, sensitiveKeys),
  }));
}

export function draftsOf(project: ProjectView): DraftCard[] {
  return project.drafts.map((draft) => ({
    ...draft,
    project: project.name,
    sensitive: draft.sensitive || project.sensitiveKeys.has(readMarker(draft.body)?.key ?? ""),
  }));
}

/** The likeliest first. */
export function withheldOf(projects: readonly ProjectView[]): WithheldCard[] {
  const all = projects.flatMap(({ name, withheld }) => withheld.map((finding) => ({ ...finding, project: name })));
  return all.sort((a, b) => b.probability - a.probability);
}

/** Nobody has looked at it, or it was being watched and has come true since anyone last spoke. */
export function needsDecision({ issue, status, settled, comments }: Prediction): boolean {
  if (issue.state === "closed") return false;
  if (status !== "watching" || settled?.verdict !== "confirmed") return status === "unreviewed";
  return !comments.some(({ trusted, marker, createdAt }) => trusted && !marker && createdAt >= settled.at);
}

export function countDecisions(project: ProjectView): number {
  return (project.history?.predictions.filter(needsDecision).length ?? 0) + project.withheld.filter(isWaiting).length;
}

/** Confirmed ones first and refuted ones last, and otherwise the likeliest. */
function urgencyOf({ prediction: { settled, marker } }: Card): number {
  return (
    (settled?.verdict === "confirmed" ? 2 : settled?.verdict === "refuted" ? -2 : 0) + (marker?.probability ?? 0.5)
  );
}

export function waitingOf(cards: readonly Card[]): Card[] {
  return cards.filter(({ prediction }) => needsDecision(prediction)).sort((a, b) => urgencyOf(b) - urgencyOf(a));
}

function actionLine({ issue, marker, comments }: Action): Html {
  const hasEnded = issue.state === "closed" || comments.some((comment) => comment.marker?.type === RESULT_COMMENT);
  const title = shown(issue.title.replace(/^action:.*? — /, ""), MAX_TITLE_LENGTH);
  const asker = marker ? "" : `, asked for by ${shown(issue.author, 80)}`;
  return html`<p>${link(issue.url, `#${issue.number}`)} ${title}${asker}.${!hasEnded && " It has no result yet."}</p>`;
}

function experimentOf({ prediction: { comments, marker, settled }, actions }: Card): Html {
  const result = comments.findLast((comment) => comment.marker?.type === RESULT_COMMENT);
  const expect = actions.at(-1)?.expect ?? marker?.expect;
  const isOld = result && oldVerdict([result]);
  return html`<div class="experiment">
    <h3>Experiment</h3>
    ${actions.slice(-MAX_ACTIONS).map(actionLine)}
    ${expect && html`<p>If the theory holds, <code>${shown(expect, MAX_TITLE_LENGTH)}</code> fails.</p>`}
    ${isOld && note("This verdict was given under an earlier rule, which was often wrong. It is not scored.")}
    ${result && markdown(result.body, MAX_RESULT_LENGTH)}
    ${settled?.by === "person" && html`<p>A trusted person marked it ${settled.verdict} on ${settled.at.slice(0, 10)}.</p>`}
    ${!settled && html`<p>${actions.length === 0 && !result && "None. "}To settle it yourself, comment <code>/goblin confirmed</code> or <code>/goblin refuted</code>.</p>`}
  </div>`;
}

function heading(probability: number | undefined, title: string, facts: Html[]): Html {
  return html`<summary>
    <span class="odds" title="Stated probability">${probability === undefined ? "–" : percent(probability)}</span>
    <span><span class="title">${shown(title, MAX_TITLE_LENGTH)}</span>
    <span class="facts">${facts.filter(Boolean).map((fact) => html`<span>${fact}</span>`)}</span></span>
  </summary>`;
}

function predictionCard(card: Card, { now, isFleet }: PageContext, isOpen = false): Html {
  const { issue, marker, status, reason, settled, comments } = card.prediction;
  const old = settled ? undefined : oldVerdict(comments);
  const facts = [
    card.isSensitive && badge("Sensitive", "secret"),
    settled && badge(settled.verdict, VERDICT_TONES[settled.verdict]),
    old && badge(`${old.verdict}, not counted`, "plain"),
    issue.state === "open" && isFollowedUp(card.prediction) && badge("citations changed", "warn"),
    status !== "unreviewed" && badge(status === "closed" ? "closed, no verdict" : status, "plain"),
    `${isFleet ? `${card.project} ` : ""}#${issue.number}`,
    marker?.kind && shown(marker.kind, 30),
    ago(issue.createdAt, now),
  ];
  const isOnForge = /^https?:/i.test(issue.url);
  return html`<details class="card prediction" open=${isOpen}>
    ${heading(marker?.probability, issue.title, facts)}
    <div class="body">
      ${markdown(issue.body, MAX_BODY_LENGTH)}
      ${experimentOf(card)}
      ${reason && html`<blockquote>${markdown(reason, MAX_COMMENT_LENGTH)}</blockquote>`}
      <p class="go">${link(issue.url, isOnForge ? `Open #${issue.number}` : html`<code>${shown(issue.url, 300)}</code>`)}</p>
    </div>
  </details>`;
}

function draftCard({ project, title, body, at, sensitive }: DraftCard, { now, isFleet }: PageContext): Html {
  const marker = readMarker(body);
  const facts = [
    sensitive && badge("Sensitive", "secret"),
    isFleet && project,
    "not filed",
    marker?.kind && shown(marker.kind, 30),
    ago(at, now),
  ];
  return html`<details class="card prediction">
    ${heading(marker?.probability, title, facts)}
    <div class="body">${markdown(body, MAX_BODY_LENGTH)}</div>
  </details>`;
}

function withheldCard(finding: WithheldCard, { now, isFleet, flags }: PageContext): Html {
  const { project, key, status, basis, places, decision } = finding;
  const facts = [
    badge("Withheld", "secret"),
    !isWaiting(finding) && badge(status, "plain"),
    isFleet && project,
    ago(finding.foundAt, now),
  ];
  const why = basis.includes("sensitive") ? "It may help an attacker" : "It may rest on a private source";
  const command = `goblin decide ${shown(key, MAX_TITLE_LENGTH)} ${Object.keys(DECISIONS).join("|")} --project ${project}${flags}`;
  const labelled = (label: string, text: string): Html =>
    text && html`<p><strong>${label}</strong>: ${shown(text, MAX_COMMENT_LENGTH)}</p>`;
  return html`<details class="card prediction">
    ${heading(finding.probability, finding.title, facts)}
    <div class="body">
      <p>${shown(finding.observation, MAX_COMMENT_LENGTH)}</p>
      ${labelled("Theory", finding.theory)}
      ${labelled("See", places.join(", "))}
      ${labelled("Suggested action", finding.suggestedAction)}
      ${decision?.reason && html`<blockquote>${shown(decision.reason, MAX_COMMENT_LENGTH)}</blockquote>`}
      ${note(html`${why}, so it was kept off the public repository. To decide: <code>${command}</code>`)}
    </div>
  </details>`;
}

export function decisionsSection(waiting: readonly Card[], withheld: readonly WithheldCard[], page: PageContext): Html {
  const cards = [
    ...fitting(withheld, WITHHELD_BYTES, (finding) => withheldCard(finding, page)),
    ...fitting(waiting, WAITING_BYTES, (card, index) => predictionCard(card, page, index === 0)),
  ];
  return section(
    { id: "decide", title: "Needs a decision" },
    folded(cards, "finding"),
    leftOut(waiting.length + withheld.length - cards.length, "finding", ON_THE_FORGE),
    waiting.length > 0 &&
      note(
        html`To decide, fix it, or start a comment on the issue with <code>Fixed</code>, <code>Watching</code> or <code>Dismissed</code> and say why.`,
      ),
  );
}

export function draftsSection(drafts: readonly DraftCard[], page: PageContext): Html {
  const cards = fitting(drafts, DRAFT_BYTES, (draft) => draftCard(draft, page));
  return section(
    { id: "drafts", title: "Found by a dry run" },
    folded(cards, "finding"),
    leftOut(drafts.length - cards.length, "finding", "Choose a project with --project."),
    note(
      html`None of these was filed. To file them, run without <code>--dry-run</code>, and take <code>dry_run</code> out of goblin.toml.`,
    ),
  );
}

/** Open ones first, then the newest. */
export function earlierSection(earlier: readonly Card[], withheld: readonly WithheldCard[], page: PageContext): Html {
  const isOpen = ({ prediction }: Card): number => Number(prediction.issue.state === "open");
  const filedAt = ({ prediction }: Card): number => Date.parse(prediction.issue.createdAt);
  const sorted = earlier.toSorted((a, b) => isOpen(b) - isOpen(a) || filedAt(b) - filedAt(a));
  const cards = fitting([...withheld, ...sorted], EARLIER_BYTES, (it) =>
    "prediction" in it ? predictionCard(it, page) : withheldCard(it, page),
  );
  return section(
    { id: "earlier", title: "Already decided" },
    folded(cards, "prediction"),
    leftOut(withheld.length + sorted.length - cards.length, "prediction", ON_THE_FORGE),
  );
}
