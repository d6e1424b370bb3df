import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { DoubtfulWriteError } from "../../../functions/adapters/forge/forge.ts";
import { addressesOf } from "../../../functions/adapters/forge/github/api.ts";
import { MINUTE } from "../../../functions/base/clock.ts";
import { RetryableError } from "../../../functions/base/errors.ts";
import { fakeClock } from "../../support/clock.ts";
import { type RepoSeed, startGithub } from "../../support/github.ts";
import { startProxy } from "../../support/proxy.ts";
import { filesIn } from "../code-contract.ts";
import { adding } from "../delivery-contract.ts";
import { newLabel, plainIssue } from "../tracker-contract.ts";

const github = await startGithub();
const proxy = await startProxy(github.url);
afterAll(() => Promise.all([github.stop(), proxy.stop()]));
beforeEach(() => proxy.reset());

function scene(seed: RepoSeed = {}, options = {}) {
  const made = github.createRepo({ files: { "README.md": "# Shop" }, ...seed });
  const [clock, warnings] = [fakeClock(), [] as string[]];
  const log = { info: () => {}, warn: (message: string) => void warnings.push(message) };
  return { ...made, clock, warnings, forge: made.connect({ url: proxy.url, clock, log, ...options }) };
}
const refusal = (status: number, message: string, headers = {}) => ({
  status,
  headers,
  body: JSON.stringify({ message }),
});
const TOO_QUICK = { message: "Validation Failed", errors: [{ code: "abuse", message: "was submitted too quickly" }] };
const spent = (seconds: number) => ({
  "x-ratelimit-remaining": "0",
  "x-ratelimit-reset": `${fakeClock().now().getTime() / 1000 + seconds}`,
});

test.each([
  ["https://github.com", "https://github.com", "https://api.github.com", "https://api.github.com"],
  ["https://api.github.com/", "https://github.com", "https://api.github.com", "https://api.github.com"],
  ["https://acme.ghe.com", "https://acme.ghe.com", "https://api.acme.ghe.com", "https://api.acme.ghe.com"],
  ["https://git.test/api/v3/", "https://git.test", "https://git.test/api/v3", "https://git.test/api"],
])("%s has its API where GitHub puts it", (url, web, rest, graph) => {
  expect(addressesOf({ url })).toEqual({ web, rest, graph });
});

test("a permalink has GitHub's form, and stays a link", () => {
  const { forge, repo } = scene();
  const home = `${proxy.url}/${repo}`;
  expect(forge.fileUrl("abc", "a (1)/#.md", { start: 2, end: 5 })).toBe(
    `${home}/blob/abc/a%20%281%29/%23.md?plain=1#L2-L5`,
  );
  expect(forge.fileUrl("abc", "a.js", { start: 2, end: 2 })).toBe(`${home}/blob/abc/a.js#L2`);
  expect([forge.fileUrl("abc", "../a"), forge.commitUrl("abc")]).toEqual([undefined, `${home}/commit/abc`]);
});

describe("a rate limit", () => {
  test.each([
    ["primary", refusal(403, "API rate limit exceeded", spent(90)), 91_000],
    ["primary, as 429", refusal(429, "API rate limit exceeded", spent(90)), 91_000],
    ["secondary", refusal(403, "You have exceeded a secondary rate limit."), MINUTE],
    ["secondary, with a time", refusal(403, "Slow down", { "retry-after": "7" }), 7000],
    ["on new posts", refusal(403, "was submitted too quickly"), MINUTE],
    ["on new posts, as 422", { status: 422, body: JSON.stringify(TOO_QUICK) }, MINUTE],
  ])("that is %s is waited out, and the write is made once", async (_, answer, wait) => {
    const { forge, clock, stored } = scene();
    proxy.rule({ method: "POST", answer });
    await forge.createIssue(plainIssue("A"));
    expect([clock.slept, stored.issues.size]).toEqual([[wait], 1]);
  });

  test("is waited out on a query, which is answered 200, and on an archive", async () => {
    const { forge, clock } = scene();
    const body = JSON.stringify({ errors: [{ type: "RATE_LIMITED", message: "Spent" }] });
    proxy.rule({ path: "/graphql", answer: { status: 200, headers: spent(9), body } });
    proxy.rule({ path: /tarball/, answer: refusal(403, "You have exceeded a secondary rate limit.") });
    expect(await forge.totals()).toEqual({ issues: 0, comments: 0 });
    expect(await filesIn(await forge.archive(await forge.head()))).toEqual(["README.md"]);
    expect(clock.slept).toEqual([10_000, MINUTE]);
  });

  test("that ends too late says when, and the last request allowed is no refusal", async () => {
    const { forge, clock } = scene();
    proxy.rule({ answer: refusal(403, "API rate limit exceeded", spent(1799)) });
    await expect(forge.issues()).rejects.toSatisfy(
      (error) => error instanceof RetryableError && /30 min/.test(error.message),
    );
    proxy.rule({ answer: { status: 200, headers: spent(1799), body: "[]" } });
    expect([await forge.issues(), clock.slept]).toEqual([[], []]);
  });

  test("is kept clear of by a second between posts", async () => {
    const { forge, clock } = scene();
    await forge.createComment((await forge.createIssue(plainIssue("A"))).number, "B");
    expect(clock.slept).toEqual([1000]);
  });
});

test.each([["drop" as const], [{ status: 502 }], [{ status: 201, body: "<html>" }]])(
  "a write that is stored and then answered with %j is doubtful, and is not sent again",
  async (lose) => {
    const { forge, stored } = scene();
    proxy.rule({ method: "POST", lose });
    await expect(forge.createIssue(plainIssue("A"))).rejects.toThrow(DoubtfulWriteError);
    expect([proxy.requests.length, stored.issues.size]).toEqual([1, 1]);
  },
);

test.each([
  [{ hasIssues: false }, github.bot.token, /Issues are turned off/],
  [{ archived: true }, github.bot.token, /is archived/],
  [{ private: true }, github.stranger.token, /has no repository/],
  [{}, github.createAccount("github-actions[bot]", { bot: true, readOnly: true }).token, /issues: write/],
  [{}, github.createAccount("goblin-bot", { readOnly: true }).token, /may not label/],
  [{}, "revoked-token", /rejected the forge token/],
])("what would stop a run is named: %j, case %#", async (seed, token, message) => {
  await expect(scene(seed, { token }).forge.checkWriteAccess()).rejects.toThrow(message);
});

test("a refused write names its cause and never the token", async () => {
  const { token } = github.createAccount("goblin-bot", { readOnly: true });
  await expect(scene({}, { token }).forge.addFiles(adding("main", { a: "1" }))).rejects.toThrow(/contents=write/);
  await expect(scene({ hasIssues: false }).forge.createIssue(plainIssue("A"))).rejects.toThrow(/turned off/);
  const unlabelled = scene({}, { token: github.stranger.token }).forge;
  const labels = [{ id: "1", name: "action" }];
  await expect(unlabelled.createIssue({ ...plainIssue("A"), labels })).rejects.toThrow(/dropped its labels \(action\)/);
  proxy.rule({ answer: refusal(403, `No entry for ${github.bot.token}`) });
  await expect(scene().forge.issues()).rejects.toThrow(/No entry for \[redacted\]/);
});

test("a label that another run has just made is used", async () => {
  const { forge, labelsNamed } = scene();
  labelsNamed(["Action"]);
  expect(await forge.createLabel(newLabel("action"))).toMatchObject({ name: "Action" });
});

test("the token goes neither to the archive's host nor where a link points", async () => {
  const { forge } = scene();
  await filesIn(await forge.archive(await forge.head()));
  const link = `<${github.url}/elsewhere?page=2>; rel="next"`;
  proxy.rule({ path: "/labels", answer: { status: 200, headers: { link }, body: '[{"id":1,"name":"a"}]' } });
  await forge.labels([]);
  expect(proxy.requests.at(-1)?.path).toMatch(/\/labels\?page=2$/);
  expect(github.downloads.length).toBeGreaterThan(0);
  expect(github.downloads.filter(({ authorization }) => authorization)).toEqual([]);
});

test("a renamed repository is followed, named in a warning, and then asked for by its new name", async () => {
  const { forge, stored, repo, warnings } = scene();
  Object.assign(stored, { name: `${stored.name}-new`, formerNames: [repo] });
  const { number } = await forge.createIssue(plainIssue("A"));
  expect(await forge.issue(number)).toMatchObject({ title: "A" });
  expect(warnings).toEqual([expect.stringContaining(`is now ${repo}-new`)]);
  proxy.reset();
  expect([(await forge.issues()).length, proxy.requests.length]).toEqual([1, 1]);
});

test("a pull request, a deleted issue and a transferred one are not issues", async () => {
  const { forge, stored, createIssue, createPull } = scene();
  const other = scene();
  const gone = [createPull({ title: "Pull" }), createIssue({ title: "Deleted" }), createIssue({ title: "Moved" })];
  for (const number of [2, 3]) stored.issues.delete(number);
  stored.transferred.set(3, `/repos/${other.repo}/issues/${other.createIssue({ title: "Moved" })}`);
  createIssue({ title: "Orphan", author: "" });
  expect(await Promise.all(gone.map(forge.issue))).toEqual([undefined, undefined, undefined]);
  expect([await forge.issues(), (await forge.totals()).issues]).toMatchObject([[{ author: "ghost" }], 1]);
});

test("lists are whole, through a burst within one second, and comments never need the deep pages that GitHub refuses", async () => {
  const { forge, stored, createIssue } = scene();
  for (let nth = 0; nth < 251; nth++) createIssue({ title: "A" });
  const comments = (length: number) =>
    Array.from({ length }, (_, id) => {
      const updated = 1e12 + Math.max(id, 250) * 10_000;
      return { id, issue: 1, body: "x", author: "a", created: updated, updated };
    });
  stored.comments = comments(900);
  expect([(await forge.issues()).length, (await forge.comments()).length]).toEqual([251, 900]);
  expect(proxy.requests.filter(({ path }) => /[?&]page=[4-9]/.test(path))).toEqual([]);
  expect(await forge.totals()).toEqual({ issues: 251, comments: 900 });
  stored.comments = comments(30_000);
  expect((await forge.totals()).comments).toBeUndefined();
});

test("polling is conditional, and still sees what grows behind a full page", async () => {
  const { forge, createIssue } = scene();
  const add = () => createIssue({ title: "A", labels: ["action"] });
  const poll = async () => (await forge.openIssuesLabelled("action")).length;
  add();
  expect([await poll(), await poll()]).toEqual([1, 1]);
  expect(proxy.requests.map(({ headers }) => "if-none-match" in headers)).toEqual([false, true]);
  for (let nth = 1; nth < 100; nth++) add();
  expect([await poll(), add(), await poll()]).toEqual([100, 101, 101]);
});

test("a truncated tree is read folder by folder, and never returned in part", async () => {
  const files = { "a/b/1": "", "a/b/2": "", "a/c/3": "", "d/4": "", "5": "" };
  const { forge, stored } = scene({ files, treeLimit: 3 });
  expect((await forge.paths(await forge.head())).sort()).toEqual(Object.keys(files).sort());
  stored.treeLimit = 2;
  await expect(forge.paths(await forge.head())).rejects.toThrow(/only part/);
});

test("files go on top of a push that came meanwhile", async () => {
  const { forge, commit } = scene();
  proxy.rule({ method: "POST", path: "/git/commits", afterForward: () => commit({ theirs: "x" }) });
  await forge.addFiles(adding("main", { ours: "x" }));
  expect(await forge.paths(await forge.head())).toEqual(["README.md", "ours", "theirs"]);
});

test("a refusal to move a branch that is not protected stays an error", async () => {
  proxy.rule({ method: "PATCH", answer: refusal(422, "Object does not exist") });
  await expect(scene().forge.addFiles(adding("main", { a: "1" }))).rejects.toThrow(/Object does not exist/);
});

test("every editor of a body is known, an App is told from its namesake, and a long history is incomplete", async () => {
  const { forge, createIssue, edit } = scene();
  const number = createIssue({ title: "A", author: "stranger", created: 1e12 });
  edit(number, "body", "maintainer[bot]");
  expect(await forge.editors(number)).toEqual({ known: ["maintainer[bot]"], complete: true });
  for (let nth = 0; nth < 100; nth++) edit(number, "body");
  expect((await forge.editors(number)).complete).toBe(false);
});

test("who labelled or reopened an issue is known however many label changes follow", async () => {
  const { forge, createIssue, stored } = scene();
  const number = createIssue({ title: "A" });
  const [action, bug] = ["action", "bug"].map((name, id) => ({ id, name }));
  const { events } = stored.issues.get(number);
  events.push({ type: "LabeledEvent", label: action, by: "triager", at: 1e12 });
  events.push({ type: "ReopenedEvent", by: "reopener", at: 1e12 });
  for (let nth = 0; nth < 250; nth++) {
    events.push({ type: nth % 2 ? "UnlabeledEvent" : "LabeledEvent", label: bug, by: "triager", at: 1e12 });
  }
  expect((await forge.editors(number)).known).toEqual(["triager", "reopener"]);
  const [{ labels }] = await forge.handling(await forge.issues());
  expect([labels.length, labels[0].name]).toEqual([251, "action"]);
});

test("a CI queue that the token may not read is not available, and never empty", async () => {
  proxy.rule({ path: "/actions/runs", times: 2, answer: refusal(403, "Resource not accessible by integration") });
  expect(await scene().forge.ciQueue()).toMatchObject({ available: false });
});
