import { describeRun } from "../../functions/features/actions/result-text.ts";
import { actionIssue, predictionIssue } from "../../functions/features/predictor/file/render.ts";
import { finding } from "../support/plans.ts";

/** Each kind of post, with these two texts wherever text from outside goes. */
export function postsOf(a: string, b: string) {
  const accepted = {
    finding: finding(0, { title: a, observation: `${a}\nSeen.`, theory: b, suggestedAction: a }),
    basis: [],
    verified: [
      { source: "search", ref: a, quote: b },
      { source: "log", ref: a, quote: `x${a}\n${b}x` },
    ],
    experiment: { formula: { name: "run-check" }, focus: a, expect: b, vars: { focus: a } },
  };
  const links = { fileUrl: () => undefined, commitUrl: () => undefined };
  const details = { runId: "r", commit: "c", analyst: "m", prompt: "p", costUsd: 0, links };
  const checks = [{ name: a, passed: false, detail: `x${b}` }];
  const evidence = { formula: "run-check", verdict: "failed", commit: null, summary: b, checks, data: null };
  return {
    prediction: predictionIssue(accepted, details),
    action: actionIssue(accepted, { details, prediction: 1 }),
    result: describeRun({ pieces: [{ name: "evidence/a.json", evidence }], formula: "run-check" }, "members"),
    fault: describeRun({ pieces: [], formula: "run-check", fault: a }, "members"),
  };
}
