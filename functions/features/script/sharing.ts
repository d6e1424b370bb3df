import * as z from "zod";
import { readJson, writeJson } from "../../adapters/store/json.ts";
import { shortHash } from "../../base/hash.ts";
import { tryParseJson } from "../../base/schema.ts";
import { decodeText } from "../../base/text.ts";
import { evidenceSchema, writeEvidence } from "../../engine/evidence.ts";
import { attemptOf } from "../../engine/identity.ts";
import { keys } from "../../engine/keys.ts";
import type { ProjectStore, RunInfo, Services } from "../../engine/step.ts";
import { readRequest, testedBy } from "../../issues/action.ts";
import type { Conclusion } from "../../issues/conclusion.ts";
import { readHistory } from "../../issues/history.ts";
import { hasLabel, LABELS } from "../../issues/labels.ts";
import { loadMirror } from "../../issues/mirror.ts";
import type { ScriptAttempt } from "./record.ts";

// Actions that wait together for one suite get one run of it.

/** Two actions nearly always differ in `focus`, which matters only if the project reads it. This finds code that does. */
export const READS_FOCUS = String.raw`FOCUS\b|GOBLIN_VAR_(?![A-Z])|[$][{(]?focus\b|(?:[Ee]nv|ENV|environ|var)(?:\.get|\.fetch)?\W{1,3}focus\b`;

const MAX_OFFERS = 20;

/** The latest jobs of one step, and the actions that may each take one's result. */
export const offersSchema = z.object({
  schemaVersion: z.literal(1),
  offers: z.array(
    z.object({
      inputs: z.string(),
      heedsFocus: z.boolean(),
      actions: z.array(z.number()),
      evidence: z.string(),
      /** Its summary without the script's words. */
      plain: z.string(),
    }),
  ),
});
type Offer = z.infer<typeof offersSchema>["offers"][number];

export interface Waiting {
  /** The other open actions for this formula. */
  others: number[];
  /** Whether a verdict may hang on the job, for this action or one of those. */
  mayBeJudged: boolean;
}

/** A script step has no forge token. The stored mirror was refreshed when the action was dispatched. */
export async function whoIsWaiting(context: RunInfo & ProjectStore): Promise<Waiting> {
  const { action, project, formula } = context;
  const mirror = action && (await loadMirror(context));
  const history = mirror && readHistory(mirror, project.trusted);
  const own = action && history?.entries.get(action.number);
  if (!history || !own) return { others: [], mayBeJudged: action !== undefined };
  const others = [...history.entries.values()].filter((entry) => {
    if (entry === own || entry.issue.state !== "open" || !hasLabel(entry.issue, LABELS.action)) return false;
    const request = readRequest(entry);
    return "formula" in request && request.formula.toLowerCase() === formula.name.toLowerCase();
  });
  return {
    others: others.map(({ issue }) => issue.number),
    mayBeJudged: [own, ...others].some((entry) => testedBy(entry, history)?.expect !== undefined),
  };
}

function inputsOf({ step, formula }: RunInfo, attempt: ScriptAttempt, heedsFocus: boolean): string {
  const values = Object.entries(formula.values).filter(([name]) => heedsFocus || name !== "focus");
  return shortHash(JSON.stringify([step.with, values.sort(), attempt.commit, attempt.scenariosCommit]), 32);
}

function offersKey({ project, formula, step }: RunInfo): string {
  return keys.cache(project.name, `offers/${formula.name}/${step.id}`);
}

async function loadOffers(context: RunInfo & ProjectStore): Promise<Offer[]> {
  const stored = await context.store.get(offersKey(context));
  return (stored && tryParseJson(decodeText(stored.body), offersSchema)?.offers) ?? [];
}

/** Leaves a job's evidence for the actions that were waiting when it began. The formula's lease keeps writers apart. */
export async function offerResult(
  context: RunInfo & ProjectStore,
  attempt: ScriptAttempt,
  { evidence, plain, filesReadFocus }: { evidence: string; plain: string; filesReadFocus: boolean },
): Promise<void> {
  const { waiting: actions = [] } = attempt;
  if (actions.length === 0) return;
  const heedsFocus = filesReadFocus || new RegExp(READS_FOCUS).test(JSON.stringify(context.step.with));
  const offer = { inputs: inputsOf(context, attempt, heedsFocus), heedsFocus, actions, evidence, plain };
  const offers = [offer, ...(await loadOffers(context))].slice(0, MAX_OFFERS);
  await writeJson(context.store, offersKey(context), { schemaVersion: 1, offers });
}

/** Copies such evidence as this run's own. An action that is reopened or retried asks for a fresh run. */
export async function takeResult(
  context: RunInfo & Services & { redrives: number },
  attempt: ScriptAttempt,
): Promise<Conclusion | undefined> {
  const { action, runId, redrives, store, project, formula, log } = context;
  if (!action || attemptOf(runId) > 1 || redrives > 0) return undefined;
  const offer = (await loadOffers(context)).find(
    ({ actions, inputs, heedsFocus }) =>
      actions.includes(action.number) && inputs === inputsOf(context, attempt, heedsFocus),
  );
  const first = offer && (await readJson(store, `${project.name}/${offer.evidence}`, evidenceSchema));
  if (!offer || !first) return undefined;
  const data = { ...z.looseObject({}).parse(first.data), vars: formula.values, sameRunAs: offer.evidence };
  log.info(`The script has just run on the same inputs, so its result is taken from ${offer.evidence}.`);
  const [{ verdict, summary: reason }, { plain }] = [first, offer];
  const evidence = await writeEvidence(context, { ...first, data });
  return { verdict, reason, basis: plain === reason ? [] : ["internal"], plain, evidence };
}
