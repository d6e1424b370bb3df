import { rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { DAY } from "../../functions/base/clock.ts";
import { withMarker } from "../../functions/issues/marker.ts";
import { writeFiles } from "../support/files.ts";
import { startGithub } from "../support/github.ts";
import { startMessages } from "../support/messages.ts";
import { FAULTY_FILES, finding, plan } from "../support/plans.ts";
import { predictor } from "../support/predictor.ts";
import { startProxy } from "../support/proxy.ts";
import { forgeCases } from "./forge-cases.ts";
import { reader, trustCases } from "./trust-cases.ts";

const github = await startGithub();
const proxy = await startProxy(github.url);
const model = await startMessages({ script: [] });
afterAll(() => Promise.all([github.stop(), proxy.stop(), model.close()]));

describe("a run on GitHub", () =>
  forgeCases({
    forge: "github",
    proxy,
    async fresh(files) {
      const made = github.createRepo({ files });
      const { stored, labelsNamed } = made;
      const author = (byStranger?: boolean) => (byStranger ? "stranger" : undefined);
      return {
        ...made,
        tracker: made.forge,
        createIssue: async ({ byStranger, ...seed }) => made.createIssue({ ...seed, author: author(byStranger) }),
        comment: async (issue, body, byStranger) => made.comment(issue, body, author(byStranger)),
        setLabels: async (number, names) =>
          made.change(number, (issue) => Object.assign(issue, { labels: labelsNamed(names) })),
        createLabel: async (name) => labelsNamed([name]),
        renameLabel: async (from, name) => labelsNamed([from]).map((label) => Object.assign(label, { name })),
        deleteIssue: async (issue) => stored.issues.delete(issue),
        createPull: async ({ title, label }) => made.createPull({ title, labels: [label] }),
        async replaceBot() {
          stored.writers.add("successor").delete(github.bot.login);
          return github.createAccount("successor").token;
        },
        weakToken: async () => github.stranger.token,
      };
    },
  }));

describe("trust on GitHub", () =>
  trustCases(
    () => {
      const made = github.createRepo();
      const { change, stored, repo } = made;
      stored.writers.add("leaver");
      return {
        connect: () => made.connect({ url: proxy.url, token: github.actions.token }),
        open: (seed, who) => made.createIssue({ ...seed, author: who, by: who }),
        setLabels: (issue, names, who) =>
          change(issue, (it) => Object.assign(it, { labels: made.labelsNamed(names) }), who),
        close: (issue, by) => made.close(issue, { by }),
        reopen: (issue, who) => change(issue, (it) => Object.assign(it, { closed: undefined }), who),
        leave: () => stored.writers.delete("leaver"),
        fix(issue, how) {
          const commit = `${issue}`.repeat(40);
          made.close(issue, { closer: { commit, repo, isPull: how === "merge" } });
          return commit;
        },
      };
    },
    proxy,
    /timelineItems/,
  ));

test("a triager's commit in another repository is no fix, and 120 closings take three queries", async () => {
  const { connect, createIssue, close } = github.createRepo();
  const predict = () => createIssue({ title: "A", labels: ["prediction/unreviewed"] });
  close(predict(), { by: "triager", closer: { commit: "1".repeat(40), repo: "triager/fork" } });
  for (let nth = 1; nth < 120; nth++) close(predict(), { reason: "not_planned" });
  proxy.reset();
  const { statuses } = await reader(() => connect({ url: proxy.url })).read();
  expect(statuses).toEqual(["closed", ...Array(119).fill("dismissed")]);
  expect(proxy.requests.filter(({ body }) => `${body}`.includes("timelineItems"))).toHaveLength(3);
});

function inActions(files = FAULTY_FILES) {
  const made = github.createRepo({ files });
  const env = {
    GITHUB_ACTIONS: "true",
    GITHUB_REPOSITORY: made.repo,
    GITHUB_SERVER_URL: github.url,
    GITHUB_API_URL: `${proxy.url}/api/v3`,
    GITHUB_TOKEN: github.actions.token,
  };
  return { ...made, ...predictor(model, { env }), briefing: () => model.requests[0]?.briefing };
}

test("a workflow's token is the only setting, and its bot is believed after the state is lost", async () => {
  const { play, forge, cwd, createIssue, comment, briefing } = inActions();
  expect((await play([plan(finding())])).filed).toMatchObject([{ number: 1 }]);
  expect(await forge.issue(1)).toMatchObject({ author: "github-actions[bot]" });
  const superseded = withMarker("Superseded by #9", { type: "superseded", runId: "run", key: "a" });
  for (const author of ["github-actions[bot]", "another-app[bot]", "github-actions", "triager"]) {
    comment(createIssue({ title: author, labels: ["prediction/unreviewed"] }), superseded, author);
  }
  rmSync(join(cwd, ".goblin"), { recursive: true });
  expect((await play([plan(finding())])).filed).toEqual([]);
  expect(briefing()).toContain("Earlier predictions: 4 unreviewed, 1 superseded.");
});

test("another workflow that closes, labels or comments as Goblin's account gives no verdict, unless it is trusted", async () => {
  const { connect, close, change, comment, labelsNamed } = github.createRepo();
  const { login, token } = github.actions;
  const { read, file } = reader(() => connect({ token }));
  close(await file(), { by: login, reason: "not_planned" });
  change(await file(), (issue) => issue.labels.push(...labelsNamed(["prediction/dismissed"])), login);
  comment(await file(), "Dismissed", login);
  expect((await read()).statuses).toEqual(["closed", "unreviewed", "unreviewed"]);
  expect((await read([login])).statuses).toEqual(["dismissed", "dismissed", "dismissed"]);
});

test("the reason for a closing is its verdict", async () => {
  const { play, createIssue, briefing } = inActions();
  for (const closed of ["not_planned", "completed"])
    createIssue({ title: closed, labels: ["prediction/unreviewed"], closed });
  await play([plan()]);
  expect(briefing()).toMatch(/#1 \[dismissed\]/);
  expect(briefing()).toMatch(/#2 \[actioned\]/);
});

test("a label that an issue template gives to anyone does not make a stranger's issue a prediction", async () => {
  const { play, createIssue, briefing } = inActions();
  const body = (await play([plan(finding())], { dryRun: true })).drafts?.[0]?.body;
  createIssue({ title: "Copied", body, labels: ["prediction/unreviewed"], author: "stranger", by: "stranger" });
  createIssue({ title: "Adopted", labels: ["prediction/actioned"], author: "stranger" });
  for (const author of ["maintainer", "teammate"])
    createIssue({ title: author, labels: ["prediction/unreviewed"], author, by: author });
  expect((await play([plan(finding())])).filed).toHaveLength(1);
  expect(briefing()).toContain("Earlier predictions: 2 unreviewed, 1 actioned.");
});

test.each(["a workflow", "an App"])("a warm preflight as %s takes ten requests at most", async (kind) => {
  const { play, cwd, repo, stored, createIssue, comment } = inActions();
  const asApp = kind === "an App";
  if (asApp) writeFiles(cwd, { "goblin.toml": `[defaults]\nforge = "github"\nurl = "${proxy.url}"\nrepo = "${repo}"` });
  writeFiles(cwd, { "look.toml": 'name = "look"\n[[steps]]\nid = "preflight"\n' });
  const options = { clock: github.clock, env: asApp ? { GITHUB_TOKEN: github.createApp() } : {} };
  expect((await play([plan(finding())], options)).filed).toHaveLength(1);
  const people = ["ann", "bob", "cyd", "dee", "stranger"];
  stored.team = new Set(people.slice(0, 4));
  for (const person of people) comment(1, "Hm", person);
  await play([], { ...options, formula: "./look.toml" });
  github.advance(2 * DAY);
  for (let nth = 0; nth < 48; nth++)
    comment(createIssue({ title: "A", author: people[nth % 5] }), "Hm", people[nth % 4]);
  comment(1, "Hm");
  proxy.reset();
  expect((await play([], { ...options, formula: "./look.toml" })).outcome).toBe("passed");
  expect(proxy.requests.length).toBeGreaterThan(0);
  expect(proxy.requests.length).toBeLessThanOrEqual(10);
});
