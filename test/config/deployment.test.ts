import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { deploymentSchema } from "../../functions/config/config.ts";
import { shippedFolder } from "../../functions/config/sources.ts";
import { loadDeployment, loadLocalDeployment } from "../support/deployment.ts";
import { tempFolder } from "../support/files.ts";

const formula = (name, more = "") => `name = "${name}"\n${more}\n[[steps]]\nid = "look"\nuses = "agent"\n`;
const FORGE = '[defaults]\nurl = "https://git.test"\n';
const ONE = `${FORGE}[projects.shop]\nrepo = "acme/shop"\nbranch = "file"\nmodel = "file"\n`;
const TWO = `${ONE}[projects.blog]\nrepo = "acme/blog"\n`;
const OWN = 'formulas = ["own"]\n';

const local = (files, options = {}) => loadLocalDeployment({ cwd: tempFolder(files), env: {}, ...options });
const namesIn = ({ deployment }) => deployment.formulas.map(({ name }) => name);

describe("the project of a local command", () => {
  it("is named after the folder, with no forge, when nothing is configured", async () => {
    const cwd = join(tempFolder({ "shop/README.md": "" }), "shop");
    const loaded = await loadLocalDeployment({ cwd, env: { CODEBERG_REPO: "", CODEBERG_TOKEN: "x" } });
    expect(loaded).toMatchObject({ project: { name: "shop", forge: undefined }, repoFolder: cwd, warnings: [] });
    expect(loaded.formula.name).toBe("run-predictor");
    expect(loaded.deployment.config.projects).toEqual([loaded.project]);
  });

  it("never takes configuration or formulas from the repository under examination", async () => {
    const files = { "repo/goblin.toml": ONE, "repo/formulas/a.toml": formula("a"), "formulas/b.toml": formula("b") };
    const loaded = await local(files, { repoFolder: "repo" });
    expect(loaded.project).toMatchObject({ name: "repo", forge: undefined });
    expect(namesIn(loaded).filter((name) => name.length === 1)).toEqual([]);
  });

  it.each([
    [{ CODEBERG_REPO: "acme/shop" }, "https://codeberg.org", "CODEBERG_TOKEN"],
    [{ CODEBERG_REPO: "acme/shop", CODEBERG_API: "https://git.test/api/v1/" }, "https://git.test", "CODEBERG_TOKEN"],
    [{ CODEBERG_API: "https://git.test/sub/api/v1/repos/acme/shop" }, "https://git.test/sub", "CODEBERG_TOKEN"],
    [
      { FORGE_REPO: "acme/shop\r", FORGE_API: "http://git.test:3000", FORGE_TOKEN: "x" },
      "http://git.test:3000",
      "FORGE_TOKEN",
    ],
  ])("comes from the environment alone: %j", async (env, url, token) => {
    expect(await local({}, { env })).toMatchObject({
      project: { name: "shop", forge: { api: "gitea", url, repo: "acme/shop", token } },
      repoFolder: undefined,
    });
  });

  it("takes flags over the environment, and the environment over the file", async () => {
    const files = { "goblin.toml": TWO };
    const env = {
      PROJECT_NAME: "shop",
      PROJECT_REPO_ROOT: "/env",
      PRIMARY_BRANCH: "env",
      CLAUDE_MODEL: "env",
      FORGE_REPO: "e/nv",
    };
    expect(await local(files, { env })).toMatchObject({
      project: { name: "shop", branch: "env", model: "env", forge: { url: "https://git.test", repo: "e/nv" } },
      repoFolder: "/env",
    });
    expect(await local(files, { env, repoFolder: "/flag" })).toMatchObject({ repoFolder: "/flag" });
    expect(await local({}, { env, project: "flag" })).toMatchObject({ project: { name: "flag" } });
  });

  it("does not file one project's findings in the repository that the environment gives another", async () => {
    const env = { PROJECT_NAME: "shop", CODEBERG_REPO: "acme/shop", PROJECT_REPO_ROOT: "/shop" };
    expect(await local({ "goblin.toml": TWO }, { env, project: "blog" })).toMatchObject({
      project: { name: "blog", forge: { repo: "acme/blog" } },
      repoFolder: undefined,
      warnings: [expect.stringMatching(/environment describes "shop"/)],
    });
  });

  it("never swaps a token with a name of its own for another forge's", async () => {
    const { project } = await local({ "goblin.toml": `${ONE}token = "SHOP"` }, { env: { CODEBERG_TOKEN: "x" } });
    expect(project.forge.token).toBe("SHOP");
  });

  it("starts the file's relative paths from the file", async () => {
    const config = `${OWN}[projects.a]\nlogs = "logs"\nops_repo = "../plans"`;
    const cwd = tempFolder({ "ops/g.toml": config, "ops/own/x.toml": formula("mine") });
    const loaded = await loadLocalDeployment({ cwd, env: {}, configFile: "ops/g.toml", formula: "mine" });
    expect(loaded.project).toMatchObject({ logs: { path: join(cwd, "ops/logs") }, opsRepo: join(cwd, "plans") });
  });

  it.each([
    ["several projects and no choice", TWO, {}, /several projects: "shop", "blog". Choose one with --project/],
    ["an unknown project", TWO, { project: "shpo" }, /no project "shpo".*Did you mean "shop"/],
    ["an unsafe project name", "", { project: "../x" }, /"--project" is not valid/],
    ["a missing --config", "", { configFile: "none.toml" }, /none.toml: There is no such file/],
    ["an unknown formula", "", { formula: "run-predicter" }, /Did you mean "run-predictor"/],
    ["a missing formula file", "", { formula: "x.toml" }, /x.toml: There is no such file/],
    ["a missing formula folder", OWN, {}, /goblin.toml:1: The formula folder .* does not exist/],
    [
      "a setting for no step",
      `${ONE}formulas.run-predictor.with.x.y = 1`,
      {},
      /goblin.toml:7: run-predictor has no step "x"/,
    ],
    ["an API with no repository", "", { env: { FORGE_API: "https://git.test" } }, /Set CODEBERG_REPO/],
    ["synonyms that differ", "", { env: { FORGE_REPO: "a/b", CODEBERG_REPO: "a/c" } }, /synonyms, but differ/],
    ["two repositories", "", { env: { FORGE_REPO: "a/b", FORGE_API: "https://git.test/api/v1/repos/a/c" } }, /agree/],
    ["a repository with no owner", "", { env: { CODEBERG_REPO: "shop" } }, /"CODEBERG_REPO" is not valid.*owner\/name/],
  ])("is refused for %s", async (_, config, options, message) => {
    await expect(local({ "goblin.toml": config }, options)).rejects.toMatchObject({
      name: "InputError",
      message: expect.stringMatching(message),
    });
  });
});

describe("the formula of a local command", () => {
  it("may be a path, saved with a BOM and CRLF, and need not be enabled", async () => {
    const files = { "x.toml": `\uFEFF${formula("mine").replaceAll("\n", "\r\n")}` };
    const loaded = await local(files, { formula: "x.toml" });
    expect(loaded.deployment.formulas).toContain(loaded.formula);
    expect(loaded.project.formulas.mine.enabled).toBe(true);
  });

  it("runs when it is named, even if the project turned it off", async () => {
    const files = { "goblin.toml": `${ONE}formulas.run-predictor.enabled = false` };
    expect((await local(files, { formula: "run-predictor" })).project.formulas["run-predictor"].enabled).toBe(true);
    expect((await local(files)).project.formulas["run-predictor"].enabled).toBe(false);
  });

  it("is the user's own when it has a shipped one's name, even if theirs is broken", async () => {
    const withOwn = (more) => local({ "goblin.toml": OWN, "own/x.toml": formula("run-predictor", more) });
    expect((await withOwn("")).formula.steps).toMatchObject([{ id: "look" }]);
    await expect(withOwn("oops")).rejects.toThrow(/own\/x.toml:2/);
  });

  it("is refused when two files have its name", async () => {
    const files = { "goblin.toml": OWN, "own/a.toml": formula("mine"), "own/b.toml": formula("Mine") };
    await expect(local(files, { formula: "mine" })).rejects.toThrow(
      'own/b.toml:1: The name "Mine" is taken by own/a.toml',
    );
  });

  it("is not stopped by a broken formula that it does not use", async () => {
    const files = {
      "goblin.toml": `${OWN}[projects.a.formulas.used]`,
      "own/used.toml": "oops",
      "own/other.toml": "oops",
    };
    const loaded = await local(files);
    expect(loaded.warnings).toEqual([expect.stringMatching(/^own\/used.toml:1: "used" is left out/)]);
    expect(namesIn(loaded)).not.toContain("used");
  });
});

describe("a deployment", () => {
  const deploy = (files, env) => loadDeployment({ cwd: tempFolder(files), env });

  it("has no projects and the shipped formulas when nothing is configured", () => {
    expect(deploy({})).toMatchObject({ deployment: { config: { projects: [] } }, warnings: [] });
    expect(namesIn(deploy({}))).toContain("run-predictor");
  });

  it("has every project, and survives as JSON", () => {
    const { deployment } = deploy({ "goblin.toml": TWO });
    expect(deployment.config.projects.map(({ forge }) => forge.repo)).toEqual(["acme/shop", "acme/blog"]);
    expect(deploymentSchema.parse(JSON.parse(JSON.stringify(deployment)))).toEqual(deployment);
  });

  it("takes one project from the environment, and never gives its repository to several", () => {
    const env = { CODEBERG_REPO: "e/nv" };
    expect(deploy({}, env).deployment.config.projects).toMatchObject([{ name: "nv", forge: { repo: "e/nv" } }]);
    expect(() => deploy({ "goblin.toml": TWO }, env)).toThrow(/several projects/);
    const { projects } = deploy({ "goblin.toml": TWO }, { ...env, PROJECT_NAME: "blog" }).deployment.config;
    expect(projects.map(({ forge }) => forge.repo)).toEqual(["acme/shop", "e/nv"]);
  });

  it("is stopped by a broken formula only when a project enables it", () => {
    expect(deploy({ "goblin.toml": OWN + ONE, "own/x.toml": "oops" }).warnings).toHaveLength(1);
    expect(() => deploy({ "goblin.toml": `${OWN + ONE}formulas.x = {}`, "own/x.toml": "oops" })).toThrow(/x.toml:1/);
  });

  it("needs a value for a required variable only where a schedule starts the formula", () => {
    const withUse = (use) =>
      deploy({
        "goblin.toml": `${OWN + ONE}formulas.x = ${use}`,
        "own/x.toml": formula("x", "vars.v.required = true"),
      });
    expect(withUse("{}").warnings).toEqual([]);
    expect(withUse('{ schedule = "0 4 * * *", vars.v = "1" }').warnings).toEqual([]);
    expect(() => withUse('{ schedule = "0 4 * * *" }')).toThrow(/goblin.toml:8: .*required variable "v"/);
  });

  it("warns of two projects on one repository, and of a forge with no repository", () => {
    const { warnings } = deploy({ "goblin.toml": `${ONE}[projects.b]\nrepo = "Acme/shop"\n[projects.c]` });
    expect(warnings).toEqual([
      expect.stringMatching(/:9: .*no "repo"/),
      expect.stringMatching(/:8: .*both file issues/),
    ]);
  });

  it.each(["functions/wiring", "dist/functions/wiring"])(
    "finds the package's formulas from %s, not the user's",
    (start) => {
      const inside = "node_modules/goblin-predictor";
      const app = tempFolder({
        "package.json": "",
        "formulas/a": "",
        [`${inside}/package.json`]: "",
        [`${inside}/formulas/a`]: "",
      });
      expect(shippedFolder(join(app, inside, start))).toBe(join(app, inside, "formulas"));
    },
  );
});
