import { fitting, type Html, html, leftOut, note, section } from "./html.ts";
import {
  type Card,
  draftCard,
  needsDecision,
  predictionCard,
  type Setting,
  type Unfiled,
  urgencyOf,
  type Withheld,
  withheldCard,
} from "./predictions.ts";
import { folded } from "./runs.ts";

// Each list has its own share of the page, which stays under 2 MB.
const WITHHELD_BYTES = 100_000;
const WAITING_BYTES = 400_000;
const EARLIER_BYTES = 500_000;
const DRAFT_BYTES = 150_000;

const ON_THE_FORGE = "They are on the forge, or listed by goblin withheld --all.";

export function waitingOf(cards: readonly Card[]): Card[] {
  return cards.filter(({ prediction }) => needsDecision(prediction)).sort((a, b) => urgencyOf(b) - urgencyOf(a));
}

export function decisionsSection(waiting: readonly Card[], withheld: readonly Withheld[], setting: Setting): Html {
  const cards = [
    ...fitting(withheld, WITHHELD_BYTES, (finding) => withheldCard(finding, setting)),
    ...fitting(waiting, WAITING_BYTES, (card, index) => predictionCard(card, setting, index === 0)),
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

export function draftsSection(drafts: readonly Unfiled[], setting: Setting): Html {
  const cards = fitting(drafts, DRAFT_BYTES, (draft) => draftCard(draft, setting));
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
export function earlierSection(earlier: readonly Card[], withheld: readonly Withheld[], setting: Setting): Html {
  const isOpen = ({ prediction }: Card): number => Number(prediction.issue.state === "open");
  const filedAt = ({ prediction }: Card): number => Date.parse(prediction.issue.createdAt);
  const sorted = earlier.toSorted((a, b) => isOpen(b) - isOpen(a) || filedAt(b) - filedAt(a));
  const cards = fitting([...withheld, ...sorted], EARLIER_BYTES, (it) =>
    "prediction" in it ? predictionCard(it, setting) : withheldCard(it, setting),
  );
  return section(
    { id: "earlier", title: "Already decided" },
    folded(cards, "prediction"),
    leftOut(withheld.length + sorted.length - cards.length, "prediction", ON_THE_FORGE),
  );
}
