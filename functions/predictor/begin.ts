import { z } from "zod";
import { plural } from "../base/text.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { StepContext } from "../run/step.ts";
import { followUp, followUpSentence } from "./follow-up.ts";
import { promptOf } from "./instructions.ts";
import type { PredictorSettings } from "./settings.ts";
import type { Sources } from "./sources.ts";
import { countUnreviewed } from "./track-record.ts";
import { fingerprintOf, LOOK_AGAIN_DAYS, unchangedSince } from "./unchanged.ts";

const begunSchema = z.object({ followedUp: z.array(z.number()), fingerprint: z.string().optional() });
export type Begun = z.infer<typeof begunSchema>;

interface Beginning {
  ledger: Ledger;
  sources: Sources;
  settings: PredictorSettings;
  /** Undefined for the rules alone, which cost nothing and depend on the date. */
  modelId: string | undefined;
  experiments: unknown;
}

/** Follows up, and decides whether there is any point in looking. A run that has begun to look is never skipped later. */
export async function begin(context: StepContext, beginning: Beginning): Promise<Begun | { skip: string }> {
  const { ledger, sources, settings, modelId, experiments } = beginning;
  const saved = context.checkpoint("begun", begunSchema);
  const earlier = await saved.load();
  if (earlier) return earlier;

  const followedUp = settings.follow_up && !context.dryRun ? await followUp(context, { ledger, sources }) : [];
  const skip = (why: string): { skip: string } => ({
    skip: `${why} ${followUpSentence(ledger.history, context.runId)}`.trim(),
  });
  const waiting = countUnreviewed(ledger.history, context.runId);
  if (waiting >= settings.max_unreviewed) {
    return skip(
      `${plural(waiting, "prediction is", "predictions are")} still unreviewed, and max_unreviewed is ` +
        `${settings.max_unreviewed}, so Goblin did not look for more. Triage one to make room.`,
    );
  }

  const { step, formula, project } = context;
  const setup = [modelId, promptOf(step), settings, formula.contextFiles, experiments, project.runUsd, project.trusted];
  const fingerprint = modelId && (await fingerprintOf(sources, setup));
  const maySkip = { always: true, scheduled: context.scheduled, never: false }[settings.skip_unchanged];
  const since = maySkip && fingerprint && (await unchangedSince(context, fingerprint));
  if (since) {
    return skip(
      `Nothing has changed since the run of ${since}, so the model was not asked. ` +
        `It looks again after a change, or ${LOOK_AGAIN_DAYS} days after that run.`,
    );
  }
  await saved.save({ followedUp, fingerprint });
  return { followedUp, fingerprint };
}
