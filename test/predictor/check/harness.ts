import { onTestFinished } from "vitest";
import { localSource } from "../../../functions/adapters/repo/local.ts";
import { Redactor } from "../../../functions/base/redact.ts";
import type { Formula } from "../../../functions/config/formula/formula.ts";
import { type SelectionRules, selectFindings } from "../../../functions/features/predictor/check/select.ts";
import { verifyFindings } from "../../../functions/features/predictor/check/verify.ts";
import { draftFindings } from "../../../functions/features/predictor/file/file.ts";
import type { Sources } from "../../../functions/features/predictor/sources.ts";
import type { Finding } from "../../../functions/issues/findings/finding.ts";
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
  rules?: Partial<SelectionRules>;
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

/** Puts findings through the check, and renders what passes. */
export async function judge(findings: Finding[], scene: Scene = {}) {
  const sources = await sourcesOf(scene);
  const rules = { runId: "today", maxIssues: 5, exploitProbability: 0.7, formulas: [CHECK], ...scene.rules };
  const decision = selectFindings(
    await verifyFindings(findings, { sources, urls: scene.urls ?? [] }),
    sources.history,
    rules,
  );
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
  if (!draft) throw new Error("The earlier finding did not pass the check.");
  return { title: draft.title, body: draft.body, labels: draft.labels, author: "goblin-bot", ...changes };
}
