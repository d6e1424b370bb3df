import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { afterAll, expect, test, vi } from "vitest";
import { BIN, goblin, startGoblin } from "../support/command.ts";
import { BUGGY_FILES, checkConfig, exploit } from "../support/experiments.ts";
import { tempFolder } from "../support/files.ts";
import { startMessages } from "../support/messages.ts";
import { plan } from "../support/plans.ts";
import { OFFLINE } from "../support/predictor.ts";

const model = await startMessages({ script: [] });
afterAll(model.close);

test.each(["run", "start", "start run-predictor --due"])(
  "Ctrl-C during the experiment of goblin %s exits 2, and retry then gets its verdict",
  async (line) => {
    const begun = `${tempFolder()}/begun`;
    const slowAtFirst = `test -e ${begun} || { touch ${begun}; sleep 100; }; sh check.sh`;
    const cwd = tempFolder({ "goblin.toml": checkConfig("shop", slowAtFirst) });
    const env = { ...OFFLINE, ...model.env, PROJECT_REPO_ROOT: tempFolder(BUGGY_FILES) };
    model.play([plan(exploit())]);
    const { child, ended } = startGoblin([...line.split(" "), "--config", "goblin.toml"], { cwd, env });
    await vi.waitUntil(() => existsSync(begun) || child.exitCode !== null, { timeout: 60_000 });
    child.kill("SIGINT");
    expect(await ended).toMatchObject({ code: 2, stderr: expect.stringMatching(/^error: .*stopped/im) });

    const { stdout } = await goblin(["retry", "--config", "goblin.toml", "--json"], { cwd, env });
    expect(JSON.parse(stdout)).toMatchObject({ formula: "run-check", settled: [{ number: 1, verdict: "confirmed" }] });
  },
);

test("a first run with no room to write says so, and the next one still hides the state from git", async () => {
  const cwd = tempFolder(BUGGY_FILES);
  // As on a full disk, a file can be made and nothing can be put in it.
  const full = spawnSync("sh", ["-c", 'ulimit -f 0; exec "$0" run', BIN], {
    cwd,
    env: { ...OFFLINE, PATH: process.env.PATH },
    encoding: "utf8",
  });
  expect(full).toMatchObject({ status: 2, stderr: expect.stringMatching(/error: The state folder .*EFBIG.*\n$/) });
  expect(readFileSync(`${cwd}/.goblin/.gitignore`, "utf8")).toBe("");

  // The second time, the folder is full of state, as an earlier version went on to leave it.
  for (const _ of [1, 2]) {
    expect((await goblin(["run"], { cwd, env: OFFLINE })).code).toBe(0);
    expect(readFileSync(`${cwd}/.goblin/.gitignore`, "utf8")).toBe("*\n");
    writeFileSync(`${cwd}/.goblin/.gitignore`, "");
  }
});

test("a folder of the user's own keeps its empty .gitignore", async () => {
  const state = tempFolder({ ".gitignore": "", "notes.txt": "Mine." });
  expect((await goblin(["run", "--state", state], { cwd: tempFolder(BUGGY_FILES), env: OFFLINE })).code).toBe(0);
  expect(readFileSync(`${state}/.gitignore`, "utf8")).toBe("");
});
