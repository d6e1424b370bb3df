import { afterAll, beforeEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { DoubtfulWriteError } from "../../../functions/adapters/forge/forge.ts";
import { MINUTE, SECOND } from "../../../functions/base/clock.ts";
import { InputError, RetryableError } from "../../../functions/base/errors.ts";
import { MAX_REPLY_BYTES } from "../../../functions/base/http.ts";
import { fakeClock } from "../../support/clock.ts";
import { ROLE, startGitlab } from "../../support/gitlab.ts";
import { startProxy } from "../../support/proxy.ts";
import { filesIn } from "../code-contract.ts";
import { adding } from "../delivery-contract.ts";
import { newLabel, plainIssue } from "../tracker-contract.ts";

const gitlab = await startGitlab();
const [proxy, elsewhere] = await Promise.all([startProxy(gitlab.url), startProxy(gitlab.url)]);
afterAll(() => Promise.all([gitlab.stop(), proxy.stop(), elsewhere.stop()]));
beforeEach(() => proxy.reset());
const { bot, stranger } = gitlab;
const files = { "README.md": "# Shop" };

describe("notes", () => {
  it("are comments unless they are system notes or internal, and imported ones are nobody's here", async () => {
    const { forge, createIssue, comment } = gitlab.createRepo();
    createIssue({ title: "A" });
    comment(1, "changed the description", { system: true, author: stranger });
    comment(1, "changed the description");
    comment(1, "For members", { internal: true });
    comment(1, "Dismissed", { imported: true });
    const expected = [{ author: "maintainer" }, { author: "maintainer (imported)" }];
    expect([await forge.comments(), await forge.commentsOn(1)]).toMatchObject([expected, expected]);
    expect(await forge.totals()).toEqual({ issues: 1, comments: 2 });
    expect(await forge.editors(1)).toEqual({ known: ["stranger"], complete: false });
  });

  it("are found even when they came too soon to move their issue's time", async () => {
    const { forge, createIssue, comment, issue } = gitlab.createRepo();
    createIssue({ title: "A" });
    gitlab.advance(50_000);
    const { created } = comment(1, "Soon after");
    expect(issue(1).updated).toBeLessThan(created - 49_000);
    expect(await forge.comments(new Date(created).toISOString())).toMatchObject([{ body: "Soon after" }]);
  });

  it("are read whole on a long thread, and never in part after a GraphQL fault", async () => {
    const { connect, createIssue, comment } = gitlab.createRepo();
    const forge = connect({ url: proxy.url });
    createIssue({ title: "A" });
    for (let nth = 0; nth < 230; nth++) comment(1, `${nth}`, { internal: nth === 200 });
    expect(await forge.comments()).toHaveLength(229);
    expect(await forge.totals()).toEqual({ issues: 1, comments: undefined });
    const data = { project: { issues: { pageInfo: { hasNextPage: false }, nodes: [] } } };
    const fault = (message: string) => ({ status: 200, body: JSON.stringify({ data, errors: [{ message }] }) });
    proxy.rule({ path: "/graphql", answer: fault("Internal server error") });
    await expect(forge.comments()).rejects.toThrow(RetryableError);
    proxy.rule({ path: "/graphql", answer: fault("Field 'imported' doesn't exist on type 'Note'") });
    await expect(forge.comments()).rejects.toThrow(/Upgrade GitLab/);
    proxy.rule({ path: "/graphql", answer: fault("Field 'notes' doesn't accept argument 'filter'") });
    await expect(forge.comments()).rejects.toThrow(/Upgrade GitLab/);
  });

  it("are read ten issues at a time once a hundred take GitLab too long, or overfill a reply", async () => {
    const { connect, createIssue, comment, project } = gitlab.createRepo();
    const forge = connect({ url: proxy.url });
    for (let nth = 0; nth < 25; nth++) comment(createIssue({ title: "A" }), `${nth}`);
    const all = await forge.comments();
    expect(all).toHaveLength(25);
    proxy.rule({ path: "/graphql", answer: { status: 200, body: " ".repeat(MAX_REPLY_BYTES + 1) } });
    expect(await forge.comments()).toEqual(all);
    project.notesInTime = 10;
    proxy.reset();
    expect(await forge.comments()).toEqual(all);
    expect(proxy.requests.map(({ body }) => JSON.parse(body).variables.first)).toEqual([100, 10, 10, 10]);
    expect(await forge.totals()).toEqual({ issues: 25, comments: undefined });
    project.notesInTime = 9;
    await expect(forge.comments()).rejects.toThrow(RetryableError);
  });

  it("are waited for past the 30 seconds after which GitLab says that a query took too long", async () => {
    const forge = gitlab.createRepo().connect({ url: proxy.url });
    await forge.isPublic();
    proxy.reset();
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    proxy.rule({ path: "/graphql", afterForward: () => vi.advanceTimersByTime(35 * SECOND) });
    expect([await forge.comments(), proxy.requests.length]).toEqual([[], 1]);
  });
});

describe("issues", () => {
  it("are listed and counted past 10,000, where GitLab gives no total", async () => {
    const { forge, connect, createIssue, project } = gitlab.createRepo();
    for (let nth = 0; nth < 10_001; nth++) createIssue({ title: "A" });
    expect((await forge.totals()).issues).toBe(10_001);
    // From the first issue straight on to the last two pages.
    const link = `<${gitlab.url}/api/v4/projects/${project.id}/issues?sort=asc&page=100&per_page=100>; rel="next"`;
    const first = `${gitlab.url}/api/v4/projects/${project.id}/issues?sort=asc&per_page=1`;
    const body = await (await fetch(first, { headers: { "private-token": bot.token } })).text();
    proxy.rule({ path: "/issues", answer: { status: 200, headers: { link }, body } });
    expect(await connect({ url: proxy.url }).issues()).toHaveLength(102);
  });

  it("are not read again from a bookmark, which still catches a label that did not move its issue's time", async () => {
    const { forge, createIssue, setLabels } = gitlab.createRepo();
    createIssue({ title: "Long before" });
    gitlab.advance(3 * MINUTE);
    createIssue({ title: "Just before" });
    gitlab.advance(50_000);
    await forge.isPublic();
    const since = forge.bookmark?.();
    setLabels(2, ["bug"]);
    expect(await forge.issues(since)).toMatchObject([{ title: "Just before", labels: ["bug"] }]);
  });

  it("are polled in one request, and by every spelling of the label when there are many", async () => {
    const { connect, createIssue } = gitlab.createRepo();
    const forge = connect({ url: proxy.url });
    await forge.isPublic();
    const poll = async () => {
      proxy.reset();
      return [(await forge.openIssuesLabelled("action")).map(({ number }) => number), proxy.requests.length];
    };
    createIssue({ title: "A", labels: ["Action"] });
    expect(await poll()).toEqual([[1], 1]);
    for (let nth = 0; nth < 300; nth++) createIssue({ title: "Other" });
    createIssue({ title: "B", labels: ["action", "Action"] });
    expect(await poll()).toEqual([[1, 302], 4]);
  });

  it("keep their notes apart from the merge request of the same number, and say when they are duplicates", async () => {
    const { forge, createIssue, createMergeRequest, issue } = gitlab.createRepo({ files });
    issue(createIssue({ title: "A", closed: true })).duplicateOf = 2;
    await forge.createPullComment(createMergeRequest().iid, "Passed");
    expect([await forge.commentsOn(1), await forge.comments(), forge.reference(1, "pull")]).toEqual([[], [], "!1"]);
    expect(await forge.issue(1)).toMatchObject({ closedAs: "duplicate" });
  });

  it("are filed in a project that has moved, with a long title cut and its group's label", async () => {
    const { connect, project, repo } = gitlab.createRepo();
    Object.assign(project, { formerPath: repo, path: "moved/shop" });
    gitlab.group("moved").labels.push({ id: 5, name: "action" });
    const forge = connect({ repo });
    const labels = [await forge.createLabel(newLabel("action"))];
    expect((await forge.createIssue({ title: "x".repeat(300), body: "", labels })).title).toHaveLength(255);
    expect([labels, project.labels, await forge.comments()]).toEqual([[{ id: "5", name: "action" }], [], []]);
    const weak = connect({ token: stranger.token });
    await expect(weak.createIssue({ ...plainIssue("A"), labels })).rejects.toThrow(/dropped the label action/);
  });
});

describe("access", () => {
  it("counts inherited and invited Developers as writers, and no lower role or blocked account", async () => {
    const { connect, project } = gitlab.createRepo({ path: "top/sub/shop" });
    const [heir, invited, capped, blocked] = ["heir", "invited", "capped", "blocked"].map(gitlab.createUser);
    gitlab.group("top").members.set(heir, ROLE.developer).set(blocked, ROLE.maintainer);
    blocked.blocked = true;
    gitlab.group("friends").members.set(invited, ROLE.developer);
    gitlab.group("auditors").members.set(capped, ROLE.maintainer);
    project.invited.set(gitlab.group("friends"), ROLE.developer).set(gitlab.group("auditors"), ROLE.reporter);
    for (let nth = 0; nth < 100; nth++) project.members.set(gitlab.createUser(), ROLE.guest);
    expect((await connect().writers()).sort()).toEqual(["goblin", "heir", "invited", "maintainer"]);
    for (const { token } of [heir, invited, capped]) await connect({ token }).checkWriteAccess();
  });

  it("names what is missing: the scope, the role, the token, the project or its issues", async () => {
    const { connect, project } = gitlab.createRepo();
    const check = (options = {}) => expect(connect(options).checkWriteAccess()).rejects;
    project.members.set(stranger, ROLE.guest);
    await check({ token: stranger.token }).toThrow(/may not label/);
    for (const scope of ["read_api", "read_repository"]) {
      await check({ token: gitlab.createToken(bot, [scope]) }).toThrow(/lacks the api scope/);
    }
    await check({ token: "glpat-expired" }).toThrow(/rejected the forge token/);
    await check({ repo: "acme/none" }).toThrow(/no project acme\/none/);
    project.issuesOff = true;
    await check().toThrow(/turned off/);
    project.archived = true;
    await check().toThrow(/archived/);
    for (const bad of [{ repo: "shop" }, { repo: "a/../b" }, { url: "gitlab.com" }, { token: "a b" }]) {
      expect(() => connect(bad)).toThrow(InputError);
    }
  });

  it("explains a new branch or a status that protection forbids, and lets a status stay pending", async () => {
    const { forge, project } = gitlab.createRepo({ files });
    const commit = await forge.head();
    const status = { context: "goblin", state: "pending", description: "Running" } as const;
    for (const again of [status, status]) await forge.setStatus(commit, again);
    expect(await forge.statuses(commit)).toEqual([status]);
    project.statusesLocked = true;
    await expect(forge.setStatus(commit, status)).rejects.toThrow(RetryableError);
    project.statusesLocked = false;
    project.protectedBranches.add("main").add("new");
    await expect(forge.setStatus(commit, status)).rejects.toThrow(/right to merge/);
    await expect(forge.setStatus("1".repeat(40), status)).rejects.toThrow(/No branch or open merge request/);
    await expect(forge.addFiles(adding("new", { a: "1" }, commit))).rejects.toThrow(/protected branch rule/);
  });
});

describe("on the wire", () => {
  it("sends a write once, whatever becomes of the reply", async () => {
    const { connect, project } = gitlab.createRepo({ files });
    const forge = connect({ url: `${proxy.url}/api/v4/` });
    for (const lose of ["drop", { status: 502 }, { status: 201, body: "<html>" }] as const) {
      proxy.rule({ method: "POST", lose });
      await expect(forge.createIssue(plainIssue("A"))).rejects.toThrow(DoubtfulWriteError);
    }
    expect(project.issues).toHaveLength(3);
    proxy.rule({ method: "POST", lose: "drop" });
    await expect(forge.addFiles(adding("main", { a: "1" }))).rejects.toThrow(DoubtfulWriteError);
    const commit = await forge.head();
    expect(await forge.addFiles(adding("main", { a: "1" }))).toEqual({ outcome: "committed", commit });
  });

  it("keeps the token from another origin and out of messages", async () => {
    const forge = gitlab.createRepo({ files }).connect({ url: proxy.url });
    const commit = await forge.head();
    proxy.rule({ times: 2, answer: { status: 302, headers: { location: `${elsewhere.url}/api/v4/x` } } });
    await expect(forge.issues()).rejects.toThrow(/rejected/);
    await expect(forge.archive(commit)).rejects.toThrow(/rejected/);
    expect(elsewhere.requests.map(({ headers }) => headers.authorization)).toEqual([undefined, undefined]);
    proxy.rule({ answer: { status: 400, body: `Bad ${bot.token}` } });
    await expect(forge.issues()).rejects.toThrow(/Bad \[redacted\]$/);
  });

  it("waits out the limit of five archives a minute, and gives up on a server that stays down", async () => {
    const clock = fakeClock();
    const sleep = (time: number) => clock.sleep(time).then(() => gitlab.advance(time));
    const forge = gitlab.createRepo({ files }).connect({ url: proxy.url, clock: { ...clock, sleep } });
    const commit = await forge.head();
    for (let nth = 0; nth < 6; nth++) expect(await filesIn(await forge.archive(commit))).toEqual(["README.md"]);
    expect(clock.slept).toEqual([15_000, 30_000, 45_000]);
    proxy.rule({ times: 5, answer: { status: 503 } });
    await expect(forge.archive(commit)).rejects.toThrow(RetryableError);
  });

  it("reads a tree by pages when it is too large for one reply", async () => {
    const many = Object.fromEntries(Array.from({ length: 150 }, (_, nth) => [`many/${nth}`, ""]));
    const forge = gitlab.createRepo({ files: many }).connect({ url: proxy.url });
    proxy.rule({ path: /pagination=none/, answer: { status: 200, body: " ".repeat(MAX_REPLY_BYTES + 1) } });
    expect(await forge.paths(await forge.head())).toHaveLength(150);
  });
});

it("writes permalinks in GitLab's own way", () => {
  const forge = gitlab.createRepo().connect({ url: "https://git.example.org/lab/", repo: "a/b/c" });
  const home = "https://git.example.org/lab/a/b/c/-";
  expect(forge.fileUrl("abc", "src/a (1).ts", { start: 2, end: 5 })).toBe(`${home}/blob/abc/src/a%20%281%29.ts#L2-5`);
  expect(forge.fileUrl("abc", "README.md", { start: 2, end: 2 })).toBe(`${home}/blob/abc/README.md?plain=1#L2`);
  expect([forge.fileUrl("abc", "../x"), forge.commitUrl("abc")]).toEqual([undefined, `${home}/commit/abc`]);
});
