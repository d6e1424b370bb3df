import { cpSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderStore } from "../../functions/adapters/store/folder.ts";
import { homeSchema, keepHome, projectOfFolder, projectOfRepo } from "../../functions/config/home.ts";
import { ROOT } from "../support/command.ts";
import { loadDeployment, loadLocalDeployment } from "../support/deployment.ts";
import { commitFiles, git, tempFolder, writeFiles } from "../support/files.ts";
import { command } from "../support/in-process.ts";
import { OFFLINE } from "../support/predictor.ts";

/** A folder with these copies of the example shop, and one state folder. */
function desk(...folders: string[]) {
  const cwd = tempFolder();
  const at = (path: string) => join(cwd, path);
  for (const folder of folders) cpSync(`${ROOT}docs/examples/shop`, at(folder), { recursive: true });
  const goblin = async (line: string, env = {}) =>
    (await command(`${line} --state state --json`.split(" "), { cwd, env: { ...OFFLINE, ...env } })).json;
  async function nameOf(place: string, find = (path, state) => projectOfFolder(at(path), state)) {
    const homed = find(place, at("state"));
    await keepHome(folderStore(at("state")), homed);
    return homed.name;
  }
  return { at, goblin, nameOf };
}

test("two folders of one name are two projects, each with its findings, runs and score", async () => {
  const { goblin } = desk("alpha/backend", "beta/backend");
  const summary = async (repo) => {
    const { project, filed } = await goblin(`run --repo ${repo}`);
    return [project, filed.length];
  };
  expect(await summary("alpha/backend")).toEqual(["backend", 4]);
  expect(await summary("beta/backend")).toEqual(["beta-backend", 4]);
  expect(await summary("beta/backend")).toEqual(["beta-backend", 0]);
  expect(await summary("alpha/backend")).toEqual(["backend", 0]);
  for (const line of ["runs", "score"]) {
    expect(JSON.stringify(await goblin(`${line} --repo beta/backend`))).toContain('"beta-backend"');
    expect(JSON.stringify(await goblin(`${line} --repo beta/backend`))).not.toContain('"backend"');
  }
});

test("a folder stays one project through a link, a move and a copy to another disk", async () => {
  const { at, nameOf } = desk("alpha/backend", "beta/backend", "other/beta/backend");
  expect([await nameOf("alpha/backend"), await nameOf("beta/backend")]).toEqual(["backend", "beta-backend"]);
  expect(await nameOf("other/beta/backend")).toMatch(/^backend-[0-9a-f]{6}$/);
  symlinkSync(at("beta/backend"), at("link"));
  expect(await nameOf("link")).toBe("beta-backend");
  renameSync(at("beta/backend"), at("renamed"));
  expect(await nameOf("renamed")).toBe("beta-backend");
  cpSync(at("alpha"), at("disk"), { recursive: true });
  rmSync(at("alpha"), { recursive: true });
  expect(await nameOf("disk/backend")).toBe("backend");
});

test("clones of one remote are one project, and a fork is another even when the first has gone", async () => {
  const { at, nameOf } = desk("monday/shop", "tuesday/shop", "fork/shop");
  const remotes = {
    monday: "https://git.test/acme/shop.git",
    tuesday: "git@git.test:acme/shop",
    fork: "git@git.test:b/shop",
  };
  for (const [folder, remote] of Object.entries(remotes)) {
    commitFiles(at(`${folder}/shop`), {});
    git(at(`${folder}/shop`), ["remote", "add", "origin", remote]);
  }
  expect([await nameOf("monday/shop"), await nameOf("tuesday/shop")]).toEqual(["shop", "shop"]);
  rmSync(at("tuesday"), { recursive: true });
  expect(await nameOf("fork/shop")).toBe("fork-shop");
});

test("a project from before homes were kept goes to the checkout that has its commits", async () => {
  const { at, nameOf } = desk("alpha/backend", "beta/backend");
  const commit = commitFiles(at("alpha/backend"), { alpha: "" });
  commitFiles(at("beta/backend"), { beta: "" });
  writeFiles(at("state"), { "backend/runs/1.json": JSON.stringify({ commit }) });
  expect([await nameOf("beta/backend"), await nameOf("alpha/backend")]).toEqual(["beta-backend", "backend"]);
});

test("the first release's state folder keeps its project and its runs", async () => {
  const { at, goblin } = desk("shop");
  cpSync(`${ROOT}test/fixtures/state-v1`, at("state"), { recursive: true });
  const before = readdirSync(at("state/shop/runs"));
  expect(await goblin("run --repo shop")).toMatchObject({ project: "shop", outcome: "passed" });
  expect(readdirSync(at("state/shop/runs"))).toEqual(expect.arrayContaining(before));
  const stored = JSON.parse(readFileSync(`${ROOT}test/fixtures/home-v1/home.json`, "utf8"));
  expect(homeSchema.parse(stored)).toEqual(stored);
});

test("two repositories of one name are two projects, and the first carries on from the folder", async () => {
  const { nameOf } = desk("backend");
  expect(await nameOf("backend")).toBe("backend");
  const names = [];
  for (const repo of ["alpha/backend", "beta/backend", "Alpha/Backend"]) names.push(await nameOf(repo, projectOfRepo));
  expect([...names, await nameOf("backend")]).toEqual(["backend", "beta-backend", "backend", "backend"]);
});

test("of two first runs at once, the second is stopped and not merged", async () => {
  const { at } = desk("alpha/backend", "beta/backend");
  const [first, second] = ["alpha", "beta"].map((owner) => projectOfFolder(at(`${owner}/backend`), at("state")));
  await keepHome(folderStore(at("state")), first);
  await expect(keepHome(folderStore(at("state")), second)).rejects.toThrow("Run this again");
});

test("OPS_REPO_ROOT is where the plans are read", async () => {
  const { at, goblin } = desk("shop", "ops");
  rmSync(at("shop/planner"), { recursive: true });
  const found = async (env) => (await goblin("run --repo shop --dry-run", env)).drafts?.length;
  expect(await found({ OPS_REPO_ROOT: "ops" })).toBeGreaterThan(await found({}));
  expect((await goblin("run --repo shop", { OPS_REPO_ROOT: "nowhere" })).reason).toContain("OPS_REPO_ROOT is");
});

test("FORGE_OPS_REPO names a repository of the same forge, and beats the file but not a folder at hand", async () => {
  const cwd = tempFolder({ "goblin.toml": '[defaults]\nops_repo = "acme/old"\n', "ops/README.md": "" });
  const opsOf = async (env) => (await loadLocalDeployment({ cwd, env })).project.opsRepo;
  const env = { FORGE_REPO: "acme/shop", FORGE_OPS_REPO: "acme/shop-ops" };
  expect(await opsOf(env)).toBe("acme/shop-ops");
  expect(loadDeployment({ cwd, env }).deployment.config.projects).toMatchObject([{ opsRepo: "acme/shop-ops" }]);
  expect(await opsOf({ ...env, OPS_REPO_ROOT: "ops" })).toBe(join(cwd, "ops"));
  await expect(opsOf({ ...env, FORGE_REPO: "" })).rejects.toThrow("on no forge");
});
