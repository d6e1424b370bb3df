import type { Launcher } from "../../adapters/launcher/launcher.ts";
import type { Model } from "../../agent/model.ts";
import type { Formula } from "../../config/formula/formula.ts";
import type { StepContext, StepOutcome } from "../../engine/step.ts";
import { dispatchFiled } from "../../issues/dispatch.ts";
import { isWaiting, readWithheld, waitingSentence } from "../../issues/findings/withheld.ts";
import { withoutConfidential } from "../../issues/history.ts";
import { Ledger } from "../../issues/ledger.ts";
import { decide, keepWithheld } from "./check/check.ts";
import { opinionReserveUsd } from "./check/second-opinion.ts";
import { UNCHECKED } from "./check/select.ts";
import { verifyFindings } from "./check/verify.ts";
import { draftFindings, fileFindings } from "./file/file.ts";
import { recordPredictions } from "./file/record.ts";
import { propose } from "./propose/propose.ts";
import type { Research } from "./propose/tools.ts";
import { predictorSettings } from "./settings.ts";
import { type SourceNeeds, withSources } from "./sources.ts";
import { begin, rememberLook } from "./survey/skip.ts";
import { countUnreviewed } from "./track-record.ts";

interface Needs extends SourceNeeds {
  /** Undefined when the rules alone make the plan. */
  model(): Promise<Model | undefined>;
  research(): Promise<Research>;
  experiments(): Promise<Formula[]>;
  launcher(): Promise<Launcher>;
}

/** The model proposes, the gate and a second opinion decide, and only then is anything filed. */
export async function run(context: StepContext, ports: Needs): Promise<StepOutcome> {
  const { runId, dryRun } = context;
  const settings = predictorSettings.parse(context.step.with);
  const formulas = await ports.experiments();
  const allowance = { maxIssues: settings.max_issues, exploitProbability: settings.exploit_probability, formulas };
  const tracker = await ports.tracker();
  const ledger = await Ledger.open(context, tracker, "write");
  const model = await ports.model();
  const judge = settings.second_opinion ? model : undefined;

  return withSources(context, { ports, history: ledger.history }, async (sources): Promise<StepOutcome> => {
    const begun = await begin(context, { ledger, sources, settings, modelId: model?.id, experiments: formulas });
    const withheld = await readWithheld(context.store, context.project.name);
    if ("skip" in begun) {
      const waiting = withheld.filter(isWaiting).length;
      if (waiting > 0) await context.report({ withheld: { added: 0, waiting } });
      return { status: "skip", reason: `${begun.skip} ${waitingSentence(withheld, context.project.name)}`.trim() };
    }

    const proposer = model && {
      ...allowance,
      model,
      research: await ports.research(),
      maxTurns: settings.max_turns,
      maxToolCalls: settings.max_tool_calls,
      reserveUsd: judge ? opinionReserveUsd(judge, context.budgetUsd) : 0,
      withheld,
    };
    // The follow-up has just added to the history.
    const proposal = await propose(context, { ...sources, history: withoutConfidential(ledger.history) }, proposer);
    if ("status" in proposal) return proposal;
    const { plan, analyst, prompt, urls, publicFindings } = proposal;

    const checked = await verifyFindings(plan.findings, { sources, urls, publicFindings });
    // The history is from before the model began, or from before a crash. Nothing is decided on that.
    if (checked.some((item) => "verified" in item)) await ledger.refresh();
    const { history } = ledger;
    const { commit } = sources.main;
    const backlog = { waiting: countUnreviewed(history, runId), most: settings.max_unreviewed };
    const rules = { runId, canConceal: tracker.hasConfidentialIssues, backlog, withheld, ...allowance };
    const decided = await decide(context, { commit, proposal, checked, history, rules, judge });

    const { accepted, fates } = decided.decision;
    const { costUsd } = decided.usage;
    const details = { runId, commit, analyst, prompt, costUsd, links: tracker };
    const drafts = dryRun ? draftFindings(accepted, details) : [];
    const filed = dryRun
      ? []
      : await fileFindings(accepted, { ledger, details, onFiled: (filed) => context.report({ filed }) });
    await dispatchFiled(filed, { context, ledger, formulas, launcher: ports.launcher });
    const { followedUp, fingerprint } = begun;
    const hasConcealed = !dryRun && decided.decision.withheld.some(({ as }) => as === "filed");
    await recordPredictions(context, {
      ...decided,
      withheld: hasConcealed ? await keepWithheld(context, decided.decision, { isFiled: true }) : decided.withheld,
      commit,
      proposal,
      followedUp,
      filed,
      drafts,
      history: ledger.history,
    });
    if (fingerprint && !dryRun && !fates.includes(UNCHECKED)) await rememberLook(context, fingerprint);
    return { status: "done" };
  });
}
