import pMap from "p-map";
import * as z from "zod";
import { readJson, updateJson } from "../../adapters/store/json.ts";
import type { Store } from "../../adapters/store/store.ts";
import { shortHash } from "../../base/hash.ts";
import { groupBy, unique } from "../../base/lists.ts";
import { tryParseJson } from "../../base/schema.ts";
import { decodeText, oneLine } from "../../base/text.ts";
import { keys } from "../../engine/keys.ts";
import { answerSchema } from "./answer.ts";
import { DEFAULT_CATEGORY, pickKey } from "./settings.ts";

const READS_AT_ONCE = 16;
/** How a question names its own market. A link alone does not: it may be there as background. */
const NAMED_MARKET = /\bResolves by:\s*((?:https:\/\/(?:www\.)?)?(?:polymarket|kalshi|manifold)\S+?)[.,;]?(?=\s|$)/gi;

const rulingSchema = z.object({
  by: z.enum(["person", "market"]),
  /** Null for a question that is void. */
  outcome: z.string().nullable(),
  /** When the outcome was known, at the latest. */
  knownAt: z.string(),
  recordedAt: z.string(),
  market: z.string().optional(),
});
export type Ruling = z.infer<typeof rulingSchema>;

/** Kept beside the evidence, which is never changed. A correction is one more ruling. */
const resolutionSchema = z.object({
  schemaVersion: z.literal(1),
  question: z.string(),
  /** The market that a person named. */
  market: z.string().optional(),
  rulings: z.array(rulingSchema),
});
type Resolution = z.infer<typeof resolutionSchema>;

export function questionId(question: string): string {
  return shortHash(oneLine(question), 8);
}

export function resolutionKey(project: string, question: string): string {
  return `${keys.resolutions(project)}${questionId(question)}.json`;
}

/** A person's last word stands. Failing that, the market's. */
export function standingRuling(resolution: Resolution | undefined): Ruling | undefined {
  return resolution?.rulings.findLast(({ by }) => by === "person") ?? resolution?.rulings.at(-1);
}

export function changeResolution(
  store: Store,
  { project, question }: StandingQuestion,
  change: (current: Resolution) => Resolution,
): Promise<Resolution | undefined> {
  return updateJson(store, resolutionKey(project, question), resolutionSchema, (current) =>
    change(current ?? { schemaVersion: 1, question, rulings: [] }),
  );
}

const storedSchema = z.object({
  finishedAt: z.iso.datetime(),
  data: z.object({
    question: z.string(),
    turnReason: z.string(),
    answer: answerSchema.pick({ pick: true, confidence: true, probabilities: true, rationale: true }).nullable(),
  }),
});
type Stored = z.infer<typeof storedSchema>;

type DatedAnswer = NonNullable<Stored["data"]["answer"]> & { at: string };

/** A question, with every answer that the store holds for it. */
export interface StandingQuestion {
  project: string;
  id: string;
  question: string;
  /** Oldest first. */
  answers: [DatedAnswer, ...DatedAnswer[]];
  market: string | undefined;
  ruling: Ruling | undefined;
}

/** A formula may keep forecasts under any category, so one file of each shows whether the rest are worth reading. */
async function storedForecasts(store: Store, project: string): Promise<Stored[]> {
  const read = async (key: string | undefined): Promise<Stored[]> => {
    const object = key === undefined ? undefined : await store.get(key);
    const stored = object && tryParseJson(decodeText(object.body), storedSchema);
    return stored ? [stored] : [];
  };
  const folder = keys.evidence(project);
  const files = (await store.list(folder)).map(({ key }) => key);
  const found: Stored[][] = [];
  for (const [category, names] of groupBy(files, (key) => key.slice(folder.length).split("/")[0] ?? "")) {
    if (category !== DEFAULT_CATEGORY && (await read(names.at(-1))).length === 0) continue;
    found.push(...(await pMap(names, read, { concurrency: READS_AT_ONCE })));
  }
  return found.flat().sort((a, b) => a.finishedAt.localeCompare(b.finishedAt));
}

function marketNamedIn(question: string): string | undefined {
  const named = unique([...question.matchAll(NAMED_MARKET)].map((match) => match[1]));
  return named.length === 1 ? named[0] : undefined;
}

/** The questions that have had an answer, the first asked first. */
export async function readQuestions(store: Store, project: string): Promise<StandingQuestion[]> {
  const answered = (await storedForecasts(store, project)).flatMap(({ finishedAt, data: { question, answer } }) =>
    answer ? { question, answer: { ...answer, at: finishedAt } } : [],
  );
  const questions: StandingQuestion[] = [];
  for (const [id, [first, ...later]] of groupBy(answered, ({ question }) => questionId(question))) {
    const { question } = first;
    const resolution = await readJson(store, resolutionKey(project, question), resolutionSchema);
    const answers: StandingQuestion["answers"] = [first.answer, ...later.map(({ answer }) => answer)];
    const market = resolution?.market ?? marketNamedIn(question);
    questions.push({ project, id, question, answers, market, ruling: standingRuling(resolution) });
  }
  return questions;
}

/** `late`: first answered when the outcome was already known. */
export type QuestionState = "open" | "right" | "wrong" | "void" | "late";

/** Later answers are not scored. They would count one event many times, and the last ones have seen the news. */
export function stateOf({ answers: [first], ruling }: StandingQuestion): QuestionState {
  if (!ruling) return "open";
  if (ruling.outcome === null) return "void";
  if (Date.parse(first.at) > Date.parse(ruling.knownAt)) return "late";
  return pickKey(first.pick) === pickKey(ruling.outcome) ? "right" : "wrong";
}
