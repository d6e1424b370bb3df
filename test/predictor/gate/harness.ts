import { onTestFinished } from "vitest";
import { Redactor } from "../../../functions/base/redact.ts";
import type { Formula } from "../../../functions/formula/formula.ts";
import { draftFindings } from "../../../functions/predictor/filing.ts";
import { checkFindings } from "../../../functions/predictor/gate/check.ts";
import { type GateRules, gate } from "../../../functions/predictor/gate/gate.ts";
import type { Finding } from "../../../functions/predictor/plan.ts";
import type { Sources } from "../../../functions/predictor/sources.ts";
import { localSource } from "../../../functions/repo/local.ts";
import { type Files, tempFolder } from "../../support/files.ts";
import { historyOf, type IssueSeed } from "../../support/history.ts";
import { FAULTY_FILES } from "../../support/plans.ts";

export const CHECK: Formula = {
  name: "run-check",
  description: "Run the tests",
  dispatchable: true,
  contextFiles: [],
  steps: [],
  vars: { focus: { required: false }, size: { required: false, enum: ["small", "large"] } },
};

export async function openRepo(folder: string) {
  const source = await localSource({ folder, scratchFolder: tempFolder() });
  const repo = await source.open(await source.pin());
  onTestFinished(() => repo.close());
  return repo;
}

export interface Scene extends Partial<Pick<Sources, "main" | "ops" | "evidence" | "logs">> {
  /** Laid over the faulty project's. */
  files?: Files;
  issues?: IssueSeed[];
  isPublic?: boolean;
  urls?: string[];
  rules?: Partial<GateRules>;
}

export async function sourcesOf({
  files,
  issues = [],
  isPublic,
  main,
  ops,
  evidence = [],
  logs,
}: Scene = {}): Promise<Sources> {
  const repo = main ?? (await openRepo(tempFolder({ ...FAULTY_FILES, ...files })));
  return { main: repo, ops, history: historyOf(issues, { isPublic }), evidence, logs, redactor: new Redactor() };
}

/** Puts findings through the gate, and renders what passes. */
export async function judge(findings: Finding[], scene: Scene = {}) {
  const sources = await sourcesOf(scene);
  const rules = { runId: "today", maxIssues: 5, exploitProbability: 0.7, formulas: [CHECK], ...scene.rules };
  const decision = gate(await checkFindings(findings, { sources, urls: scene.urls ?? [] }), sources.history, rules);
  const drafts = draftFindings(decision.accepted, {
    runId: rules.runId,
    commit: "abc123",
    analyst: "test",
    prompt: "p",
    costUsd: 0.1,
    links: {
      fileUrl: (commit, path, lines) => `https://forge.invalid/${commit}/${path}#L${lines?.start}`,
      commitUrl: (commit) => `https://forge.invalid/${commit}`,
    },
  });
  return { ...decision, drafts, reasons: decision.rejected.map(({ reason }) => reason) };
}

/** The issue that an earlier run filed for a finding. */
export async function filedBefore(
  found: Finding,
  changes: Partial<IssueSeed> = {},
  scene: Scene = {},
): Promise<IssueSeed> {
  const [draft] = (await judge([found], { ...scene, rules: { runId: "yesterday", ...scene.rules } })).drafts;
  if (!draft) throw new Error("The earlier finding did not pass the gate.");
  return { title: draft.title, body: draft.body, labels: draft.labels, author: "goblin-bot", ...changes };
}
