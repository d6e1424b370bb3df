import { plural } from "../../../base/text.ts";
import { FLEET } from "../../../engine/keys.ts";
import {
  isFault,
  listTroubles,
  type Sentence,
  type Trouble,
  type Troubled,
  troubleSentences,
  wordFor,
} from "../../../engine/troubles.ts";
import { badge, folded, type Html, html, leftOut, section, shown } from "./html.ts";

// What is the matter, as the headline, the tab and the first section say it.

const MAX_NOTICES = 100;

interface HeadlineCounts {
  troubled: readonly Troubled[];
  /** How many findings need a decision, and how many of those have come true. */
  decisions: number;
  confirmed: number;
  /** Some forge was not asked. */
  isStale: boolean;
}

export function headlineOf({ troubled, decisions, confirmed, isStale }: HeadlineCounts): Sentence[] {
  const all = troubleSentences(troubled);
  if (decisions > 0)
    all.push({ text: `${plural(decisions, "finding needs", "findings need")} a decision.`, isAlarm: false });
  if (confirmed > 0) all.push({ text: `${plural(confirmed, "has", "have")} already come true.`, isAlarm: true });
  const text = isStale ? "Nothing needed a decision when the issues were last read." : "Nothing needs a decision.";
  return all.length > 0 ? all : [{ text, isAlarm: false }];
}

/** A tab shows only its first few letters. */
export function tabTitle(name: string, { troubled, decisions }: HeadlineCounts): string {
  const [worst] = listTroubles(troubled);
  const word = worst ? `${wordFor(worst).replace(/^./, (letter) => letter.toUpperCase())} · ` : "";
  return `${decisions > 0 ? `(${decisions}) ` : ""}${word}${name} · Goblin`;
}

export function troubleBadge(trouble: Trouble): Html {
  return badge(wordFor(trouble), isFault(trouble) ? "bad" : "warn");
}

export function attentionSection(troubled: readonly Troubled[]): Html {
  const isFleet = troubled.filter(({ project }) => project !== FLEET).length > 1;
  const all = listTroubles(troubled);
  const drawn = all.slice(0, MAX_NOTICES).map(
    (it) => html`<div class="card trouble">
      <span>${troubleBadge(it)}</span>
      <div>
        <p class="title">${isFleet && `${it.who}: `}${shown(it.summary, 200)}</p>
        <p>${shown(it.detail, 500)}</p>
        ${it.command && html`<p><code>${shown(it.command, 400)}</code></p>`}
      </div>
    </div>`,
  );
  return section(
    { id: "attention", title: "Needs attention" },
    folded(drawn, "notice"),
    leftOut(all.length - MAX_NOTICES, "notice", "Choose a project with --project."),
  );
}
