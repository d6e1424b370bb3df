import { addUsage, NO_USAGE, type Outcome, type RunResult, type Usage } from "./result.ts";
import { gateOf, type RunState, type StepState } from "./state.ts";

export function usageOf(steps: readonly StepState[]): Usage {
  return steps.reduce((sum, step) => addUsage(sum, step.report.usage ?? NO_USAGE), { ...NO_USAGE });
}

function verdictOf(state: RunState): { outcome: Outcome; reason: string } {
  const outcome = gateOf(state);
  const telling = state.steps.findLast((step) => step.outcome === outcome && step.report.reason);
  return {
    outcome,
    reason: telling?.report.reason ?? (outcome === "passed" ? "Every step passed." : "A gate failed."),
  };
}

/** The result of a run: the gate's, unless it was `cutShort` by a skip or a fault. */
export function summarise(
  state: RunState,
  now: Date,
  cutShort?: { outcome: "skipped" | "error"; reason: string },
): RunResult {
  const reports = state.steps.map((step) => step.report);
  const dispatched = reports.flatMap((report) => report.dispatched ?? []);
  const settled = reports.flatMap((report) => report.settled ?? []);
  const withheld = reports.findLast((report) => report.withheld)?.withheld;
  const broken = cutShort?.outcome === "error" ? state.steps.find((step) => !step.outcome) : undefined;
  return {
    schemaVersion: 1,
    runId: state.runId,
    project: state.project,
    formula: state.execution.formula,
    dryRun: state.dryRun,
    ...(cutShort ?? verdictOf(state)),
    analyst: reports.findLast((report) => report.analyst)?.analyst ?? null,
    steps: state.steps.map((step) => ({
      id: step.id,
      outcome: step.outcome ?? (step === broken ? "error" : "skipped"),
    })),
    filed: reports.flatMap((report) => report.filed ?? []),
    ...(state.dryRun && { drafts: reports.flatMap((report) => report.drafts ?? []) }),
    rejected: reports.flatMap((report) => report.rejected ?? []),
    ...(withheld && { withheld }),
    ...(dispatched.length > 0 && { dispatched }),
    ...(settled.length > 0 && { settled }),
    evidence: reports.flatMap((report) => report.evidence ?? []),
    usage: usageOf(state.steps),
    ...(state.commit !== undefined && { commit: state.commit }),
    startedAt: state.execution.startedAt,
    finishedAt: now.toISOString(),
  };
}
