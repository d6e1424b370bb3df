import type { Model } from "../agent/model.ts";
import { GoblinError, PermanentError, RetryableError } from "../base/errors.ts";
import type { History } from "../ledger/history.ts";
import { addUsage, type Usage } from "../run/result.ts";
import type { StepContext } from "../run/step.ts";
import type { Checked } from "./gate/check.ts";
import { type Decision, type GateRules, gate } from "./gate/gate.ts";
import type { Proposal } from "./propose.ts";
import { recordUnchecked } from "./record.ts";
import { recordTape, type Tape } from "./replay/tape.ts";
import { type Opinion, secondOpinion } from "./second-opinion.ts";
import { rememberWithheld, type WithheldFinding } from "./withheld.ts";

interface Hearing {
  commit: string;
  proposal: Proposal;
  checked: readonly Checked[];
  history: History;
  rules: GateRules;
  /** The model that gives the second opinion, if there is to be one. */
  judge: Model | undefined;
}

export interface Decided {
  decision: Decision;
  opinion: Opinion | undefined;
  /** Of both analysts. */
  usage: Usage;
  tape: Tape;
  /** Of every run so far, this one too. */
  withheld: WithheldFinding[];
}

function keep(context: StepContext, decision: Decision): Promise<WithheldFinding[]> {
  const { store, project, runId, startedAt, dryRun } = context;
  const withheld = decision.withheld.map((it) => (dryRun && it.as === "filed" ? { ...it, as: "noted" as const } : it));
  return rememberWithheld({ store, project: project.name }, withheld, { runId, foundAt: startedAt });
}

async function opinionOf(context: StepContext, hearing: Hearing, model: Model): Promise<Opinion> {
  try {
    return await secondOpinion(context, { ...hearing, model, spent: hearing.proposal.usage });
  } catch (error) {
    if (context.signal.aborted || !(error instanceof GoblinError)) throw error;
    await keep(context, gate(hearing.checked, hearing.history, { ...hearing.rules, verdicts: [] }));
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
  const decision = gate(checked, history, { ...rules, verdicts: opinion?.verdicts });
  const usage = opinion ? addUsage(proposal.usage, opinion.usage) : proposal.usage;
  await context.report({ analyst: proposal.analyst, usage });
  const withheld = await keep(context, decision);
  return { decision, opinion, usage, withheld, tape: recordTape({ checked, history, rules, decision }) };
}
