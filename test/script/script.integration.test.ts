import { chmodSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scriptVariables } from "../../functions/features/script/job.ts";
import { run } from "../../functions/host/local/run.ts";
import { ROOT } from "../support/command.ts";
import { commitFiles, git, tempFolder, writeFiles } from "../support/files.ts";
import { isAlive, readKept, scriptProject } from "../support/script.ts";

const report = (...checks: [string, boolean][]) =>
  `echo '${JSON.stringify({ checks: checks.map(([name, passed]) => ({ name, passed })) })}' > "$EVIDENCE_FILE"`;
const TEARDOWN = 'echo down >> "$OUT/teardown"';

test("exit 1 with evidence fails the gate, after setup and before teardown", async () => {
  const project = scriptProject({
    setup: "echo built > built",
    run: `cat built > /dev/stderr; ${report(["adds", true], ["rounds", false])}; exit 1`,
    teardown: TEARDOWN,
  });
  const { outcome, reason, kept, log } = await project.run();

  expect([outcome, reason]).toEqual(["failed", "1 of 2 checks failed: rounds."]);
  expect(kept).toMatchObject({ category: "trial", verdict: "failed", commit: project.commit });
  expect(kept?.checks.map(({ name, passed }) => [name, passed])).toEqual([
    ["rounds", false],
    ["adds", true],
  ]);
  expect(log).toContain("== run (exit 1)\nbuilt\n");
  expect(project.note("teardown")).toBe("down");
});

test.each([
  ["exit 1 from set -e with no evidence", { run: "set -e; false" }, "wrote nothing to $EVIDENCE_FILE"],
  ["exit 127", { run: "no-such-program" }, "no-such-program: command not found"],
  ["a killed script", { run: `${report(["a", false])}; kill -9 $$` }, "killed by signal 9"],
  ["evidence that is not JSON", { run: 'echo oops > "$EVIDENCE_FILE"; exit 1' }, "is not JSON"],
  ["a link in place of evidence", { run: 'echo {} > x; ln -s "$PWD/x" "$EVIDENCE_FILE"' }, "wrote nothing"],
  ["a failed line of setup", { setup: "false\ntrue", run: report(["a", true]) }, "setup exited 1"],
  ["a time-out", { run: "sleep 60", timeout_minutes: 0.005 }, "took longer than"],
])("%s is an infrastructure error, never a finding, and is torn down", async (_, settings, message) => {
  const project = scriptProject({ ...settings, teardown: TEARDOWN });
  const { outcome, reason, kept, steps } = await project.run();

  expect(reason).toContain(message);
  expect([outcome, steps[0]?.outcome, kept?.verdict, kept?.checks]).toEqual(["error", "error", "error", []]);
  expect(project.note("teardown")).toBe("down");
});

test("a server that setup starts lives through run, and neither it nor a daemon outlives the step", async () => {
  const daemon = `node -e 'const c = child_process.spawn("sleep", ["300"], { detached: true, stdio: "ignore" }); c.unref(); console.log(String(c.pid))'`;
  const project = scriptProject({
    setup: 'sleep 300 & echo $! > "$OUT/server"',
    run: `kill -0 $(cat "$OUT/server") && ${daemon} > "$OUT/daemon" && echo "$PWD" > "$OUT/folder"`,
    evidence: "exit-code",
  });

  expect((await project.run()).outcome).toBe("passed");
  expect([isAlive(project.note("server")), isAlive(project.note("daemon"))]).toEqual([false, false]);
  expect(existsSync(join(project.note("folder"), "../.."))).toBe(false);
});

test("a flood of output is capped to its start and end, and the log and text artifacts are scrubbed", async () => {
  const project = scriptProject({
    run: 'echo first; yes noise | head -c 50000000; echo; echo "last $DB_PASS" | tee "$ARTIFACTS_DIR/a b.json"',
    evidence: "exit-code",
    pass_env: ["DB_PASS"],
  });
  const { log, attachments } = await project.run({ env: { DB_PASS: "correct-horse" } });

  expect(log.length).toBeLessThan(1.1 * 2 ** 20);
  expect(log).toMatch(/^== run \(exit 0\)\nfirst\n[^[]+\[\d+ bytes left out\][^[]+last \[redacted\]\n/);
  expect(attachments[1]).toMatch(/^shop\/evidence\/trial\/[\d-]+-files-\w+\/1-a_b\.json\.txt$/);
  expect(readFileSync(join(project.state, attachments[1] ?? ""), "utf8")).toBe("last [redacted]\n");
});

test("an artifact keeps no secret, whatever its encoding", async () => {
  const wide = (width: number) => Buffer.from([..."is correct-horse"].join("\0".repeat(width - 1)));
  const after = (...bytes: number[]) => Buffer.concat([Buffer.from(bytes), wide(1)]);
  const saved = { "shift-jis": after(0x95, 0xd4), latin1: after(0xe9), utf16: wide(2), utf32: wide(4) };
  const project = scriptProject({
    run: 'cp "$OUT"/* "$ARTIFACTS_DIR"; cat "$OUT/utf16"',
    evidence: "exit-code",
    pass_env: ["DB_PASS"],
  });
  for (const [name, bytes] of Object.entries(saved)) writeFileSync(join(project.out, name), bytes);
  const { attachments } = await project.run({ env: { DB_PASS: "correct-horse" } });

  const kept = attachments.map((key) => readFileSync(join(project.state, key), "latin1"));
  expect(kept).toEqual(Array(5).fill(expect.stringContaining("is [redacted]")));
});

test("a variable arrives as its text under each of its names, runs nothing, and replaces no other", async () => {
  const run = 'printf "%s|" "$GOBLIN_VAR_FOCUS" "$FOCUS" "$focus" "$MODE" "$PATH" "$(ls)" > "$OUT/seen"';
  const project = scriptProject(
    { run, evidence: "exit-code", env: { MODE: "the step's" } },
    { formula: { vars: { focus: {}, mode: {}, PATH: { default: "/nowhere" }, bash_env: { default: "$(touch y)" } } } },
  );
  await project.run({ vars: { focus: '$(touch x); "' }, env: { FOCUS: "the host's" } });

  expect(project.note("seen")).toBe(`${'$(touch x); "|'.repeat(3)}the step's|${project.env.PATH}|a.txt|`);
});

test.each(["path", "node-options", "ld_preload", "cc", "cflags", "git_ssh_command", "java_tool_options", "pythonpath"])(
  "a variable called %s does not get the name that tools read",
  (name) => {
    const small = name.replace("-", "_");
    expect(scriptVariables({ [name]: "x", npm_config_script_shell: "x", https_proxy: "x" }).plain).toEqual({
      [small]: "x",
    });
  },
);

test("a script finds no secret of Goblin's in its environment or through git, whatever its name", async () => {
  const config = `formulas.run-protocol.with.snapshot.rpc = "MAINNET"
    [projects.other]
    repo = "acme/other"
    token = "OTHER_FORGE"
    formulas.run-protocol = {}
    formulas.run-red-team.with.attack.model_key = "REDTEAM"`;
  const run = '(env; git remote -v; git config --list) > "$OUT/seen"';
  const pass_env = ["OTHER_FORGE", "REDTEAM", "FORK"];
  const project = scriptProject({ run, evidence: "exit-code", pass_env }, { config });
  git(project.repo, ["remote", "add", "origin", "https://bot:hush-remote@forge.invalid/acme/shop.git"]);
  const keys = { ANTHROPIC_API_KEY: "hush-model-key", OTHER_FORGE: "hush-other", REDTEAM: "hush-red-team" };
  const nodes = { RPC_URL: "hush-node", MAINNET: "https://node.invalid/k", FORK: "https://node.invalid/k" };
  const copies = { COPY: "x hush-other", ETH_NODE: nodes.MAINNET };
  await project.run({ env: { ...keys, ...nodes, ...copies, MNEMONIC: "hush hush", COLOUR: "green" } });

  expect(project.note("seen")).toContain("COLOUR=green");
  expect(project.note("seen")).not.toContain("hush");
  expect(project.note("seen").match(/^.*node\.invalid/gm)).toEqual(["FORK=https://node.invalid"]);
});

test("the checkout is the commit, whole and with its history, and the user's own is left exactly as it was", async () => {
  const project = scriptProject(
    {
      run: '(./t.sh; cat a.txt; ls; git describe --tags; git status -s) > "$OUT/seen"; rm a.txt; git tag mine',
      evidence: "exit-code",
    },
    { files: { "a.txt": "committed\n", "t.sh": "echo ran\n", ".gitattributes": "t.sh export-ignore\n" } },
  );
  chmodSync(join(project.repo, "t.sh"), 0o755);
  commitFiles(project.repo, {});
  git(project.repo, ["tag", "v1"]);
  writeFiles(project.repo, { "a.txt": "edited\n", untracked: "" });
  const listing = () =>
    readdirSync(project.repo, { recursive: true }).map((path) => [
      path,
      statSync(join(project.repo, `${path}`)).ctimeMs,
    ]);
  const before = listing();

  expect((await project.run()).outcome).toBe("passed");
  expect(project.note("seen")).toBe("ran\ncommitted\na.txt\nt.sh\nv1");
  expect(listing()).toEqual(before);
});

test("a plain folder is copied without its ignored files", async () => {
  const project = scriptProject({ run: 'find . -type f | sort > "$OUT/seen"; rm src/a', evidence: "exit-code" });
  const repo = tempFolder({ "src/a": "", ".env": "", ".gitignore": ".env\n" });
  await project.run({ repo });

  expect(project.note("seen")).toBe("./.gitignore\n./src/a");
  expect(existsSync(join(repo, "src/a"))).toBe(true);
});

test("evidence that a script writes in its checkout counts, and a file that was already there never does", async () => {
  const write = `echo '{"verdict":"pass","runs":3}' > evidence/trial/2026-01-01.json`;
  const project = scriptProject(
    { run: `[ -z "$WRITE" ] || ${write}` },
    { files: { "evidence/trial/2026-01-01.json": '{"verdict":"pass","runs":3}\n' } },
  );

  expect((await project.run()).outcome).toBe("error");
  const { outcome, kept } = await project.run({ env: { WRITE: "1" } });
  expect([outcome, kept?.data]).toMatchObject(["passed", { report: { verdict: "pass", runs: 3 } }]);
  expect(project.evidenceFiles()).toHaveLength(2);
});

test("a plain command's own evidence file supplies its checks, and another category's does not", async () => {
  const write = (category: string) =>
    `mkdir -p evidence/${category}; EVIDENCE_FILE=evidence/${category}/2026-01-01.json; ${report([category, false])}`;
  const project = scriptProject({ run: `${write("trial")}; ${write("other")}; exit 1`, evidence: "exit-code" });

  expect((await project.run()).reason).toBe("1 of 1 check failed: trial.");
});

test("run-check runs the project's test command, and reads its JUnit report", async () => {
  const tests =
    'const { test } = require("node:test"); test("adds", () => {}); test("rounds", () => { throw new Error("1 < 2"); });';
  const command = "node --test --test-reporter=junit --test-reporter-destination=junit.xml";
  const project = scriptProject(
    {},
    { files: { "a.test.js": tests }, config: `formulas.run-check.with.check.run = "${command}"` },
  );
  const { outcome, kept } = await project.run({ formula: "run-check" });

  expect([outcome, kept?.category]).toEqual(["failed", "check"]);
  expect(kept?.checks).toEqual([
    { name: "rounds", passed: false, detail: expect.stringContaining("1 < 2") },
    { name: "adds", passed: true, detail: "" },
  ]);
});

test("run-check with no command says how to set one, with a goblin.toml or without", async () => {
  const message = /^[^\n]*Set with\.check\.run under [^\n]*formulas\.run-check[^\n]*$/;
  await expect(scriptProject({}).run({ formula: "run-check" })).rejects.toThrow(message);
  await expect(run({ formula: "run-check", cwd: tempFolder(), env: {} })).rejects.toThrow(message);
});

test("the documented heavy job runs, and the page shows the files that tests run", async () => {
  const [cwd, state] = [`${ROOT}docs/examples/heavy-job`, tempFolder()];
  const repo = tempFolder({ "evolve.mjs": readFileSync(`${cwd}/evolve.mjs`) });
  const env = { PATH: process.env.PATH };
  const result = await run({ formula: "run-evolution", config: "goblin.toml", cwd, repo, state, env });

  expect(readKept(state, result).kept).toMatchObject({ category: "evolution", verdict: "passed" });
  const page = readFileSync(`${ROOT}docs/experiments.md`, "utf8");
  const others = ["../webshop/goblin.toml", "../../../test/fixtures/script/evidence.json"];
  for (const file of ["goblin.toml", "formulas/run-evolution.toml", ...others]) {
    expect(page).toContain(readFileSync(`${cwd}/${file}`, "utf8"));
  }
});
