import { z } from "zod";
import { utcDay } from "../base/clock.ts";
import { shortHash } from "../base/hash.ts";
import { keepAttachments } from "../evaluator/keep.ts";
import { type Conclusion, attemptSchema as scriptAttemptSchema } from "../evaluator/script-evidence.ts";
import type { Basis } from "../ledger/disclosure.ts";
import { mayBeRemembered } from "../ledger/publish.ts";
import { writeEvidence } from "../run/evidence.ts";
import { keys } from "../run/keys.ts";
import { NO_USAGE, usageSchema } from "../run/result.ts";
import type { Checkpoint, StepContext } from "../run/step.ts";
import type { Inbox } from "../sandbox/sandbox.ts";
import { attackFileSchema } from "./attack.ts";
import { holdSchema, settleHold } from "./hold.ts";
import { type Outcome, readOutcome } from "./job.ts";
import { remember, withTried } from "./memory.ts";
import { type SearchCheckpoint, searchCheckpointSchema } from "./order.ts";
import { CATEGORY, redTeamSettings } from "./settings.ts";
import { judgeOutcome } from "./verdict.ts";

/** One running of the red team's job. */
export const attemptSchema = scriptAttemptSchema.extend({
  /** `spentBefore` is what the conversation had cost when this attempt took it up. */
  search: z.object({ analyst: z.string(), hold: holdSchema, spentBefore: usageSchema }).optional(),
  /** Why there is no search. */
  unsearched: z.string().optional(),
});
export type Attempt = z.infer<typeof attemptSchema>;

export const findingsSchema = z.object({
  commit: z.string(),
  folder: z.string(),
  disclose: z.boolean(),
  attacks: z.array(attackFileSchema.extend({ breaks: z.array(z.string()) })),
});
/** The attacks that work and are not in the repository, as they are handed to the step that promotes them. */
export type Findings = z.infer<typeof findingsSchema>;

export const findingsOf = (context: StepContext): Checkpoint<Findings> => context.shared("attacks", findingsSchema);
export const resumeOf = (context: StepContext): Checkpoint<SearchCheckpoint> =>
  context.checkpoint("search", searchCheckpointSchema);

/** A search that never said what it spent, but may have begun, costs all that was held for it. */
async function settle(context: StepContext, attempt: Attempt, { report, checkpoint }: Outcome): Promise<void> {
  if (!attempt.search) return;
  const { analyst, hold, spentBefore } = attempt.search;
  const usage = report?.search?.usage ?? checkpoint?.conversation.usage ?? spentBefore;
  const counted = Math.max(0, (usage.costUsd ?? 0) - (spentBefore.costUsd ?? 0));
  await settleHold(context, hold, report && !report.search ? Math.max(counted, hold.usd) : counted);
  if (report) await context.report({ analyst, usage });
}

/** Settles a job's budget, and keeps what it left as evidence and as memory. Safe to repeat. */
export async function recordAttempt(context: StepContext, attempt: Attempt, inbox: Inbox): Promise<Conclusion> {
  const { store, project, redactor, log } = context;
  const { invariants, attacks: folder, disclose } = redTeamSettings.parse(context.step.with);
  const name = shortHash(attempt.id, 8);
  const outcome = await readOutcome(inbox);
  const { report, result, checkpoint } = outcome;
  await settle(context, attempt, outcome);
  if (checkpoint) await resumeOf(context).save(checkpoint);

  const attachments = await keepAttachments(context, { inbox, result, category: CATEGORY, attempt: name });
  const attacks = (report?.attacks ?? []).flatMap(({ name, text, broken, hasTwin }) =>
    text !== undefined && broken.length > 0 && /^\w+\.jsonl$/.test(name)
      ? [{ name, text, hasTwin, breaks: broken.map((check) => check.name) }]
      : [],
  );
  const files = `${keys.evidence(project.name)}${CATEGORY}/${utcDay(new Date(context.startedAt))}-files-${name}/`;
  for (const attack of attacks) {
    await store.put(files + attack.name, attack.text, { ifAbsent: true });
    attachments.push(files + attack.name);
    log.info(`To see the attack work: goblin attacks replay ${store.locate(files + attack.name)}`);
  }
  // What is remembered is replayed, shown to the model and proposed by later runs.
  if (report && attempt.commit !== undefined && (await mayBeRemembered(context))) {
    const tried = redactor.redactJson(report.search?.tried ?? []);
    const kept = attacks.map(({ name, text }) => ({ name, text }));
    await remember(context, (memory) => ({ kept, tried: withTried(memory.tried, tried) }));
    const unlike = attacks.filter(({ hasTwin }) => !hasTwin);
    await findingsOf(context).save({ commit: attempt.commit, folder, disclose, attacks: unlike });
  }

  const judged = judgeOutcome(outcome, { invariants, unsearched: attempt.unsearched });
  const { verdict, summary } = judged;
  const evidence = await writeEvidence(context, {
    ...judged,
    category: CATEGORY,
    commit: attempt.commit ?? null,
    attempt: name,
    public: disclose && verdict !== "error",
    data: {
      sensitive: verdict === "failed" && !disclose,
      analyst: attempt.search?.analyst ?? null,
      usage: report?.search?.usage ?? NO_USAGE,
      attachments,
    },
  });
  if (verdict === "error" && attachments[0]) log.warn(`The commands' log: ${store.locate(attachments[0])}`);
  // That an attack works is told by the outcome anyway. A fault may quote the project's commands.
  const basis: Basis[] = outcome.fault === undefined ? [] : ["internal"];
  const plain = verdict === "error" ? "The red team could not run." : "The red team was cut short.";
  return { verdict, reason: redactor.redact(summary), basis, plain, evidence };
}
