import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { parseToml } from "../../functions/base/toml.ts";
import { readConfigFile } from "../../functions/config/read.ts";
import { resolveProject } from "../../functions/config/resolve.ts";
import { projectName, projectNameFrom } from "../../functions/config/values.ts";

function read(text) {
  const { root, problems } = parseToml(text, "goblin.toml");
  const config = readConfigFile(root);
  const projects = [...config.projects].map(([name, layer]) =>
    resolveProject({ name, layers: [config.defaults ?? [], layer].flat(), overrides: {}, folder: "/ops" }),
  );
  return { config, projects, problems };
}
const project = (keys) => read(`[projects.shop]\n${keys}`).projects[0];

describe("goblin.toml", () => {
  it("gives a project the predictor, $2 a run and nothing else by default", () => {
    expect(project("")).toEqual({
      name: "shop",
      trusted: [],
      dispatch: true,
      dryRun: false,
      runUsd: 2,
      formulas: { "run-predictor": { enabled: true, vars: {}, with: {} } },
    });
  });

  it("lays a project over the defaults, merging vars and settings key by key", () => {
    const { config, projects, problems } =
      read(`version = 1\nfleet_day_usd = 100\nprices."a/b" = { input = 0, output = 2 }
      [defaults]\nforge = "Forgejo"\nurl = "https://git.test/sub/"\ntoken = "T"\nrun_usd = 1\nday_usd = 4\ntrusted = ["a"]
      formulas.check = { enabled = false, schedule = "0 4 * * *", vars = { a = 1, b = true }, with.s = { x = 1, y = 1 } }
      [projects.shop]\nrepo = "acme/shop"\nrun_usd = 3\ntrusted = ["@b"]\ndispatch = false\ndry_run = true
      branch = "next"\nmodel = "opus"\nformulas.run-predictor.enabled = false\nformulas.check = { vars.a = "2", with.s.y = 2 }`);
    expect(problems).toEqual([]);
    expect(config).toMatchObject({ fleetDayUsd: 100, prices: { "a/b": { input: 0, output: 2 } } });
    expect(projects[0]).toEqual({
      name: "shop",
      forge: { api: "gitea", url: "https://git.test/sub", repo: "acme/shop", token: "T" },
      branch: "next",
      model: "opus",
      trusted: ["b"],
      dispatch: false,
      dryRun: true,
      runUsd: 3,
      dayUsd: 4,
      formulas: {
        "run-predictor": { enabled: false, vars: {}, with: {} },
        check: { enabled: true, schedule: "0 4 * * *", vars: { a: "2", b: "true" }, with: { s: { x: 1, y: 2 } } },
      },
    });
  });

  it("warns of an empty file, which would deploy no project", () => {
    expect(read("\n").problems).toMatchObject([{ severity: "warning", cause: "The file configures nothing." }]);
  });

  it("does not send a Codeberg project to the default forge", () => {
    const { projects } = read('defaults.url = "https://git.test"\nprojects.a = { forge = "codeberg", repo = "a/b" }');
    expect(projects[0].forge.url).toBe("https://codeberg.org");
  });

  it("does not send the default forge's token to another host", () => {
    const text = 'defaults = { url = "https://git.test", token = "T" }\n[projects.a]\nforge = "codeberg"\nrepo = "a/b"';
    expect(read(text).problems).toMatchObject([{ severity: "error", line: 2, fix: 'Give it a "token" of its own.' }]);
    expect(read(`${text}\ntoken = "T"`).problems).toEqual([]);
  });

  it.each([
    ["logs", { source: "folder", path: "/ops/logs" }],
    ["s3://my-logs/shop/", { source: "s3", bucket: "my-logs", prefix: "shop/" }],
    ["s3://my-logs", { source: "s3", bucket: "my-logs", prefix: "" }],
    ["cloudwatch:/aws/agents", { source: "cloudwatch", group: "/aws/agents" }],
  ])("reads logs = %j", (logs, settings) => expect(project(`logs = "${logs}"`).logs).toEqual(settings));

  it("takes ops_repo as a repository only when there is a forge and it is not a path", () => {
    const onForge = 'forge = "codeberg"\nrepo = "a/b"\n';
    expect(project(`${onForge}ops_repo = "a/ops"`).opsRepo).toBe("a/ops");
    expect(project(`${onForge}ops_repo = "./plans"`).opsRepo).toBe("/ops/plans");
    expect(project('ops_repo = "a/ops"').opsRepo).toBe("/ops/a/ops");
  });

  it.each([
    ["an unknown key", "colour = 1", /Use one of "version"/],
    ["a misspelt key of a project", 'projects.a.brnach = "x"', /Did you mean "branch"/],
    ["a misspelt key of a formula", "defaults.formulas.x.enable = true", /Did you mean "enabled"/],
    ["a later version", "version = 2", /needs a later Goblin/],
    ["a nested group on GitHub", 'projects.a = { forge = "github", repo = "a/b/c" }', /only GitLab has/],
    ["an unknown forge", 'defaults.forge = "gitae"', /Did you mean "gitea"/],
    ["a repository with no address", 'projects.a.repo = "a/b"', /where its forge is/],
    ["an address for a repository", 'projects.a.repo = "https://x.test/a/b"', /owner\/name/],
    ["a repository that climbs", 'projects.a.repo = "a/.."', /owner\/name/],
    ["money in quotes", 'defaults.run_usd = "$2"', /must be a number/],
    ["an endless cap", "defaults.run_usd = inf", /must be a number/],
    ["a cap of nothing", "defaults.day_usd = 0", /more than 0/],
    ["logs somewhere unknown", 'defaults.logs = "gs://bucket"', /s3:\/\/bucket\/prefix/],
    ["a wildcard in a grant", 'defaults.logs = "s3://bucket/*"', /s3:\/\/bucket\/prefix/],
    ["half a price", "prices.m.input = 1", /"output" is missing/],
    ["a list of projects", "[[projects]]", /must be a table/],
    ["a bad schedule", 'defaults.formulas.x.schedule = "0 25 * * *"', /not valid/],
    ["names that differ by case", "projects = { shop = {}, Shop = {} }", /letter case/],
    ...["_fleet", "../a", "a/b", "a.", "a b", "NUL", "a".repeat(65)].map((name) => [
      `the project name ${name}`,
      `[projects."${name}"]`,
      /cannot be a project's name/,
    ]),
    ["too many projects", Array.from({ length: 1001 }, (_, n) => `[projects.p${n}]`).join("\n"), /at most 1000/],
  ])("refuses %s, once, with the line", (_, text, message) => {
    const { problems } = read(`# first\n${text}`);
    expect(problems).toMatchObject([{ severity: "error", line: 2 }]);
    expect(`${problems[0].cause} ${problems[0].fix}`).toMatch(message);
  });

  it.each([
    ["token", `a${"1f".repeat(19)}b`],
    ["token", `ghp_${"Ab".repeat(12)}`],
    ["token", "correct horse"],
    ["url", "https://bot:hunter2@git.test"],
  ])("refuses a secret in %s without repeating it (case %#)", (key, secret) => {
    const { problems } = read(`defaults.${key} = "${secret}"`);
    expect(problems).toMatchObject([{ severity: "error" }]);
    expect(JSON.stringify(problems)).not.toContain(secret);
  });

  it("makes a usable project name from any folder's, keeping different ones apart", () => {
    const text = fc.oneof(
      fc.string({ unit: "grapheme", size: "medium" }),
      fc.constantFrom("con", "_a", ".github", "a..b"),
    );
    const property = fc.property(text, (folder) => {
      expect(projectName.safeParse(projectNameFrom(folder)).success).toBe(true);
      expect(projectNameFrom(`${folder} `)).not.toBe(projectNameFrom(folder));
    });
    fc.assert(property, { seed: 1 });
  });
});
