import pMap from "p-map";
import type { Store } from "../../adapters/store/store.ts";
import { type MarketResult, type MarketResults, parseMarketName } from "../../agent/research/market-results.ts";
import type { Clock } from "../../base/clock.ts";
import { InputError, messageOf } from "../../base/errors.ts";
import { listNames, quote } from "../../base/problem.ts";
import type { Redactor } from "../../base/redact.ts";
import { oneLine } from "../../base/text.ts";
import { changeResolution, type Ruling, readQuestions, type StandingQuestion, standingRuling } from "./questions.ts";
import { MAX_OPTION_CHARACTERS, pickKey } from "./settings.ts";

const MARKETS_AT_ONCE = 4;

export interface Resolver {
  store: Store;
  clock: Clock;
  redactor: Redactor;
  markets: MarketResults;
}

/** The arguments of `goblin resolve`. With none, every open question's market is asked. */
export interface ResolveRequest {
  id?: string | undefined;
  outcome?: string | undefined;
  market?: string | undefined;
  void?: boolean | undefined;
  /** The outcome is meant, though it is none of the known ones. */
  other?: boolean | undefined;
  /** It may replace an earlier ruling. */
  correct?: boolean | undefined;
}

export interface Resolved {
  questions: StandingQuestion[];
  /** A sentence for each market that could not be asked. */
  faults: string[];
}

function findOutcome(outcomes: readonly string[], said: string): string | undefined {
  return outcomes.find((outcome) => pickKey(outcome) === pickKey(said));
}

/** The outcomes that surely exclude the scored pick, and that pick. A later pick may be the same one, spelt otherwise. */
function knownOutcomes({ answers: [{ pick, probabilities }] }: StandingQuestion): string[] {
  if (probabilities) return Object.keys(probabilities);
  return findOutcome(["Yes", "No"], pick) ? ["Yes", "No"] : [pick];
}

function checkedOutcome(question: StandingQuestion, outcome: string, other: boolean | undefined): string {
  const said = oneLine(outcome);
  if (said === "" || said.length > MAX_OPTION_CHARACTERS) {
    throw new InputError(`Give the outcome in 1 to ${MAX_OPTION_CHARACTERS} characters.`);
  }
  const known = knownOutcomes(question);
  const found = findOutcome(known, said);
  if (found !== undefined || other) return found ?? said;
  throw new InputError(
    `${quote(said)} is not among the outcomes of ${question.id}: ${listNames(known)}. If something else happened, add --other.`,
  );
}

/** With no outcome, the question is void. */
async function resolveByPerson(
  { store, clock, redactor }: Resolver,
  question: StandingQuestion,
  { outcome: said, other, correct }: ResolveRequest,
): Promise<StandingQuestion> {
  const outcome = said === undefined ? null : checkedOutcome(question, redactor.redact(said), other);
  const now = clock.now().toISOString();
  const stored = await changeResolution(store, question, (current) => {
    const before = standingRuling(current);
    if (before?.outcome === outcome) return current;
    if (before && !correct) {
      const was = before.outcome === null ? "void" : quote(before.outcome);
      throw new InputError(`${question.id} is already resolved, as ${was}. To change that, add --correct.`);
    }
    const ruling: Ruling = { by: "person", outcome, knownAt: before?.knownAt ?? now, recordedAt: now };
    return { ...current, rulings: [...current.rulings, ruling] };
  });
  return { ...question, ruling: standingRuling(stored) };
}

/** Nothing is matched by likeness: the market has to offer the very pick that is scored. */
async function askMarket({ markets }: Resolver, question: StandingQuestion, market: string): Promise<MarketResult> {
  const result = await markets(parseMarketName(market), new AbortController().signal);
  const [{ pick }] = question.answers;
  if (findOutcome(result.outcomes, pick)) return result;
  const offered = result.outcomes.length > 0 ? `offers ${listNames(result.outcomes)}` : "is not a yes-or-no market";
  throw new InputError(
    `${market} ${offered}, so it cannot judge the pick ${quote(pick)}. Use: goblin resolve ${question.id} OUTCOME`,
  );
}

/** Asks the market that `named` gives, which is then remembered, or else the one that the question already has. */
async function resolveByMarket(
  resolver: Resolver,
  question: StandingQuestion,
  named?: string,
): Promise<StandingQuestion> {
  const { store, clock } = resolver;
  const market = named ?? question.market;
  if (question.ruling && named !== undefined) {
    throw new InputError(`${question.id} is already resolved. To change that, give the outcome with --correct.`);
  }
  if (market === undefined || question.ruling) return question;
  const { winner, closedAt } = await askMarket(resolver, question, market);
  if (winner === undefined && named === undefined) return question;
  const now = clock.now().toISOString();
  const stored = await changeResolution(store, question, (current) => {
    if (current.rulings.length > 0) return current;
    const when = { knownAt: closedAt ?? now, recordedAt: now };
    return {
      ...current,
      market,
      rulings: winner === undefined ? [] : [{ by: "market", outcome: winner, ...when, market }],
    };
  });
  return { ...question, market, ruling: standingRuling(stored) };
}

/** A project's questions, after each open one's market has been asked. */
export async function askMarkets(resolver: Resolver, project: string): Promise<Resolved> {
  const faults: string[] = [];
  const ask = (question: StandingQuestion): Promise<StandingQuestion> =>
    resolveByMarket(resolver, question).catch((error: unknown) => {
      faults.push(`Forecast ${question.id} stays open: ${messageOf(error)}`);
      return question;
    });
  const stored = await readQuestions(resolver.store, project);
  return { questions: await pMap(stored, ask, { concurrency: MARKETS_AT_ONCE }), faults };
}

async function findQuestion(store: Store, projects: readonly string[], id: string): Promise<StandingQuestion> {
  const found: StandingQuestion[] = [];
  for (const project of projects) {
    found.push(...(await readQuestions(store, project)).filter((it) => it.id === id.trim().toLowerCase()));
  }
  const [only] = found;
  if (!only) throw new InputError(`No forecast has the id ${quote(id)}. To list them: goblin resolve`);
  if (found.length > 1) throw new InputError(`${found.length} projects ask ${only.id}. Choose one with --project.`);
  return only;
}

/** `goblin resolve` */
export async function resolveForecasts(
  resolver: Resolver,
  projects: readonly string[],
  request: ResolveRequest,
): Promise<Resolved> {
  const { id, outcome, market } = request;
  const ways = [outcome !== undefined, market !== undefined, request.void].filter(Boolean).length;
  if (ways !== (id === undefined ? 0 : 1)) {
    throw new InputError(
      "Give a forecast's id and one of: its outcome, --void, --market. To list them: goblin resolve",
    );
  }
  if (id === undefined) {
    const all: Resolved[] = [];
    for (const project of projects) all.push(await askMarkets(resolver, project));
    return { questions: all.flatMap(({ questions }) => questions), faults: all.flatMap(({ faults }) => faults) };
  }
  const question = await findQuestion(resolver.store, projects, id);
  const resolved =
    market === undefined
      ? await resolveByPerson(resolver, question, request)
      : await resolveByMarket(resolver, question, market);
  return { questions: [resolved], faults: [] };
}
