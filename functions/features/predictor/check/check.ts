import type { Model } from "../../../agent/model.ts";
import { GoblinError, PermanentError, RetryableError } from "../../../base/errors.ts";
import { addUsage, type Usage } from "../../../engine/result.ts";
import type { StepContext } from "../../../engine/step.ts";
import { isWaiting, rememberWithheld, type WithheldFinding } from "../../../issues/findings/withheld.ts";
import type { History } from "../../../issues/history.ts";
import { recordUnchecked } from "../file/record.ts";
import type { Proposal } from "../propose/propose.ts";
import { type Snapshot, takeSnapshot } from "../replay/snapshot.ts";
import { type Opinion, secondOpinion } from "./second-opinion.ts";
import { type Decision, type SelectionRules, selectFindings } from "./select.ts";
import type { CheckedFinding } from "./verify.ts";

interface Hearing {
  commit: string;
  proposal: Proposal;
  checked: readonly CheckedFinding[];
  history: History;
  rules: SelectionRules;
  /** The model that gives the second opinion, if there is to be one. */
  judge: Model | undefined;
}

export interface Decided {
  decision: Decision;
  opinion: Opinion | undefined;
  /** Of both analysts. */
  usage: Usage;
  snapshot: Snapshot;
  /** Of every run so far, this one too. */
  withheld: WithheldFinding[];
}

/** A finding that is to be filed waits until it has been, in case the run never gets that far. */
export async function keepWithheld(
  context: StepContext,
  decision: Decision,
  { isFiled }: { isFiled: boolean },
): Promise<WithheldFinding[]> {
  const { store, project, runId, startedAt, dryRun } = context;
  const unfiled = dryRun ? ("noted" as const) : ("waiting" as const);
  const additions = decision.withheld.map((it) => (it.as === "filed" && !isFiled ? { ...it, as: unfiled } : it));
  const all = await rememberWithheld({ store, project: project.name }, additions, { runId, foundAt: startedAt });
  const waiting = all.filter(isWaiting);
  const added = waiting.filter((finding) => finding.runId === runId).length;
  await context.report({ withheld: waiting.length > 0 ? { added, waiting: waiting.length } : undefined });
  return all;
}

async function opinionOf(context: StepContext, hearing: Hearing, model: Model): Promise<Opinion> {
  try {
    return await secondOpinion(context, { ...hearing, model, spent: hearing.proposal.usage });
  } catch (error) {
    if (context.signal.aborted || !(error instanceof GoblinError)) throw error;
    const unjudged = selectFindings(hearing.checked, hearing.history, { ...hearing.rules, verdicts: [] });
    await keepWithheld(context, unjudged, { isFiled: false });
    const reason = `The second opinion failed, so nothing was filed. ${error.message}`;
    const evidence = await recordUnchecked(context, { ...hearing, reason });
    const Fault = error instanceof RetryableError ? RetryableError : PermanentError;
    throw new Fault(`${reason} The plan is kept in ${evidence}.`, { cause: error });
  }
}

/** What is filed: that which passes both the gate and the second opinion. */
export async function decide(context: StepContext, hearing: Hearing): Promise<Decided> {
  const { proposal, checked, history, rules, judge } = hearing;
  const opinion = judge && (await opinionOf(context, hearing, judge));
  const decision = selectFindings(checked, history, { ...rules, verdicts: opinion?.verdicts });
  const usage = opinion ? addUsage(proposal.usage, opinion.usage) : proposal.usage;
  await context.report({ analyst: proposal.analyst, usage });
  const withheld = await keepWithheld(context, decision, { isFiled: false });
  return { decision, opinion, usage, withheld, snapshot: takeSnapshot({ checked, history, rules, decision }) };
}
