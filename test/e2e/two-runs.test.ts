import { afterAll, expect, test } from "vitest";
import { NEEDED_LABELS } from "../../functions/issues/labels.ts";
import { goblin } from "../support/command.ts";
import { BUGGY_FILES, checkConfig, exploit } from "../support/experiments.ts";
import { tempFolder } from "../support/files.ts";
import { startGitea } from "../support/gitea.ts";
import { startMessages, verdicts } from "../support/messages.ts";
import { finding, plan } from "../support/plans.ts";
import { OFFLINE } from "../support/predictor.ts";
import { startProxy } from "../support/proxy.ts";

const gitea = await startGitea();
const proxy = await startProxy(gitea.url);
const model = await startMessages({ script: [] });
afterAll(() => Promise.all([gitea.stop(), proxy.stop(), model.close()]));

/** Holds each caller until two have come. */
function meeting() {
  const waiting: (() => void)[] = [];
  return () =>
    new Promise<void>((resolve) => {
      waiting.push(resolve);
      if (waiting.length >= 2) for (const release of waiting) release();
    });
}

test("two runs at once with separate state folders leave one prediction and one set of labels after the next", async () => {
  const { repo, token, forge, api, createIssue, createLabel } = await gitea.createRepo({ files: BUGGY_FILES });
  const project = `[projects.shop]\nforge = "gitea"\nurl = "${proxy.url}"\nrepo = "${repo}"\ntoken = "SHOP_TOKEN"\n`;
  const cwd = tempFolder({ "goblin.toml": project + checkConfig() });
  const env = { ...OFFLINE, ...model.env, SHOP_TOKEN: token };
  const run = (state: string) => goblin(["run", "--config", "goblin.toml", "--state", state, "--json"], { cwd, env });
  const labels = async () => (await api("GET", "/labels")).map(({ name }) => name).sort();
  const open = async () => (await forge.issues()).filter(({ state }) => state === "open");

  // Each has listed the labels before either makes one, and has read the issues before either files one.
  proxy.rule({ method: "GET", path: `${repo}/labels`, times: 2, afterForward: meeting() });
  const haveRead = meeting();
  let plans = 0;
  model.play(() => plan({ ...exploit(), key: `refunds-${++plans}` }));
  model.judgeBy(async ({ judging = [] }) => {
    await haveRead();
    return verdicts({ [judging[0]]: "keep" });
  });
  const both = await Promise.all([run("one"), run("two")]);
  expect(both.map(({ stdout }) => JSON.parse(stdout).experiments)).toMatchObject([
    [{ settled: [{ verdict: "confirmed" }] }],
    [{ settled: [{ verdict: "confirmed" }] }],
  ]);
  const [first, second] = await open();
  expect(await labels()).toHaveLength(2 * NEEDED_LABELS.length);

  // People have begun to use the later labels, and have two of one name themselves.
  const later = (await api("GET", "/labels")).filter(({ name }) => name === "prediction/dismissed");
  const own = await createIssue({ title: "An old worry", closed: true });
  await api("POST", `/issues/${own}/labels`, { labels: [Math.max(...later.map(({ id }) => id))] });
  await createLabel("bug");
  await createLabel("bug");

  model.play([plan()]);
  expect((await run("one")).code).toBe(0);
  expect(await open()).toMatchObject([{ number: first.number, labels: ["prediction/unreviewed"] }]);
  expect((await forge.commentsOn(second.number)).at(-1)?.body).toContain(`Superseded by #${first.number}`);
  expect(await labels()).toEqual([...NEEDED_LABELS.map(({ name }) => name), "bug", "bug"].sort());
  expect((await forge.issues()).map(({ labels }) => labels.length)).toEqual([1, 1, 1, 1, 1]);

  // The other folder still remembers the labels that are gone.
  model.play([plan(exploit(), finding(1))]);
  expect(JSON.parse((await run("two")).stdout)).toMatchObject({ filed: [{ number: 6 }], rejected: [{}] });
  expect(await open()).toHaveLength(2);
});
