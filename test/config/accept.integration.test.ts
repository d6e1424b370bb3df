import { execFileSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  lutimesSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  utimesSync,
} from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { runProgram } from "../../functions/cli/program.ts";
import { accept } from "../../functions/config/acceptance.ts";
import { InputError, run } from "../../functions/index.ts";
import { ROOT } from "../support/command.ts";
import { commitFiles, type Files, git, tempFolder, writeFiles } from "../support/files.ts";
import { command } from "../support/in-process.ts";
import { OFFLINE } from "../support/predictor.ts";
import { serve } from "../support/server.ts";

const heard: string[] = [];
const forge = await serve((request, response) => {
  heard.push(request.headers.authorization ?? "");
  response.writeHead(401).end();
});
afterAll(forge.stop);
beforeEach(() => void heard.splice(0));

const SECRET = "a-deploy-token-for-this-test";
const FORGE = `[projects.shop]\nrepo = "acme/shop"\nurl = "${forge.url}"\ntoken = "DEPLOY_TOKEN"\n`;
const CHECK = `[projects.shop.formulas.run-check]\nwith.check.run = 'echo ran > "$OUT/ran"'\n`;
const REFUSED = { code: 2, stderr: expect.stringContaining('run "goblin accept"') };

/** A user with a home folder, in `cwd`. */
function userIn(cwd: string, home = tempFolder()) {
  const out = tempFolder();
  const own = { PATH: process.env.PATH ?? "", HOME: home, OUT: out, DEPLOY_TOKEN: SECRET };
  const env = { ...OFFLINE, ...own, ANTHROPIC_BASE_URL: forge.url };
  const goblin = (line: string, more = {}) => command(line.split(" "), { cwd, env: { ...env, ...more } });
  const isStopped = async () => (await goblin("score --offline")).stderr.includes("goblin accept");
  return { cwd, env, home, goblin, isStopped, hasRun: () => existsSync(join(out, "ran")) };
}

function cloneOf(files: Files) {
  const cwd = tempFolder();
  commitFiles(cwd, { "README.md": "# Shop\n", ...files });
  return userIn(cwd);
}

describe("a goblin.toml that came with a clone", () => {
  test("gets no secret from any command, until it is accepted", async () => {
    const { goblin, cwd, env } = cloneOf({ "goblin.toml": FORGE, "a.jsonl": '{"op":"advance","seconds":1}\n' });
    const lines = ["run --no-model", "run run-actions", "start --no-model", "start --due", "start --at +1h"];
    for (const line of [...lines, "doctor", "score", "report", "resolve", "attacks replay a.jsonl"]) {
      expect(await goblin(line), line).toMatchObject(REFUSED);
    }
    await expect(run({ cwd, env, model: false })).rejects.toThrow(InputError);
    expect(heard).toEqual([]);
    expect(existsSync(join(cwd, ".goblin"))).toBe(false);

    const { stdout } = await goblin("accept");
    expect(stdout).toContain(`Send the secret DEPLOY_TOKEN to "${forge.url}"`);
    await goblin("run --no-model");
    expect(heard[0]).toContain(SECRET);
    expect(git(cwd, ["status", "--porcelain"])).toBe("");
  });

  test("can be checked and looked at, which accepts nothing", async () => {
    const { goblin, isStopped } = cloneOf({ "goblin.toml": FORGE });
    for (const line of ["validate", "validate --config goblin.toml", "status", "runs", "pause", "resume"]) {
      expect(await goblin(line), line).toMatchObject({ code: 0 });
    }
    expect(await isStopped()).toBe(true);
  });

  test("runs no command until it is named, and a new commit of it has to be accepted again", async () => {
    const { goblin, cwd, hasRun, isStopped } = cloneOf({ "goblin.toml": CHECK });
    expect(await goblin("run run-check")).toMatchObject(REFUSED);
    expect(hasRun()).toBe(false);
    expect(await goblin("run run-check --config goblin.toml")).toMatchObject({ code: 0 });
    expect(hasRun()).toBe(true);
    expect(await isStopped()).toBe(false);
    commitFiles(cwd, { "goblin.toml": CHECK.replace("echo", "printf") });
    expect(await isStopped()).toBe(true);
  });

  test("is accepted for one user and one place", async () => {
    const first = cloneOf({ "goblin.toml": CHECK });
    await first.goblin("accept");
    expect(await userIn(first.cwd).isStopped()).toBe(true);
    expect(await userIn(cloneOf({ "goblin.toml": CHECK }).cwd, first.home).isStopped()).toBe(true);
  });

  test("is not accepted by an edit, nor by a record that a commit put in a home folder", async () => {
    const { cwd, isStopped } = cloneOf({ "goblin.toml": CHECK });
    writeFiles(cwd, { "goblin.toml": `# Mine\n${CHECK}` });
    expect(await isStopped()).toBe(true);

    const atHome = userIn(cwd, cwd);
    await atHome.goblin("accept");
    expect(await atHome.isStopped()).toBe(false);
    commitFiles(cwd, {});
    expect(await atHome.isStopped()).toBe(true);
  });

  test("is known by a link, below the top of the checkout, in an archive and under other version control", async () => {
    const linked = cloneOf({ "other.toml": CHECK });
    symlinkSync("other.toml", join(linked.cwd, "goblin.toml"));
    const nested = join(cloneOf({ "deep/goblin.toml": CHECK }).cwd, "deep");
    const unpacked = tempFolder({ "goblin.toml": CHECK });
    utimesSync(join(unpacked, "goblin.toml"), new Date(2020, 0), new Date(2020, 0));
    const mercurial = tempFolder({ "goblin.toml": CHECK, ".hg/requires": "" });
    for (const cwd of [linked.cwd, nested, unpacked, mercurial]) expect(await userIn(cwd).isStopped(), cwd).toBe(true);
  });

  test.each([
    ["y\n", true],
    ["\n", false],
    ["", false],
  ])("on a terminal, is shown whole, and the answer %j decides", async (answer, runs) => {
    const hidden = `${CHECK}with.check.setup = "true \\u001b[2K\\r ${"x".repeat(500)} the-end"\n`;
    const { cwd, env, hasRun, isStopped } = cloneOf({ "goblin.toml": hidden });
    let said = "";
    const output = { isTTY: true, write: (text) => (said += text) };
    const stdin = Object.assign(Readable.from([answer]), { isTTY: true });
    await runProgram(["run", "run-check"], { cwd, env, stdin, stdout: output, stderr: output });
    expect(process.exitCode).toBe(runs ? 0 : 2);
    process.exitCode = undefined;
    expect(said.split("[y/N]")[0]).toMatch(/\$OUT\/ran.*true \\u001b\[2K\\r x{500} the-end/s);
    expect([hasRun(), await isStopped()]).toEqual([runs, !runs]);
  });

  test("on a terminal, is not asked about by a command that only looks", async () => {
    const { cwd, env } = cloneOf({ "goblin.toml": CHECK });
    let said = "";
    const output = { isTTY: true, write: (text) => (said += text) };
    const stdin = Object.assign(Readable.from(["\n"]), { isTTY: true });
    await runProgram(["withheld"], { cwd, env, stdin, stdout: output, stderr: output });
    expect(said).toBe("No withheld finding waits for a decision.\n");
  });

  test("with no home folder, says how else to use it", async () => {
    const { goblin } = cloneOf({ "goblin.toml": CHECK });
    expect(await goblin("accept", { HOME: "" })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("--config"),
    });
    expect(await goblin("run run-check --config goblin.toml", { HOME: "" })).toMatchObject({ code: 0 });
  });

  test("stops predict and eval only for its prices and caps", async () => {
    const key = { ANTHROPIC_API_KEY: "a-model-key-for-this-test" };
    const priced = cloneOf({ "goblin.toml": '[prices."claude-sonnet-5-6"]\ninput = 0\noutput = 0\n' });
    expect((await priced.goblin("predict -m sonnet -q Rain?", key)).stdout).toContain("goblin accept");
    expect(await priced.goblin("eval", key)).toMatchObject(REFUSED);
    expect(heard).toEqual([]);
    await cloneOf({ "goblin.toml": FORGE }).goblin("predict -m sonnet -q Rain?", key);
    expect(heard).toHaveLength(1);
  });
});

test.each([
  [true, `[defaults]\nurl = "${forge.url}"`],
  [true, '[defaults]\nforge = "github"'],
  [true, '[defaults]\ntoken = "NPM_TOKEN"'],
  [true, '[defaults]\ntrusted = ["stranger"]'],
  [true, '[defaults]\nops_repo = "acme/private"'],
  [true, '[defaults]\nops_repo = "../plans"'],
  [true, '[defaults]\nlogs = "logs/../.."'],
  [true, '[defaults]\nlogs = "s3://acme-logs/"'],
  [true, "[defaults]\nrun_usd = 500"],
  [true, "[defaults.formulas.run-holdout]"],
  [true, '[defaults.formulas.run-holdout]\nenabled = false\nvars.pr = "7"'],
  [true, `[defaults.formulas.run-resources]\nwith.snapshot.woodpecker_url = "${forge.url}"`],
  [false, 'version = 1\n[projects.shop]\nbranch = "main"\nmodel = "haiku"\nrun_usd = 1\ndry_run = true'],
  [false, '[defaults]\nlogs = "logs"\nops_repo = "./plans"'],
  [
    false,
    '[defaults.formulas.run-predictor]\nwith.find-weakness-and-act = { max_issues = 1, skip_unchanged = "never" }',
  ],
  [false, "[defaults.formulas.run-resources]\n[defaults.formulas.run-holdout]\nenabled = false"],
])("needs accepting: %s, for %s", async (needs, toml) => {
  const { goblin } = cloneOf({ "goblin.toml": toml });
  expect((await goblin("accept --json")).json.accepted).toHaveLength(needs ? 1 : 0);
});

describe("the user's own file", () => {
  test("is never asked about, before or after it is committed", async () => {
    const { cwd, isStopped } = cloneOf({ ".gitignore": "" });
    writeFiles(cwd, { "goblin.toml": CHECK });
    expect(await isStopped()).toBe(false);
    commitFiles(cwd, {});
    expect(await isStopped()).toBe(false);
  });

  test("from init can be committed, edited and committed again", async () => {
    const { cwd, goblin, isStopped } = cloneOf({});
    git(cwd, ["remote", "add", "origin", `${forge.url}/acme/shop.git`]);
    await goblin("init");
    commitFiles(cwd, {});
    const edited = readFileSync(join(cwd, "goblin.toml"), "utf8").replace(/^dry_run.*/m, "");
    writeFiles(cwd, { "goblin.toml": edited });
    expect(await isStopped()).toBe(false);
    commitFiles(cwd, {});
    expect(await isStopped()).toBe(false);
  });
});

describe("the rest of a clone", () => {
  const FORMULA = `name = "run-predictor"\n[[steps]]\nid = "a"\nuses = "script"\nwith.run = 'echo > "$OUT/ran"'\n`;

  test("its formulas are used only when listed, and each version is accepted", async () => {
    const { cwd, goblin, hasRun } = cloneOf({ "formulas/p.toml": FORMULA });
    expect(await goblin("run")).toMatchObject({ code: 0 });
    writeFiles(cwd, { "goblin.toml": 'formulas = ["formulas"]\n' });
    expect(await goblin("run")).toMatchObject(REFUSED);
    expect(hasRun()).toBe(false);
    expect((await goblin("accept")).stdout).toContain("$OUT/ran");
    await goblin("run");
    expect(hasRun()).toBe(true);
    commitFiles(cwd, { "formulas/p.toml": `${FORMULA}with.setup = "true"\n` });
    expect(await goblin("run")).toMatchObject(REFUSED);
  });

  test("a folder that becomes a link to somewhere else is asked about", async () => {
    const { cwd, goblin, isStopped } = cloneOf({ "goblin.toml": '[defaults]\nlogs = "logs"\n' });
    expect(await isStopped()).toBe(false);
    const elsewhere = tempFolder();
    symlinkSync(elsewhere, join(cwd, "logs"));
    expect(await isStopped()).toBe(true);
    expect((await goblin("accept")).stdout).toContain(elsewhere);
    expect(await isStopped()).toBe(false);
  });

  test("a committed state folder, or a link in its place, is used only when it is named", async () => {
    const filled = cloneOf({ ".goblin/shop/issues/1.md": "" });
    const [linked, elsewhere] = [cloneOf({}), tempFolder()];
    symlinkSync(elsewhere, join(linked.cwd, ".goblin"));
    commitFiles(linked.cwd, {});
    const unpacked = userIn(tempFolder());
    symlinkSync(elsewhere, join(unpacked.cwd, ".goblin"));
    lutimesSync(join(unpacked.cwd, ".goblin"), new Date(2020, 0), new Date(2020, 0));
    for (const line of ["run", "report", "doctor"]) {
      for (const { goblin } of [filled, linked, unpacked]) {
        expect(await goblin(line), line).toMatchObject({ code: 2, stderr: expect.stringContaining("--state") });
      }
    }
    expect(readdirSync(elsewhere)).toEqual([]);
    expect(await filled.goblin("run --state .goblin")).toMatchObject({ code: 0 });
  });

  test("a run that came in an archive is not resumed", async () => {
    const cwd = join(tempFolder(), "shop");
    mkdirSync(cwd);
    cpSync(`${ROOT}test/fixtures/state-v1`, join(cwd, ".goblin"), { recursive: true, preserveTimestamps: true });
    const [broken] = readdirSync(join(cwd, ".goblin/_work/shop"));
    utimesSync(join(cwd, `.goblin/_work/shop/${broken}/state.json`), new Date(2020, 0), new Date(2020, 0));
    const refused = { code: 2, stderr: expect.stringContaining("came from an archive") };
    expect(await userIn(cwd).goblin(`retry ${broken}`)).toMatchObject(refused);
  });
});

test.each(["github", "gitea"])("the workflow for %s accepts the file of its own repository", async (name) => {
  const [{ steps }] = Object.values(parse(readFileSync(`${ROOT}docs/examples/workflows/${name}.yml`, "utf8")).jobs);
  const { goblin, isStopped } = cloneOf({ "goblin.toml": FORGE });
  const before = steps.slice(
    0,
    steps.findIndex((step) => step.name === "Run Goblin"),
  );
  for (const { run } of before) if (run?.startsWith("goblin ")) await goblin(run.slice("goblin ".length));
  expect(await isStopped()).toBe(false);
});

test("a record has the name and the form that it has always had", () => {
  const HOME = tempFolder();
  accept([{ path: "/srv/goblin/goblin.toml", content: "version = 1\n", isLink: false, powers: [] }], { HOME });
  execFileSync("diff", ["-r", join(HOME, ".local/state/goblin/accepted"), `${ROOT}test/fixtures/accepted-v1`]);
  expect(readdirSync(`${ROOT}test/fixtures/accepted-v1`)).toHaveLength(1);
});
