import { readdirSync, readFileSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { selectFindings } from "../../functions/features/predictor/check/select.ts";
import { verifyFindings } from "../../functions/features/predictor/check/verify.ts";
import { rejudge, replayRun } from "../../functions/features/predictor/replay/replay.ts";
import { takeSnapshot } from "../../functions/features/predictor/replay/snapshot.ts";
import { tempFolder, writeFiles } from "../support/files.ts";
import { command } from "../support/in-process.ts";
import { memoryStore } from "../support/memory-store.ts";
import { text, verdicts } from "../support/messages.ts";
import { cite, FAULTY_FILES, finding, findings, plan } from "../support/plans.ts";
import { filedBefore, sourcesOf } from "./check/harness.ts";
import { crowdedHistory } from "./crowded.ts";
import { scenes } from "./scene.ts";

const scene = scenes();
const RULES = { runId: "today", maxIssues: 5, exploitProbability: 0.7, formulas: [] };
const replay = async (cwd: string, ...run: string[]) => (await command(["replay", ...run, "--json"], { cwd })).json;

test("a run replays with no difference once its repository and issues are gone, and nothing is written", async () => {
  const { play, model, cwd, repo, state, watch } = await scene();
  await play([plan(finding(0), finding(1))]);
  watch(2);
  model.judgeBy([verdicts({ "export-fault": "keep", "login-fault": "keep", "stock-fault": "unsupported" })]);
  const ghost = finding(5, { citations: [cite("lib/ghost.py", "anything")] });
  const missing = finding(2, { citations: [...finding(2).citations, cite("test/**", "", "absent")] });
  const wish = finding(6, { title: "feat: add dark mode" });
  const run = await play([
    plan(finding(0), finding(1, { supersedes: 2 }), missing, finding(3), finding(4), ghost, wish),
  ]);
  for (const gone of [repo, `${state}/shop/issues`, `${state}/shop/cache`]) rmSync(gone, { recursive: true });
  const listing = () => readdirSync(cwd, { recursive: true });
  const before = listing();

  const { stdout, code } = await command(["replay", run.runId, "--json"], { cwd });
  const result = JSON.parse(stdout);
  expect({ code, ...result }).toMatchObject({ code: 0, runId: run.runId, differences: 0, settings: [] });
  expect(result.findings.map(({ today }) => today.outcome).join()).toBe(
    "rejected,prediction,prediction,rejected,unknown,rejected,rejected",
  );
  expect(result.notRechecked.join()).toMatch(/not asked again.*verdicts.*1 absent.*false citation/);
  expect(listing()).toEqual(before);
  for (const name of [[], [run.evidence[0]]]) expect(await replay(cwd, ...name)).toEqual(result);
});

test("today's settings show as differences", async () => {
  const { play, cwd, configure } = await scene();
  await play([plan(...findings(2))], { dryRun: true });
  configure({ settings: "max_issues = 1" });
  const { stdout } = await command(["replay"], { cwd });
  expect(stdout).toMatch(/^1 difference in 2 findings\..*max_issues was 5, and is 1 today\./s);
  expect(stdout).toContain(
    `Differs: ${finding(1).title}\n  then: filed as a prediction\n  today: rejected. Over the limit`,
  );
});

test("a run that is unknown or made no plan is refused, and no state folder is made", async () => {
  const empty = tempFolder();
  expect((await replay(empty)).error).toContain("holds no run");
  expect(readdirSync(empty)).toEqual([]);
  const { play, cwd } = await scene();
  await play([plan()]);
  const broken = await play([text("")]);
  expect((await replay(cwd, broken.runId)).error).toContain("made no plan");
  expect((await replay(cwd, "../../x")).error).toContain("no recorded run");
});

test("with no project named, it is a configured one, else the one that ran here last, or that has the run", async () => {
  const cwd = tempFolder({ "shop/README.md": "A shop", "blog/README.md": "A blog" });
  const goblin = async (...args: string[]) => (await command([...args, "--json"], { cwd })).json;
  const shop = await goblin("run", "--repo", "shop");
  expect(await goblin("replay")).toMatchObject({ project: "shop", runId: shop.runId });
  await goblin("run", "--repo", "blog");
  expect(await goblin("replay")).toMatchObject({ project: "blog" });
  for (const name of [shop.runId, `shop/${shop.runId}`]) {
    expect(await goblin("replay", name)).toMatchObject({ project: "shop", runId: shop.runId });
  }
  expect(await goblin("replay", "--repo", "shop")).toMatchObject({ project: "shop" });
  expect((await goblin("replay", shop.evidence[0])).error).toMatch(/each have a run.*--project/);
  expect((await goblin("replay", "nope")).error).toContain('no recorded run "nope"');
  expect((await goblin("show", "--project", "nope")).error).toContain('The project "nope" has no runs');
  expect((await command(["runs", "--project", "nope"], { cwd })).stdout).toContain('"nope" has no runs');

  writeFiles(cwd, { "goblin.toml": "[projects.shop]\n" });
  expect(await goblin("replay")).toMatchObject({ project: "shop" });
  expect(await goblin("replay", "--project", "blog")).toMatchObject({ project: "blog" });
});

async function snapshotOf(found, sources) {
  const checked = await verifyFindings(found, { sources, urls: [] });
  return takeSnapshot({
    checked,
    history: sources.history,
    rules: RULES,
    decision: selectFindings(checked, sources.history, RULES),
  });
}

test("the record does not grow with the history or with the cited file", async () => {
  const sources = await sourcesOf({
    files: { "src/refund.js": FAULTY_FILES["src/refund.js"] + "// more\n".repeat(50_000) },
  });
  const found = [finding(0, { title: "The refund job drops payments" })];
  const size = async (count: number) =>
    JSON.stringify(await snapshotOf(found, { ...sources, history: crowdedHistory(count) })).length;
  const [small, large] = [await size(20), await size(2000)];
  expect(small).toBeLessThan(6000);
  expect(large).toBeLessThan(small * 1.2);
});

test("a dismissed passage far from the new quote does not seem to have changed", async () => {
  const files = { "src/refund.js": `${FAULTY_FILES["src/refund.js"]}${"// more\n".repeat(200)}retryForEver();\n` };
  const issues = [await filedBefore(finding(), { state: "closed" })];
  const found = [finding(0, { citations: [cite("src/refund.js", "retryForEver();")] })];
  const snapshot = await snapshotOf(found, await sourcesOf({ files, issues }));
  expect(rejudge(found, { snapshot, rules: RULES })).toMatchObject([
    { reason: expect.stringContaining("Duplicate of #1") },
  ]);
});

test("a stored recording opens, from any store", async () => {
  const store = memoryStore();
  await store.put("shop/evidence/predictor/2026-12-25.json", readFileSync("test/fixtures/predictor/evidence.json"));
  const result = await replayRun({ store, project: "shop" });
  expect(result.differences).toBe(0);
  expect(result.findings.map(({ today }) => today.outcome)).toEqual(["rejected", "prediction"]);
});
