import { groupBy } from "../base/lists.ts";
import type { Scorecard } from "../ledger/score.ts";
import { rankOf } from "../run/troubles.ts";
import type { ProjectView } from "./activity.ts";
import { troubleBadge } from "./attention.ts";
import { badge, type Html, html, leftOut, note, section, shown, table } from "./html.ts";
import { calibrationPlot } from "./plots.ts";
import { countDecisions } from "./predictions.ts";
import type { Scores } from "./scores.ts";
import {
  SPLIT_COLUMNS,
  splitFigures,
  splitsOf,
  truthFigures,
  truthNote,
  truthVerdict,
  usefulnessFigures,
  usefulnessNote,
  type Worded,
} from "./wording.ts";

const MOST_SPLITS = 12;
const MOST_PROJECTS = 300;

function figure({ value, basis, tooFew }: Worded): Html {
  return [
    html`<b class=${tooFew ? "faint" : undefined}>${value}</b>`,
    basis.map((line) => [" ", html`<small>${line}</small>`]),
  ];
}

export function figures(list: readonly Worded[]): Html {
  return html`<dl class="figures">${list.map((it) => html`<div><dt>${it.label}</dt><dd>${figure(it)}</dd></div>`)}</dl>`;
}

function cellsOf(card: Scorecard): Html[] {
  return splitFigures(card).map(figure);
}

export function recordSection(scores: Scores): Html {
  const { truth } = scores;
  const splits = splitsOf(scores).map(([by, all]) => {
    const rows = all.slice(0, MOST_SPLITS).map((it) => [shown(it.name, 40), it.predictions, ...cellsOf(it)]);
    return [
      table(`Scores by ${by.toLowerCase()}`, [by, "Filed", ...SPLIT_COLUMNS], rows),
      leftOut(all.length - MOST_SPLITS, by.toLowerCase(), "goblin score lists them all."),
    ];
  });
  const calibration = html`<div>
    ${calibrationPlot(truth)}
    ${note("Dots on the dashed line are well calibrated. Bars are 95% intervals, and a hollow dot has too few cases.")}
  </div>`;
  return section(
    { id: "record", title: "Track record" },
    html`<div class="card panel">
      <h3>Was it right?</h3>
      <p>${truthVerdict(truth)}</p>
      ${truth.n > 0 && html`<div class="pair">${calibration}${figures(truthFigures(truth))}</div>`}
      ${note(`${truthNote(scores)} A lower Brier score is better.`)}
    </div>`,
    html`<div class="card panel">
      <h3>Was it useful?</h3>
      ${scores.usefulness.actioned.n > 0 ? figures(usefulnessFigures(scores.usefulness)) : html`<p>Nothing has been triaged yet.</p>`}
      ${note(usefulnessNote(scores))}
    </div>`,
    html`<details class="card more"><summary>By kind, model and prompt</summary><div class="body">${splits}</div></details>`,
  );
}

/** The worst trouble comes first, and then those with the most to decide. */
export function fleetSection(projects: readonly ProjectView[], scores: Scores): Html {
  const rows = projects
    .map((project, index) => ({ ...project, waiting: countDecisions(project), score: scores.projects[index] }))
    .sort((a, b) => rankOf(a.troubles[0]) - rankOf(b.troubles[0]) || b.waiting - a.waiting)
    .slice(0, MOST_PROJECTS)
    .map(({ name, waiting, runs: [last], troubles, history, score }) => {
      const kinds = [...groupBy(troubles, ({ kind }) => kind).values()].map(([first]) => [troubleBadge(first), " "]);
      const state = kinds.length > 0 ? kinds : waiting > 0 ? badge("waiting", "plain") : badge("all clear", "good");
      return [
        name,
        [state, last && html`<small>ran ${last.finishedAt.slice(0, 10)}</small>`],
        history || waiting > 0 ? waiting : "–",
        ...(history && score ? cellsOf(score) : SPLIT_COLUMNS.map(() => "–")),
      ];
    });
  return section(
    { id: "projects", title: "Projects" },
    html`<div class="card panel">${table("Projects", ["Project", "State", "To decide", ...SPLIT_COLUMNS], rows)}</div>`,
    leftOut(projects.length - MOST_PROJECTS, "project", "Choose one with --project."),
  );
}
