import { afterAll, beforeEach, expect, test } from "vitest";
import type { Tracker } from "../../functions/adapters/forge/forge.ts";
import { startGitea } from "../support/gitea.ts";
import { startGithub } from "../support/github.ts";
import { startGitlab } from "../support/gitlab.ts";
import { startProxy } from "../support/proxy.ts";

const servers = await Promise.all([startGitea(), startGithub(), startGitlab()]);
const [gitea, github, gitlab] = servers;
const proxy = await startProxy(gitea.url);
afterAll(() => Promise.all([proxy, ...servers].map(({ stop }) => stop())));
beforeEach(() => proxy.reset());

async function audience(tracker: Tracker) {
  if (await tracker.isOpenToAll?.()) return (await tracker.isPublic()) && "everyone";
  return (await tracker.isPublic()) ? "maybe strangers" : "members";
}

test.each([
  [{ private: false, visibility: "public" }, "everyone"],
  [{ private: true, visibility: "private" }, "members"],
  [{ private: true, visibility: "internal" }, "maybe strangers"],
  [{ private: true, visibility: "partners" }, "maybe strangers"],
  [{ private: true }, "maybe strangers"],
  [{}, "maybe strangers"],
])("a GitHub repository that is %j is read by %s", async (said, expected) => {
  const described = { full_name: "acme/shop", name: "shop", owner: { login: "acme" }, default_branch: "main" };
  const body = JSON.stringify({ ...described, archived: false, has_issues: true, ...said });
  proxy.rule({ path: "/repos/acme/shop", answer: { status: 200, body } });
  expect(await audience(github.createRepo().connect({ url: proxy.url, repo: "acme/shop" }))).toBe(expected);
});

test.each([
  [{ visibility: "public" }, "everyone"],
  [{ visibility: "public", codeForMembers: true }, "maybe strangers"],
  [{ visibility: "private" }, "members"],
  [{ visibility: "internal" }, "maybe strangers"],
  [{ visibility: "partners" }, "maybe strangers"],
  [{ visibility: undefined }, "maybe strangers"],
])("a GitLab project that is %j is read by %s", async (said, expected) => {
  const { forge, project } = gitlab.createRepo();
  Object.assign(project, said);
  expect(await audience(forge)).toBe(expected);
});

test.each([
  ["public", false, "everyone"],
  ["limited", false, "maybe strangers"],
  ["private", false, "maybe strangers"],
  ["public", true, "members"],
] as const)(
  "on Gitea, with a %s owner and private = %s, a repository is read by %s",
  async (owner, hidden, expected) => {
    const { forge } = await gitea.createRepo({ org: await gitea.createOrg(undefined, owner), private: hidden });
    expect(await audience(forge)).toBe(expected);
  },
);

test("a private Gitea repository counts as public when its description does not say that it is private", async () => {
  const { api, connect } = await gitea.createRepo({ private: true });
  const body = JSON.stringify({ ...(await api("GET", "")), private: undefined });
  proxy.rule({ path: /repos/, answer: { status: 200, body } });
  expect(await audience(connect({ url: proxy.url }))).toBe("maybe strangers");
});

test("and so does one whose owner has opened its issues to visitors", async () => {
  const { repo, forge } = await gitea.createRepo({ private: true });
  await gitea.submitForm(`/${repo}/settings/public_access`, { "repo-unit-access-2": "anonymous-read" });
  expect(await audience(forge)).toBe("maybe strangers");
});

test("and one that is shown to a visitor, though the site hides its version from them", async () => {
  const { api, connect } = await gitea.createRepo({ private: true });
  proxy.rule({ path: /repos/, times: 2, answer: { status: 200, body: JSON.stringify(await api("GET", "")) } });
  proxy.rule({ path: "/version", answer: { status: 403, body: "{}" } });
  expect(await audience(connect({ url: proxy.url }))).toBe("maybe strangers");
});

test("but not one on a site that shows visitors nothing", async () => {
  const { connect } = await gitea.createRepo({ private: true });
  proxy.rule({ skip: 1, times: 2, answer: { status: 403, body: "{}" } });
  expect(await audience(connect({ url: proxy.url }))).toBe("members");
});
