import { readFileSync } from "node:fs";
import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { inertText } from "../../functions/issues/inert.ts";
import { NEEDED_LABELS } from "../../functions/issues/labels.ts";
import { postsOf } from "../input/posts.ts";
import { actionBody, checkConfig } from "../support/experiments.ts";
import { tempFolder, writeFiles } from "../support/files.ts";
import { BOT_SCOPES, type GiteaRepo, startGitea, type User } from "../support/gitea.ts";
import { hostileText } from "../support/hostile.ts";
import { startMessages } from "../support/messages.ts";
import { FAULTY_FILES, finding, findings, plan } from "../support/plans.ts";
import { predictor } from "../support/predictor.ts";
import { startProxy } from "../support/proxy.ts";
import { waitUntil } from "../support/server.ts";
import { forgeCases } from "./forge-cases.ts";
import { reader, trustCases } from "./trust-cases.ts";

const gitea = await startGitea();
const proxy = await startProxy(gitea.url);
const model = await startMessages({ script: [] });
afterAll(() => Promise.all([gitea.stop(), proxy.stop(), model.close()]));
const { stranger, bot } = gitea;

describe("a run on Gitea", () =>
  forgeCases({
    forge: "gitea",
    proxy,
    async fresh(files) {
      const made = await gitea.createRepo({ files });
      const { api } = made;
      return {
        ...made,
        tracker: made.forge,
        createIssue: ({ byStranger, ...seed }) => made.createIssue({ ...seed, as: byStranger ? stranger : undefined }),
        comment: (issue, body, byStranger) => made.comment(issue, body, byStranger ? stranger : undefined),
        deleteIssue: (issue) => api("DELETE", `/issues/${issue}`),
        async renameLabel(from, name) {
          const label = (await made.forge.labels([])).find((known) => known.name === from);
          await api("PATCH", `/labels/${label?.id}`, { name });
        },
        async createPull({ title, label }) {
          await made.commit({ "new.txt": "x" }, { branch: "topic" });
          await made.setLabels((await api("POST", "/pulls", { title, head: "topic", base: "main" })).number, [label]);
        },
        async replaceBot() {
          const successor = await gitea.createUser();
          await made.addCollaborator(successor);
          await api("DELETE", `/collaborators/${bot.login}`);
          return successor.token;
        },
        weakToken: async () => stranger.token,
      };
    },
  }));

const people = {
  maintainer: gitea.maintainer,
  triager: await gitea.createUser("triager"),
  leaver: await gitea.createUser("leaver"),
};
const untilClosed = ({ api }: GiteaRepo, issue: number) =>
  waitUntil("the issue is closed", async () => (await api("GET", `/issues/${issue}`)).state === "closed");

describe("trust on Gitea", () =>
  trustCases(
    async () => {
      const org = await gitea.createOrg();
      const made = await gitea.createRepo({ org, files: { a: "1" } });
      const { api } = made;
      await gitea.createTeam(org, { "repo.code": "read", "repo.issues": "write" }, people.triager);
      await made.addCollaborator(people.leaver);
      const pushed = { content: "", message: "By a writer" };
      await api("POST", "/contents/theirs", pushed, people.leaver);
      await waitUntil("both pushes show", async () =>
        (await api("GET", "/activities/feeds")).some(({ act_user }: { act_user: User }) => act_user.login === "leaver"),
      );
      return {
        connect: () => made.connect({ url: proxy.url }),
        open: (seed, who) => made.createIssue({ ...seed, as: people[who] }),
        setLabels: (issue, names, who) => made.setLabels(issue, names, people[who]),
        close: (issue, who) => api("PATCH", `/issues/${issue}`, { state: "closed" }, people[who]),
        reopen: (issue, who) => api("PATCH", `/issues/${issue}`, { state: "open" }, people[who]),
        leave: () => api("DELETE", "/collaborators/leaver"),
        async fix(issue, how) {
          const message = `Mend it\n\nFixes #${issue}`;
          if (how === "commit") {
            const commit = await made.commit({ a: "2" }, { message });
            return untilClosed(made, issue).then(() => commit);
          }
          await made.commit({ b: "1" }, { branch: "topic" });
          const { number } = await api("POST", "/pulls", { title: "Mend", body: message, head: "topic", base: "main" });
          await waitUntil("it merges", () =>
            api("POST", `/pulls/${number}/merge`, { Do: "squash" }).then(
              () => true,
              () => false,
            ),
          );
          await untilClosed(made, issue);
          return (await api("GET", "/branches/main")).commit.id;
        },
      };
    },
    proxy,
    /timeline/,
  ));

test("a commit that only mentions a prediction, or was never merged, did not close it, and one merged later did", async () => {
  const made = await gitea.createRepo({ files: { a: "1" } });
  const { read, file } = reader(made.connect);
  const [mentioned, abandoned, merged] = [await file(), await file(), await file()];
  await made.commit({ a: "2" }, { message: `See #${mentioned}, and fixes #${mentioned}0` });
  await made.commit({ b: "1" }, { message: `Fixes #${abandoned}`, branch: "abandoned" });
  const commit = await made.commit({ c: "1" }, { message: `Closes #${merged}`, branch: "later" });
  const isMentioned = async (issue: number) =>
    JSON.stringify(await made.api("GET", `/issues/${issue}/timeline`)).includes("commit_ref");
  for (const issue of [mentioned, abandoned, merged]) await waitUntil("the commit shows", () => isMentioned(issue));
  for (const issue of [mentioned, abandoned]) await made.close(issue);
  const { number } = await made.api("POST", "/pulls", { title: "Later", head: "later", base: "main" });
  await waitUntil("it merges", () =>
    made.api("POST", `/pulls/${number}/merge`, { Do: "merge" }).then(
      () => true,
      () => false,
    ),
  );
  await untilClosed(made, merged);
  expect((await read()).predictions.map(({ issue }) => issue.closedByCommit)).toEqual([undefined, undefined, commit]);
});

test("with the least scopes, a team that only reads neither triages nor starts an action, and a team that writes does", async () => {
  const org = await gitea.createOrg();
  const made = await gitea.createRepo({ org, private: true, files: FAULTY_FILES });
  const [onlooker, developer] = [await gitea.createUser(), await gitea.createUser()];
  const units = (right: string) => ({ "repo.code": right, "repo.issues": right, "repo.pulls": right });
  await gitea.createTeam(org, units("read"), onlooker);
  await gitea.createTeam(org, units("write"), developer);
  const cwd = tempFolder({ "goblin.toml": `[projects.shop]\nrepo = "${made.repo}"\n${checkConfig()}` });
  const { play } = predictor(model, { cwd, env: made.env });
  await play([plan(...findings(2))]);
  await made.comment(1, "Dismissed", onlooker);
  await made.comment(2, "Dismissed: by design", developer);
  await made.api("PATCH", "/issues/2", { state: "closed" }, developer);
  const action = await made.createIssue({ title: "Run it", body: "Later", as: onlooker });
  await made.setLabels(action, ["action"]);
  await made.api("PATCH", `/issues/${action}`, { body: actionBody() }, onlooker);

  await play([plan()]);
  expect(model.requests[0]?.briefing).toContain("Earlier predictions: 1 unreviewed, 1 dismissed.");
  expect((await play([], { formula: "run-actions" })).reason).toContain("no write access");
});

test("labels on the organisation, even twice, are used and not made again", async () => {
  const org = await gitea.createOrg();
  for (const { name } of [...NEEDED_LABELS, ...NEEDED_LABELS]) {
    await gitea.api("POST", `/orgs/${org}/labels`, { name, color: "#cccccc" });
  }
  const { env, api, forge } = await gitea.createRepo({ org, files: FAULTY_FILES });
  const token = await gitea.createToken(bot.login, [...BOT_SCOPES, "read:organization"]);
  const { play } = predictor(model, { env: { ...env, FORGE_TOKEN: token } });
  await play([plan(finding())]);
  expect((await play([plan(...findings(2))])).filed).toMatchObject([{ number: 2 }]);
  expect((await forge.issue(2))?.labels).toEqual(["prediction/unreviewed"]);
  expect(await api("GET", "/labels")).toEqual([]);
});

test("a sensitive finding stays off a public repository, and a public ops repository is context", async () => {
  const { env, forge, repo } = await gitea.createRepo({ files: FAULTY_FILES });
  const ops = await gitea.createRepo({ files: { "RESOURCES.md": "One small server.\n" } });
  const { play, cwd } = predictor(model, { env });
  writeFiles(cwd, { "goblin.toml": `[projects.shop]\nrepo = "${repo}"\nops_repo = "${ops.repo}"\n` });
  const result = await play([plan(finding(0, { sensitive: true }))]);
  expect(result.reason).toContain("Kept 1 finding off the public repository");
  expect(await forge.issues()).toEqual([]);
  const { data } = JSON.parse(readFileSync(`${cwd}/.goblin/shop/${result.evidence[0]}`, "utf8"));
  expect(data).toMatchObject({ plan: { findings: [{ theory: finding().theory }] }, withheld: [finding().title] });
  expect(model.requests[0]?.briefing).toContain("## ops:RESOURCES.md\nOne small server.");
});

test("Gitea's own renderer finds nothing live in sanitised text", async () => {
  const { repo } = await gitea.createRepo();
  const render = async (text: string) => {
    const headers = { "content-type": "application/json", authorization: `token ${gitea.maintainer.token}` };
    const body = JSON.stringify({ Text: text, Mode: "comment", Context: `/${repo}` });
    const html = await (await fetch(`${gitea.url}/api/v1/markdown`, { method: "POST", headers, body })).text();
    expect(html).not.toContain('"message"');
    return html.replace(/<\/?(p|code|ul|ol|li|br)\b[^>]*>/g, "");
  };
  expect(await render("@maintainer ![x](https://evil.invalid/a.png)")).toMatch(/<a .*<img /s);
  const property = fc.asyncProperty(hostileText, async (text) => {
    expect(await render(inertText(text))).not.toContain("<");
  });
  await fc.assert(property, { seed: 4, numRuns: 400 });

  const framesOf = (a: string, b: string) =>
    Promise.all(Object.values(postsOf(a, b)).map(async ({ text }) => (await render(text)).match(/<\w+/g)));
  const plain = [await framesOf("a", "b"), await framesOf("fenced @a", "b")];
  const wholePosts = fc.asyncProperty(hostileText, hostileText, async (a, b) => {
    expect(plain).toContainEqual(await framesOf(a, b));
  });
  await fc.assert(wholePosts, { seed: 4, numRuns: 25 });
});
