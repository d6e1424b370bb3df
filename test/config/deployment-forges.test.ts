import { isAbsolute } from "node:path";
import { describe, expect, it } from "vitest";
import { loadDeployment, loadLocalDeployment } from "../support/deployment.ts";
import { tempFolder } from "../support/files.ts";

const folder = (toml?: string) => tempFolder(toml ? { "goblin.toml": toml } : {});
const project = async (toml?: string, env = {}) => (await loadLocalDeployment({ cwd: folder(toml), env })).project;
const own = (keys: string) => `[defaults]\n${keys.replaceAll("; ", "\n")}`;

it.each([
  ['forge = "GitHub"; repo = "a/shop"', { api: "github", url: "https://github.com", token: "GITHUB_TOKEN" }],
  ['forge = "github"; repo = "a/shop"; url = "https://git.test/api/v3"', { url: "https://git.test" }],
  ['forge = "gitlab"; repo = "a/b/shop"', { api: "gitlab", url: "https://gitlab.com", token: "GITLAB_TOKEN" }],
  ['forge = "gitlab"; repo = "a/shop"; url = "https://git.test/lab/api/v4/"', { url: "https://git.test/lab" }],
])("%s says where the forge is", async (keys, forge) => {
  expect(await project(own(keys))).toMatchObject({ name: "shop", forge });
});

it("takes nested groups on GitLab only", async () => {
  const ops = async (forge: string) =>
    (await project(own(`forge = "${forge}"; repo = "a/b"; ops_repo = "a/b/ops"`))).opsRepo;
  expect([await ops("gitlab"), isAbsolute((await ops("github")) ?? "")]).toEqual(["a/b/ops", true]);
  await expect(project(undefined, { CODEBERG_REPO: "a/b/c" })).rejects.toThrow(/only GitLab has.*CODEBERG_REPO/);
});

describe("inside GitHub Actions", () => {
  const env = {
    GITHUB_ACTIONS: "true",
    GITHUB_TOKEN: "x",
    GITHUB_REPOSITORY: "acme/shop",
    GITHUB_SERVER_URL: "https://git.test",
    GITHUB_API_URL: "https://git.test/api/v3",
  };

  it.each([undefined, "[projects.shop]\nrun_usd = 1", own('forge = "github"')])(
    "the forge is the workflow's: %j",
    async (toml) => {
      const forge = { api: "github", url: "https://git.test", apiUrl: env.GITHUB_API_URL, repo: "acme/shop" };
      expect(await project(toml, env)).toMatchObject({ name: "shop", forge: { ...forge, token: "GITHUB_TOKEN" } });
    },
  );

  it.each([
    ["no token was handed over", undefined, { GITHUB_TOKEN: "" }],
    ["the runner is Gitea's", undefined, { GITEA_ACTIONS: "true" }],
    ["the file has several projects", "[projects.a]\n[projects.b]", { PROJECT_NAME: "a" }],
    ["the file names another forge's token", own('token = "CODEBERG_TOKEN"'), {}],
  ])("there is no forge if %s", async (_, toml, more) => {
    expect((await project(toml, { ...env, ...more })).forge).toBeUndefined();
  });

  it("a repository that is named wins, and a deployment never takes the workflow's", async () => {
    expect((await project(undefined, { ...env, CODEBERG_REPO: "a/b" })).forge).toMatchObject({
      api: "gitea",
      repo: "a/b",
    });
    expect(loadDeployment({ cwd: folder(), env }).deployment.config.projects).toEqual([]);
  });
});
