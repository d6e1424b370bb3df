import { shortHash } from "../../base/hash.ts";
import { clip, oneLine, plural } from "../../base/text.ts";
import { type Audience, type Basis, basisOfEvidence, basisSchema, mayDisclose } from "../../ledger/disclosure.ts";
import { mirrorSchema } from "../../ledger/mirror.ts";
import type { Notice, NoticeLine } from "../../notify/notifier.ts";
import { evidenceSchema } from "../../run/evidence.ts";
import { FLEET, keys } from "../../run/keys.ts";
import type { News } from "../../run/news.ts";
import type { Filed, RunResult } from "../../run/result.ts";
import { readJson } from "../../store/json.ts";
import type { Host } from "../host.ts";

const LONGEST_TITLE = 200;
const LONGEST_REASON = 600;
const MOST_ISSUES = 20;
const CONFIDENTIAL: readonly Basis[] = ["confidential"];

type Sources = Pick<Host, "store" | "redactor">;

type Mention = Pick<Filed, "number" | "title" | "url" | "sensitive"> & { what: string };

export function isTrouble({ outcome }: RunResult): boolean {
  return outcome === "error" || outcome === "failed";
}

/** By the last reading of its forge. */
async function basisOfProject({ store }: Sources, project: string): Promise<Basis[]> {
  const schema = mirrorSchema.pick({ isOpenToAll: true });
  const mirror = await readJson(store, keys.cache(project, "history"), schema).catch(() => undefined);
  return mirror?.isOpenToAll ? [] : ["repository"];
}

/** A reason may quote the run's evidence, and that of a broken run anything at all. */
async function basisOfReason({ store }: Sources, result: RunResult): Promise<Basis[]> {
  const basis: Basis[] = result.outcome === "error" ? ["internal"] : [];
  for (const name of result.evidence) {
    const evidence = await readJson(store, `${result.project}/${name}`, evidenceSchema).catch(() => undefined);
    basis.push(...(evidence ? basisOfEvidence(evidence).details : basisSchema.options));
  }
  return basis;
}

export function hasNews({ filed, settled = [], withheld }: RunResult): boolean {
  return filed.length + settled.length + (withheld?.added ?? 0) > 0;
}

/** What a run has to say to these readers. */
export async function noticeOf(
  sources: Sources,
  news: News,
  { withTrouble, audience }: { withTrouble: boolean; audience: Audience },
): Promise<Notice> {
  const { execution, result } = news;
  const { project, formula, runId, filed, settled = [] } = result;
  const about = await basisOfProject(sources, project);
  const mayTell = (...basis: Basis[]): boolean => mayDisclose([...about, ...basis], audience);
  const withheld = result.withheld?.added ?? 0;

  const shown = (text: string, limit: number): string => clip(oneLine(sources.redactor.redact(text)), limit);
  const lineOf = ({ number, title, url, sensitive, what }: Mention): NoticeLine => ({
    text: `#${number} ${what}${mayTell(...(sensitive ? CONFIDENTIAL : [])) ? `: ${shown(title, LONGEST_TITLE)}` : ""}`,
    url,
  });

  const mentions = [
    ...filed.map((issue) => ({ ...issue, what: "was filed" })),
    ...settled.map((issue) => ({ ...issue, what: `is ${issue.verdict}` })),
  ];
  const events = [
    filed.length > 0 && `filed ${plural(filed.length, "issue")}`,
    withheld > 0 && `withheld ${plural(withheld, "finding")}`,
    withTrouble && (result.outcome === "error" ? "broke" : "failed its gate"),
    settled.length > 0 && `reported on ${plural(settled.length, "prediction")}`,
  ];
  const mayExplain = withTrouble && mayTell(...(await basisOfReason(sources, result)));
  const reason = mayExplain ? shown(result.reason, LONGEST_REASON) : "The details are kept in Goblin's store.";
  const notes = [
    ...(withheld > 0 ? [`To read what was withheld: goblin withheld --project ${project}`] : []),
    ...(withTrouble ? [reason, `More: goblin show ${project}/${runId}`] : []),
  ];
  return {
    id: `goblin-${shortHash(JSON.stringify([project, runId, execution.id, execution.redrives]), 32)}`,
    project,
    headline: `${project === FLEET ? "" : `${project}: `}${formula} ${events.filter(Boolean).join(" and ")}`,
    lines: [
      ...mentions.slice(0, MOST_ISSUES).map(lineOf),
      ...(mentions.length > MOST_ISSUES ? [{ text: `And ${mentions.length - MOST_ISSUES} more.` }] : []),
      ...notes.map((text) => ({ text })),
    ],
    isTrouble: withTrouble,
  };
}
