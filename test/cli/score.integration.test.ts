import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { withMarker } from "../../functions/issues/marker.ts";
import { ROOT } from "../support/command.ts";
import { tempFolder } from "../support/files.ts";
import { startGitea } from "../support/gitea.ts";
import { command } from "../support/in-process.ts";

const gitea = await startGitea();
afterAll(gitea.stop);
const { bot, stranger } = gitea;
const repo = await gitea.createRepo();
const { env } = repo;

const COSTS = { r1: 0.6, r2: 0.4, r3: 0.5, r4: 0.3, r5: null, r6: 0.2 };
const HISTORY = [
  ["r1", "risk", "a", 0.9, "confirmed", "actioned"],
  ["r1", "gap", "a", 0.8, "confirmed", "actioned"],
  ["r1", "risk", "a", 0.7, "refuted", "dismissed"],
  ["r2", "risk", "a", 0.9, "refuted", "dismissed"],
  ["r2", "gap", "a", 0.6, "confirmed", "backlog"],
  ["r3", "gap", "b", 0.3, "refuted", "dismissed"],
  ["r3", "risk", "b", 0.5, "confirmed", "actioned"],
  ["r3", "risk", "b", 0.2, "refuted", "unreviewed"],
  ["r4", "gap", "b", 0.8, "confirmed", "dismissed"],
  ["r4", "risk", "b", 0.6, "confirmed", "actioned"],
  ["r4", "risk", "b", 0.95, "inconclusive", "backlog"],
  ["r5", "gap", "c", 0.7, undefined, "actioned"],
  ["r6", "gap", "a", 0.4, undefined, "backlog"],
] as const;

for (const [index, [runId, kind, analyst, probability, verdict, label]] of HISTORY.entries()) {
  const marker = {
    type: "prediction",
    runId,
    key: `k${index}`,
    kind,
    analyst,
    probability,
    costUsd: COSTS[runId],
    prompt: index < 3 ? "p1" : "p2",
  };
  const issue = {
    title: `<b>Finding</b> ${index + 1}`,
    body: withMarker("Seen.", marker),
    labels: [`prediction/${label}`],
  };
  const number = await repo.createIssue({ ...issue, as: bot });
  if (verdict)
    await repo.comment(number, withMarker("Ran.", { type: "result", runId: "t", key: "k", verdict, rule: 2 }), bot);
}
await repo.comment(9, "/goblin refuted");
await repo.comment(12, "/goblin confirmed", stranger);
await repo.comment(13, withMarker("Superseded by #1.", { type: "superseded", runId: "r1", key: "13" }), bot);
await Promise.all([repo.close(13), repo.close(3)]);
const costly = { runId: "r9", key: "x", probability: 1, costUsd: 50 };
await repo.createIssue({
  title: "An action",
  body: withMarker("", { ...costly, type: "action", prediction: 8 }),
  as: bot,
});
await repo.createIssue({ title: "Forged", body: withMarker("", { ...costly, type: "prediction" }), as: stranger });
await repo.createIssue({ title: "By hand", labels: ["prediction/actioned"] });

const near = (...values: number[]) => values.map((value) => expect.closeTo(value, 4));

// The expected figures were worked from the table above with NumPy and SciPy.
test("with an empty state folder, the scores of a history in Gitea are those worked independently", async () => {
  const { json, code } = await command(["score", "--json"], { cwd: tempFolder(), env });
  const { truth, usefulness } = json;
  expect(code).toBe(0);
  expect(json).toMatchObject({ predictions: 13, filedByOthers: 1, unsettled: { untested: 1, inconclusive: 1 } });
  expect([truth.n, truth.meanProbability, truth.baseRate, truth.brier, truth.baseRateBrier, truth.gain]).toEqual(
    near(10, 0.63, 0.5, 0.269, 0.25, -0.019),
  );
  expect(truth.intervals).toMatchObject({
    baseRate: near(0.236593, 0.763407),
    brier: near(0.108125, 0.429875),
    gain: near(-0.179875, 0.141875),
  });
  expect(truth.calibration.map((band) => [band.from, band.cameTrue.n, band.cameTrue.value])).toEqual([
    [0.2, 2, 0],
    [0.4, 1, 1],
    [0.6, 3, 2 / 3],
    [0.8, 4, 0.5],
  ]);
  expect(usefulness).toMatchObject({
    counts: { unreviewed: 1, watching: 2, actioned: 5, dismissed: 4, superseded: 1 },
    actioned: { n: 11, value: 5 / 11, interval: near(0.212713, 0.719908), tooFew: false },
    dismissed: { value: 4 / 11 },
    watching: { value: 2 / 11 },
    daysToTriage: { n: 2, tooFew: true },
    costUsd: 2,
    unpriced: 1,
    costPerActionedUsd: { n: 4, value: 0.5, interval: near(0.273503, 1.206679), tooFew: true },
  });
  const gist = (splits) => splits.map((it) => [it.name, it.truth.n, it.truth.brier, it.usefulness.costUsd]);
  expect(gist(json.byKind)).toEqual([
    ["risk", ...near(6, 1.76 / 6, 1.133333)],
    ["gap", ...near(4, 0.2325, 0.866667)],
  ]);
  expect(gist(json.byModel)).toEqual([
    ["a", ...near(5, 0.302, 1.2)],
    ["b", ...near(5, 0.236, 0.8)],
    ["c", 0, null, 0],
  ]);
  expect(gist(json.byPrompt)).toEqual([
    ["p2", ...near(7, 2.15 / 7, 1.4)],
    ["p1", ...near(3, 0.18, 0.6)],
  ]);
});

test("the terminal shows what the manual says it does", async () => {
  const { stdout } = await command(["score", "--project", "shop"], { cwd: tempFolder(), env });
  const example = /```text\n([^`]+)```/.exec(readFileSync(join(ROOT, "docs/scores.md"), "utf8"))?.[1] ?? "missing";
  expect(stdout).toContain(example);
  expect(stdout).toContain("runs that filed nothing are not counted");
  expect(stdout).toMatch(/Cost per actioned +\$0\.50 +\$0\.27 to \$1\.21, n = 4, too few/);
});

test("a forge that cannot be read is an error, and the last reading is shown as such", async () => {
  const cwd = tempFolder();
  const refused = { cwd, env: { ...env, FORGE_TOKEN: "a-token-that-is-wrong" } };
  expect(await command(["score"], refused)).toMatchObject({
    code: 2,
    stdout: "",
    stderr: expect.stringMatching(/^error: .*token/),
  });
  expect((await command(["score", "--offline"], refused)).stderr).toContain("never been read");
  await command(["score"], { cwd, env });
  expect(await command(["score"], refused)).toMatchObject({
    code: 2,
    stdout: expect.stringContaining("13 predictions, as last read"),
  });
  expect(await command(["score", "--offline", "--json"], refused)).toMatchObject({
    code: 0,
    json: { predictions: 13 },
  });
});

test("with no project named the page covers the fleet, and a broken project does not stop it", async () => {
  const cwd = tempFolder({
    "goblin.toml": `version = 1\n[defaults]\nforge = "gitea"\nurl = "${gitea.url}"\ntoken = "SHOP_TOKEN"\n[projects.shop]\nrepo = "${repo.repo}"\n[projects.gone]\nrepo = "maintainer/gone"\n`,
  });
  const place = { cwd, env: { SHOP_TOKEN: repo.token } };
  const { code, json, stderr } = await command(["report", "--out", "out/page.html", "--json"], place);
  const page = readFileSync(join(cwd, "out/page.html"), "utf8");
  expect([code, json.decisions, json.bytes]).toEqual([0, 2, Buffer.byteLength(page)]);
  expect(stderr).toMatch(/^warning: gone: .*has no repository maintainer\/gone/);
  for (const text of ["has no repository", "&lt;b>Finding&lt;/b> 8", `href="${gitea.url}/${repo.repo}/issues/8"`])
    expect(page).toContain(text);
  expect(page).not.toContain(repo.token);
  expect((await command(["score", "--project", "shop", "--json"], place)).json.projects).toMatchObject([
    { name: "shop" },
  ]);
});

test("with no forge, the page shows what a run filed in the state folder", async () => {
  const place = { cwd: tempFolder() };
  const shop = ["--repo", join(ROOT, "docs/examples/shop"), "--json"];
  expect((await command(["score"], place)).stdout).toContain("Nothing to score yet");
  const run = await command(["run", ...shop], { ...place, env: { GOBLIN_OSV_URL: gitea.url } });
  const { json } = await command(["report", ...shop], place);
  expect(json.decisions).toBeGreaterThan(0);
  expect(json).toMatchObject({ decisions: run.json.filed.length, projects: [{ faults: [] }] });
  const page = () => readFileSync(join(place.cwd, ".goblin/report.html"), "utf8");
  expect(page()).toContain(run.json.runId);
  expect((await command(["score"], place)).stdout).not.toContain("forge");

  appendFileSync(join(place.cwd, ".goblin/shop/issues/1.md"), "\n\nFixed by commit `0826c91`. <b>Done</b>\n");
  await command(["report", ...shop], place);
  expect(page()).toMatch(/<blockquote><p>Fixed by commit <code>0826c91<\/code>\. &lt;b>Done/);
});

test("--out never replaces a file that is not a page, and says when it cannot write", async () => {
  const cwd = tempFolder({ "notes.md": "mine" });
  expect(await command(["report", "--out", "notes.md"], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("would be lost"),
  });
  expect(await command(["report", "--out", "notes.md/a.html"], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("cannot be written"),
  });
  expect(readFileSync(join(cwd, "notes.md"), "utf8")).toBe("mine");
});
