import { afterAll, describe, expect, it, vi } from "vitest";
import { DoubtfulWriteError } from "../../../functions/adapters/forge/forge.ts";
import { giteaRepositories } from "../../../functions/adapters/forge/gitea/forge.ts";
import { silentLog } from "../../../functions/base/log.ts";
import { fakeClock } from "../../support/clock.ts";
import { commitFiles, git, tempFolder } from "../../support/files.ts";
import { startGitea } from "../../support/gitea.ts";
import { basicAuth } from "../../support/gitea-api.ts";
import { startProxy } from "../../support/proxy.ts";
import { adding, deliveryContract } from "../delivery-contract.ts";
import { newLabel } from "../tracker-contract.ts";

const gitea = await startGitea();
const proxy = await startProxy(gitea.url);
afterAll(() => Promise.all([gitea.stop(), proxy.stop()]));

const { stranger, maintainer } = gitea;
const token = await gitea.createToken(gitea.bot.login, ["write:issue", "write:repository"]);
const files = { "README.md": "# Shop" };
const PATIENTLY = { timeout: 30_000, interval: 200 };

describe("for delivery", () =>
  deliveryContract(async () => {
    const { api, connect, repo } = await gitea.createRepo({ files });
    return {
      forge: connect({ token }),
      protect: (branch) => api("POST", "/branch_protections", { rule_name: branch }),
      // Gitea refuses a merge until it has checked for conflicts in the background.
      merge: (pull) => vi.waitFor(() => api("POST", `/pulls/${pull}/merge`, { Do: "merge" }), PATIENTLY),
      pullFromFork: async () => {
        const { full_name } = await api("POST", "/forks", {}, stranger);
        await gitea.api("POST", `/repos/${full_name}/contents/theirs.txt`, { content: btoa("x") }, stranger);
        const pull = { title: "Theirs", head: `${stranger.login}:main`, base: "main" };
        const { number } = await gitea.api("POST", `/repos/${repo}/pulls`, pull, stranger);
        return { number, author: stranger.login };
      },
      retitle: (issue) => api("PATCH", `/issues/${issue}`, { title: "Changed" }).then(() => maintainer.login),
    };
  }));

it("treats a stranger's pull request that has no fork as coming from one", async () => {
  const folder = tempFolder();
  commitFiles(folder, files);
  const { forge, repo } = await gitea.createRepo({ folder });
  const commit = commitFiles(folder, { "theirs.txt": "x" });
  const login = `http.extraHeader=Authorization: ${basicAuth(stranger.login)}`;
  git(folder, ["-c", login, "push", "-q", `${gitea.url}/${repo}.git`, "HEAD:refs/for/main/topic"]);
  const expected = { author: stranger.login, fromFork: true, commit };
  expect([await forge.pullRequest(1), ...(await forge.openPullRequests())]).toMatchObject([expected, expected]);
});

it("commits once when the reply is lost, and never takes a missing scope for protection", async () => {
  const { connect, api, forge } = await gitea.createRepo({ files });
  const writer = connect({ token, url: proxy.url });
  proxy.rule({ path: "/contents", lose: "drop" });
  await expect(writer.addFiles(adding("main", { a: "1" }))).rejects.toThrow(DoubtfulWriteError);
  const commit = await forge.head();
  expect(await writer.addFiles(adding("main", { a: "1" }))).toEqual({ outcome: "committed", commit });
  await api("POST", "/branch_protections", { rule_name: "*" });
  await expect(forge.addFiles(adding("main", { b: "1" }))).rejects.toThrow(/lacks the write:repository scope/);
  await expect(writer.addFiles(adding("new", { b: "1" }, commit))).rejects.toThrow(/may forbid creating "new"/);
});

it("polls in few requests, and misses no issue whose label exists twice or on the organisation", async () => {
  const org = await gitea.createOrg();
  const { connect, createIssue, createLabel, api } = await gitea.createRepo({ org });
  const poll = async () => {
    proxy.reset();
    return (await connect({ url: proxy.url }).openIssuesLabelled("action")).map((issue) => issue.title);
  };
  await createIssue({ title: "own", labels: ["Action"] });
  expect([await poll(), proxy.requests.length]).toEqual([["own"], 1]);
  for (let made = 0; made < 50; made++) await createIssue({ title: "other" });
  expect([await poll(), proxy.requests.length]).toEqual([["own"], 5]);
  const twin = await createLabel("Action");
  await api("POST", "/issues", { title: "twin", labels: [twin.id] });
  expect(await poll()).toEqual(["own", "twin"]);
  await api("DELETE", `/labels/${twin.id}`);
  const inherited = await gitea.api("POST", `/orgs/${org}/labels`, newLabel("action"));
  await api("POST", "/issues", { title: "inherited", labels: [inherited.id] });
  expect(await poll()).toEqual(["own", "inherited"]);
  expect((await connect().editors(1)).complete).toBe(false);
});

it("counts the jobs that wait for a runner, and never shows a queue it cannot see as empty", async () => {
  const workflow = "on: push\njobs:\n  test:\n    runs-on: none\n    steps:\n      - run: 'true'\n";
  const { connect, api } = await gitea.createRepo({ files: { ".gitea/workflows/ci.yml": workflow } });
  const queue = () => connect({ token: maintainer.token }).ciQueue();
  await expect.poll(queue, PATIENTLY).toEqual({ available: true, waiting: 1, running: 0 });
  expect(await connect().ciQueue()).toEqual({ available: false, reason: expect.stringMatching(/owner's token/) });
  await api("PATCH", "", { has_actions: false });
  expect(await queue()).toEqual({ available: false, reason: expect.stringMatching(/turned off/) });
});

it("lists an organisation's repositories, and explains a wrong name or scope", async () => {
  const org = await gitea.createOrg();
  await gitea.createRepo({ org, name: "b", private: true });
  await (await gitea.createRepo({ org, name: "a" })).api("PATCH", "", { archived: true });
  const site = { url: gitea.url, token: maintainer.token, clock: fakeClock(), log: silentLog, org };
  expect(await giteaRepositories(site)).toMatchObject([
    { repo: `${org}/a`, archived: true, empty: true, copy: false, hasIssues: true },
    { repo: `${org}/b`, archived: false },
  ]);
  await expect(giteaRepositories({ ...site, org: "none" })).rejects.toThrow(/no organisation "none"/);
  await expect(giteaRepositories({ ...site, token })).rejects.toThrow(/read:organization/);
});
