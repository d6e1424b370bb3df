import { execFile } from "node:child_process";
import { copyFileSync, readFileSync } from "node:fs";
import { promisify } from "node:util";
import { afterAll, expect, test, vi } from "vitest";
import { parse } from "yaml";
import { silentLog } from "../../functions/base/log.ts";
import { openSite } from "../../functions/host/site.ts";
import { fakeClock } from "../support/clock.ts";
import { BIN, ROOT, startGoblin } from "../support/command.ts";
import { tempFolder, writeFiles } from "../support/files.ts";
import { hang, httpError, startMessages, toolCall } from "../support/messages.ts";
import { FAULTY_FILES, finding, plan } from "../support/plans.ts";
import { OFFLINE } from "../support/predictor.ts";
import { forgetAwsAccount, refusal, terminalIn } from "./terminal.ts";

forgetAwsAccount();

const model = await startMessages({ script: [] });
afterAll(model.close);
const READ = toolCall("read_file", { path: finding(0).citations[0].ref });

function shop(config = "[projects.shop]\n") {
  const cwd = tempFolder({ ...FAULTY_FILES, "goblin.toml": config });
  return { cwd, goblin: terminalIn(cwd, model.env) };
}

test("a run is started, then shown with its steps, what it filed and rejected, its trail and its evidence", async () => {
  const { goblin } = shop();
  const unfounded = finding(1, { citations: [{ source: "file", ref: "ghost.js", quote: "boo boo boo boo" }] });
  model.play([READ, plan(finding(0), unfounded)]);
  const { code, json } = await goblin("start --json");
  expect([code, json.filed.length]).toEqual([0, 1]);

  const { stdout } = await goblin("show");
  expect(stdout).toMatch(/preflight +passed[\s\S]*1 {2}read_file \{"path"[\s\S]*#1 [\s\S]*Not filed[\s\S]*ghost\.js/);
  expect((await goblin(`show ${json.runId.slice(0, 12)} --json`)).json).toMatchObject({
    ...json,
    trail: [{ tool: "read_file" }],
  });
  const [{ name }] = (await goblin("evidence predictor --json")).json.evidence;
  expect((await goblin("evidence")).stdout).toContain(`goblin evidence ${name}`);
  expect((await goblin(`evidence ${name}`)).stdout).toContain("read_file");
  expect((await goblin(`evidence shop/${json.evidence[0]} --json`)).json.runId).toBe(json.runId);
  expect(await goblin("evidence predictr")).toMatchObject(refusal('Did you mean "predictor"?'));
});

test("a project that was run with --repo is shown without it, and is not retried on another checkout", async () => {
  const files = Object.entries(FAULTY_FILES).map(([path, text]) => [`shop/${path}`, text]);
  const goblin = terminalIn(tempFolder(Object.fromEntries(files)), model.env);
  model.play([httpError(401)]);
  const { runId } = (await goblin("start --repo shop --json")).json;

  expect((await goblin("runs --json")).json.runs).toMatchObject([{ project: "shop", runId }]);
  expect((await goblin("status")).stdout).toMatch(/shop +run-predictor +broken/);
  expect(await goblin("retry")).toMatchObject(refusal("Give retry the --repo"));
});

test("a project that status lists and goblin.toml does not name can be chosen for reading, and not for a run", async () => {
  const cwd = tempFolder({ "blog/README.md": "A blog" });
  const goblin = terminalIn(cwd);
  const { runId } = (await goblin("run --repo blog --json")).json;
  writeFiles(cwd, { "goblin.toml": "[projects.shop]\n" });

  expect((await goblin("status --json")).json.projects).toMatchObject([{ project: "shop" }, { project: "blog" }]);
  expect((await goblin("status --project blog --json")).json.projects).toMatchObject([{ project: "blog" }]);
  expect((await goblin("runs --project Blog --json")).json.runs).toMatchObject([{ project: "blog", runId }]);
  expect((await goblin("evidence --project blog --json")).json.evidence).toMatchObject([{ project: "blog", runId }]);
  expect((await goblin("runs --project shop --json")).json.runs).toEqual([]);
  expect(await goblin("runs --project nope")).toMatchObject(refusal('has no project "nope"'));
  for (const start of ["start", "start --due"]) {
    expect(await goblin(`${start} --project blog`)).toMatchObject(refusal('has no project "blog"'));
  }
});

test("a broken run is retried from its checkpoint, under its own id", async () => {
  const { goblin } = shop();
  model.play([READ, httpError(401)]);
  const broken = await goblin("start");
  const retry = /goblin (retry shop\/(\S+))/.exec(broken.stdout);
  expect([broken.code, (await goblin("show")).stdout]).toEqual([2, expect.stringContaining(retry[0])]);

  model.play([plan(finding(0))]);
  expect((await goblin(`${retry[1]} --json`)).json).toMatchObject({
    runId: retry[2],
    outcome: "passed",
    filed: [{ number: 1 }],
  });
  expect(model.requests.map(({ turn }) => turn)).toEqual([1]);
  expect((await goblin("runs --json")).json.runs).toHaveLength(1);
});

test("a killed run is shown as killed, and keeps its lease while it is retried", async () => {
  const { cwd, goblin } = shop();
  model.play([READ, hang()]);
  const { child, ended } = startGoblin(["run"], { cwd, env: { ...OFFLINE, ...model.env } });
  await vi.waitUntil(() => model.requests.length === 2, { timeout: 40_000 });
  expect(await goblin("retry")).toMatchObject(refusal("is still running"));
  child.kill("SIGKILL");
  await ended;
  expect((await goblin("status")).stdout).toMatch(
    /killed[\s\S]*Killed in step find-weakness-and-act\.\n {2}goblin retry shop\//,
  );

  const meanwhile = [];
  model.play(async () => {
    for (const line of ["show --json", "start --json", "retry --json"]) {
      meanwhile.push((await goblin(line.replace("retry", `retry ${meanwhile[0]?.runId}`))).json);
    }
    return plan(finding(0));
  });
  expect((await goblin("retry --json")).json).toMatchObject({ outcome: "passed", filed: [{ number: 1 }] });
  expect(meanwhile).toMatchObject([
    { condition: "running", outcome: null },
    { outcome: "skipped", reason: expect.stringContaining("Another run is in progress") },
    { error: expect.stringContaining("is still running") },
  ]);
});

test("--due starts each scheduled run once, is silent otherwise, and heeds a pause", async () => {
  const { goblin } = shop("[projects.shop]\n[projects.billing]\n");
  await goblin("pause --project billing");
  expect((await goblin("start --due --no-model --json")).json.runs).toMatchObject([
    { project: "shop", outcome: "passed", runId: expect.stringMatching(/T060000Z-run-predictor$/) },
    { project: "billing", outcome: "skipped", reason: expect.stringContaining("paused") },
  ]);
  expect(await goblin("start --due --no-model")).toMatchObject({ code: 0, stdout: "", stderr: "" });
});

test("with --due, a project that cannot begin stops no other", async () => {
  const { cwd } = shop('[projects.far]\nrepo = "a/b"\nurl = "http://127.0.0.1:9"\n[projects.shop]\n');
  const { code, json } = await terminalIn(cwd)("start --due --json");
  expect([code, json]).toMatchObject([
    2,
    { runs: [{ project: "shop" }], faults: [expect.stringContaining("ANTHROPIC_API_KEY is not set")] },
  ]);
});

test("--at waits here until the time has come", async () => {
  const site = await openSite({ cwd: shop().cwd, env: OFFLINE, model: false, clock: fakeClock() });
  const result = await site.startAt({ vars: {} }, new Date("2026-12-25T08:00:00Z"), { log: silentLog });
  expect(result).toMatchObject({ outcome: "passed", startedAt: "2026-12-25T08:00:00.000Z" });
});

test("the manual's cron line runs what is due", async () => {
  const [, line] = /^\*\/10 \* \* \* \* .*goblin (start.*)$/m.exec(readFileSync(`${ROOT}docs/operating.md`, "utf8"));
  model.play([plan(finding(0))]);
  expect((await shop().goblin(line)).stdout).toContain("Filed 1 prediction");
});

test("the workflow for Gitea prints no finding, and its sealed state opens on the next runner", async () => {
  const { steps } = parse(readFileSync(`${ROOT}docs/examples/workflows/gitea.yml`, "utf8")).jobs.goblin;
  const env = { PATH: process.env.PATH, ...OFFLINE, STATE_KEY: "k".repeat(32) };
  function runSteps(cwd: string, ...names: string[]) {
    const script = names.map((name) => `(${steps.find((step) => step.name === name).run})`).join("\n");
    const command = `goblin() { "${process.execPath}" "${BIN}" "$@"; }\n${script}`;
    return promisify(execFile)("bash", ["-eo", "pipefail", "-c", command], { cwd, env });
  }
  const [first, next] = [shop(), shop()];
  const { stdout } = await runSteps(first.cwd, "Unseal the state", "Run Goblin", "Seal the state");
  expect(stdout).toMatch(/^Run .*\n\S+T060000Z-run-predictor .* passed .*\n\n1 run, cost \$0\.00\.\n$/);
  copyFileSync(`${first.cwd}/goblin-state.enc`, `${next.cwd}/goblin-state.enc`);
  await runSteps(next.cwd, "Unseal the state");
  expect((await next.goblin("runs")).stdout).toBe(stdout);
});
