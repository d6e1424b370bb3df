import type { Launcher } from "../../adapters/launcher/launcher.ts";
import type { Model } from "../../agent/model.ts";
import type { Formula } from "../../config/formula/formula.ts";
import { addUsage } from "../../engine/result.ts";
import type { StepContext, StepOutcome } from "../../engine/step.ts";
import { startFiled } from "../../issues/dispatch.ts";
import { readWithheld } from "../../issues/findings/withheld.ts";
import { withoutConfidential } from "../../issues/history.ts";
import { Ledger } from "../../issues/ledger.ts";
import { UNCHECKED } from "./check/objections.ts";
import { opinionReserveUsd, secondOpinion } from "./check/second-opinion.ts";
import { selectFindings, shortlistOf } from "./check/select.ts";
import { verifyFindings } from "./check/verify.ts";
import { fileFindings } from "./file/file.ts";
import { keepWithheld, recordPredictions, recordUnchecked } from "./file/record.ts";
import { keepsPrivateApart } from "./propose/private-sources.ts";
import { propose } from "./propose/propose.ts";
import type { Research } from "./propose/tools.ts";
import { takeSnapshot } from "./replay/snapshot.ts";
import { predictorSettings } from "./settings.ts";
import { type SourceNeeds, withSources } from "./sources.ts";
import { beginOrSkip, rememberFingerprint, skipOutcome } from "./survey/skip.ts";
import { survey } from "./survey/survey.ts";
import { countUnreviewed } from "./track-record.ts";

interface Needs extends SourceNeeds {
  /** Undefined when the rules alone make the plan. */
  model(): Promise<Model | undefined>;
  research(): Promise<Research>;
  dispatchableFormulas(): Promise<Formula[]>;
  launcher(): Promise<Launcher>;
}

/**
 * The step `find-weakness-and-act`: survey, propose, check, file. Each phase has a folder beside this file. A step that
 * is interrupted starts here again, so whatever costs money keeps its result in a checkpoint.
 */
export async function run(context: StepContext, ports: Needs): Promise<StepOutcome> {
  const { runId, dryRun } = context;
  const settings = predictorSettings.parse(context.step.with);
  const formulas = await ports.dispatchableFormulas();
  const allowance = { maxIssues: settings.max_issues, exploitProbability: settings.exploit_probability, formulas };
  const tracker = await ports.tracker();
  const ledger = await Ledger.open(context, tracker, "write");
  const model = await ports.model();
  const judge = settings.second_opinion ? model : undefined;

  return withSources(context, { ports, history: ledger.history }, async (sources): Promise<StepOutcome> => {
    const { commit } = sources.main;

    // 1. Survey: follow up earlier predictions, stop if there is no point in looking, and gather what code can see.
    const begun = await beginOrSkip(context, { ledger, sources, settings, modelId: model?.id, formulas });
    const withheld = await readWithheld(context.store, context.project.name);
    if ("skip" in begun) return skipOutcome(context, begun.skip, withheld);
    // The follow-up has just added to the history.
    const current = { ...sources, history: withoutConfidential(ledger.history) };
    const keepApart = await keepsPrivateApart(context, { isPublic: current.history.isPublic, hasModel: !!model });
    const surveyed = await survey(context, current, { keepApart });

    // 2. Propose: the model makes a plan. With no model, the survey's leads are the plan.
    const proposer = model && {
      ...allowance,
      model,
      research: await ports.research(),
      maxTurns: settings.max_turns,
      maxToolCalls: settings.max_tool_calls,
      reserveUsd: judge ? opinionReserveUsd(judge, context.budgetUsd) : 0,
      withheld,
    };
    const proposal = await propose(context, { sources: current, surveyed, proposer });
    if ("status" in proposal) return proposal;
    const { plan, analyst, prompt, urls, publicFindings } = proposal;

    // 3. Check: verify the citations, drop the repeats, hear a second opinion on the rest, and select what there is room for.
    const checked = await verifyFindings(plan.findings, { sources, urls, publicFindings });
    // The history is from before the model began, or from before a crash. Nothing is decided on that.
    if (checked.some((item) => "verified" in item)) await ledger.refresh();
    const { history } = ledger;
    const backlog = { waiting: countUnreviewed(history, runId), most: settings.max_unreviewed };
    const rules = { runId, canConceal: tracker.hasConfidentialIssues, backlog, withheld, ...allowance };
    const shortlist = judge ? shortlistOf(checked, history, rules) : [];
    const opinion =
      judge && (await secondOpinion(context, { model: judge, shortlist, history, withheld, spent: proposal.usage }));
    if (opinion && "failure" in opinion) {
      await keepWithheld(context, selectFindings(checked, history, { ...rules, verdicts: [] }));
      throw await recordUnchecked(context, { commit, proposal, failure: opinion.failure });
    }
    const decision = selectFindings(checked, history, { ...rules, verdicts: opinion?.verdicts });
    const snapshot = takeSnapshot({ checked, history, rules, decision });
    const usage = opinion ? addUsage(proposal.usage, opinion.usage) : proposal.usage;
    await context.report({ analyst, usage });

    // 4. File: store what may not be posted, post the rest, start its experiments, and keep the run as evidence.
    const allWithheld = await keepWithheld(context, decision);
    const details = { runId, commit, analyst, prompt, costUsd: usage.costUsd, links: tracker };
    const { filed, drafts, actions } = await fileFindings(context, decision.accepted, { ledger, details });
    // Each is a run of its own, of a formula such as run-check, whose deliver step posts the result.
    await startFiled(actions, { context, ledger, launcher: ports.launcher });
    await recordPredictions(context, {
      commit,
      followedUp: begun.followedUp,
      proposal,
      opinion,
      usage,
      decision,
      snapshot,
      withheld: allWithheld,
      filed,
      drafts,
      history: ledger.history,
    });
    const isSettled = !dryRun && !decision.fates.includes(UNCHECKED);
    if (isSettled && begun.fingerprint) await rememberFingerprint(context, begun.fingerprint);
    return { status: "done" };
  });
}
