import { readFileSync } from "node:fs";
import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { inertText } from "../../functions/ledger/inert.ts";
import { NEEDED_LABELS } from "../../functions/ledger/labels.ts";
import { postsOf } from "../input/posts.ts";
import { writeFiles } from "../support/files.ts";
import { BOT_SCOPES, startGitea } from "../support/gitea.ts";
import { hostileText } from "../support/hostile.ts";
import { startMessages } from "../support/messages.ts";
import { FAULTY_FILES, finding, findings, plan } from "../support/plans.ts";
import { predictor } from "../support/predictor.ts";
import { startProxy } from "../support/proxy.ts";
import { forgeCases } from "./forge-cases.ts";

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

test("a sensitive finding stays off a public repository, and an ops repository is context", async () => {
  const { env, forge, repo } = await gitea.createRepo({ files: FAULTY_FILES });
  const ops = await gitea.createRepo({ private: true, files: { "RESOURCES.md": "One small server.\n" } });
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
