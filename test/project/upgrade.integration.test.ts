import { cpSync, readdirSync, readFileSync } from "node:fs";
import { hostname } from "node:os";
import { join, relative } from "node:path";
import { afterAll, expect, test } from "vitest";
import { goblin, ROOT } from "../support/command.ts";
import { BUGGY_FILES } from "../support/experiments.ts";
import { tempFolder, writeFiles } from "../support/files.ts";
import { startMessages } from "../support/messages.ts";
import { finding, plan } from "../support/plans.ts";
import { OFFLINE } from "../support/predictor.ts";

// Written by the command of the first release, with a scripted model. Only its folder and ports have been
// replaced. Never change it.
//
//   shop    No forge. A dry run, six predictions with a person's triage, forecasts with one resolution, a run that the
//           model broke, and an action that the release could not start.
//   site    A public repository on Gitea. A confirmed experiment, a withheld finding and a pause.
//   bakery  The example shop on the rules alone, which goblin.toml does not name.
const FIXTURE = `${ROOT}test/fixtures/state-v1-week`;
const FILES = Object.fromEntries(
  readdirSync(`${FIXTURE}/state`, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .map((path) => [relative(`${FIXTURE}/state`, path), readFileSync(path, "utf8")]),
);
const stored = (pattern: RegExp) => Object.keys(FILES).filter((key) => pattern.test(key));
const RECORDS = stored(/^\w+\/runs\//).map((key) => JSON.parse(FILES[key]));
const WITHHELD = finding(2).title;
const NO_SUCH_PROCESS = 2 ** 22 + 1;

const model = await startMessages({ script: [] });
afterAll(model.close);

/** The machine that wrote the folder, after an upgrade. */
function upgraded() {
  const cwd = tempFolder({ "goblin.toml": readFileSync(`${FIXTURE}/goblin.toml`) });
  writeFiles(`${cwd}/.goblin`, FILES);
  // Only on its own host can Goblin tell that the process which claimed an action has ended.
  const claim = FILES["shop/claims/2.json"].replace(/local:vm:\d+/, `local:${hostname()}:${NO_SUCH_PROCESS}`);
  writeFiles(`${cwd}/.goblin`, { "shop/claims/2.json": claim });
  writeFiles(`${cwd}/shop`, { ...BUGGY_FILES, "NOTES.md": "# Notes\n" });
  const say = async (line: string) => {
    // The bakery was run from a folder that has no goblin.toml.
    const [folder, flags] = line.endsWith("--project bakery --json")
      ? [tempFolder(), ["--state", `${cwd}/.goblin`]]
      : [cwd, []];
    const { code, stdout, stderr } = await goblin([...line.split(" "), ...flags], {
      cwd: folder,
      env: { ...OFFLINE, ...model.env },
    });
    expect({ line, code, stderr }).toMatchObject({ code: 0, stderr: expect.not.stringMatching(/damaged|error/i) });
    return stdout;
  };
  return { cwd, say, json: async (line: string) => JSON.parse(await say(`${line} --json`)) };
}

test("every run and every piece of evidence is listed, and is shown with all that was stored", async () => {
  const { say, json } = upgraded();
  const listed = JSON.stringify(await json("runs"));
  expect(RECORDS).toHaveLength(12);
  for (const record of RECORDS) {
    expect(listed).toContain(record.runId);
    expect(await json(`show ${record.project}/${record.runId}`)).toMatchObject(record);
  }
  const evidence = stored(/\/evidence\/.*\.json$/);
  expect(evidence).toHaveLength(9);
  for (const key of evidence) {
    const [project, , category, name] = key.replace(".json", "").split("/");
    expect(await json(`evidence ${category}/${name} --project ${project}`)).toMatchObject(JSON.parse(FILES[key]));
  }
  expect(await say("show site/site-action-2")).toContain("refunds are paid once");
  expect(await say("status")).toMatch(/run-predictor +broken.*bakery.*moving to a new forge/s);
});

test("the scores, the page and the replays read it", async () => {
  const { cwd, say, json } = upgraded();
  expect(await json("score --offline --project shop")).toMatchObject({
    predictions: 6,
    truth: { n: 1 },
    usefulness: { counts: { unreviewed: 2, watching: 1, actioned: 1, dismissed: 1, closed: 1 } },
    forecasts: { counts: { open: 1, right: 1 } },
  });
  await say("report --offline --out page.html");
  const page = readFileSync(`${cwd}/page.html`, "utf8");
  for (const nth of [0, 1, 2, 3, 4, 5]) expect(page).toContain(finding(nth).title);

  for (const key of stored(/\/evidence\/predictor\//)) {
    const { project, runId } = JSON.parse(FILES[key]);
    expect(await json(`replay ${runId} --project ${project}`)).toMatchObject({ runId, differences: 0 });
  }
});

test("a withheld finding is still there, and still kept from a log", async () => {
  const { say } = upgraded();
  const { runId } = RECORDS.find(({ project, formula }) => project === "site" && formula === "run-predictor");
  expect(await say(`show site/${runId} --json`)).toContain(WITHHELD);
  expect(await say(`show site/${runId}`)).not.toContain(WITHHELD);
});

test("the broken run resumes, the stranded action is run, and nothing is filed again", async () => {
  const { json } = upgraded();
  const shop = "--project shop --repo shop --config goblin.toml";
  model.play([plan(finding(6), finding(1), finding(4))]);
  expect(await json(`retry ${shop}`)).toMatchObject({
    runId: RECORDS.find(({ reason }) => reason.includes("The request was refused")).runId,
    filed: [{ number: 8, title: finding(6).title }],
    rejected: [{ reason: expect.stringContaining("#3") }, { reason: expect.stringContaining("#6") }],
  });
  expect(model.requests.map(({ turn }) => turn)).toEqual([1]);

  expect((await json(`run run-actions ${shop}`)).experiments).toMatchObject([
    { settled: [{ number: 1, verdict: "confirmed" }] },
  ]);
});

test("the next run of a project that only --repo names knows what was filed", async () => {
  const { cwd, json } = upgraded();
  cpSync(`${ROOT}docs/examples/shop`, `${cwd}/example/bakery`, { recursive: true });
  const { stdout } = await goblin(["run", "--repo", "bakery", "--state", "../.goblin", "--json"], {
    cwd: `${cwd}/example`,
    env: OFFLINE,
  });
  expect(JSON.parse(stdout)).toMatchObject({ project: "bakery", outcome: "passed", filed: [] });
  expect(JSON.stringify(await json("runs"))).toContain(JSON.parse(stdout).runId);
});
