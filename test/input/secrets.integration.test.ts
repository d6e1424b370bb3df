import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { decodeText } from "../../functions/base/text.ts";
import { goblin } from "../support/command.ts";
import { checkConfig, exploit } from "../support/experiments.ts";
import { commitFiles, tempFolder, writeFiles } from "../support/files.ts";
import { command } from "../support/in-process.ts";
import { PACKAGE } from "../support/installed.ts";
import { startMessages, TEST_API_KEY, toolCall, toolCalls } from "../support/messages.ts";
import { FAULTY_FILES, plan } from "../support/plans.ts";
import { predictor } from "../support/predictor.ts";
import { scriptProject } from "../support/script.ts";

const model = await startMessages({ script: [] });
afterAll(() => model.close());

// Each holds this, so that any part of any of them is noticed.
const MARK = "Zq7x";
const OWN = `${MARK}"own${MARK}`;
const ENV = { SHORT_TOKEN: OWN, LONG_TOKEN: `${OWN}-longer-${MARK}` };
const SHAPED = `ghp_${MARK.repeat(9)}`;
const KEY_LINES = `${MARK.repeat(16)}\n`.repeat(25);
const KEY_END = `${KEY_LINES}${MARK}==\n-----END ${"PRIVATE"} KEY-----\n`;
const BASIC = btoa(`bot:${OWN}`);
const PLANTED = `${ENV.LONG_TOKEN} ${SHAPED} ${JSON.stringify(OWN)} ${BASIC} ${TEST_API_KEY}`;
const LEAK = new RegExp(`.{0,40}(?:${MARK}|${BASIC.slice(8, 18)}|${TEST_API_KEY}).{0,20}`);

const SCRIPT = `env; cat leak.txt >&2
cp leak.txt wide.txt "$ARTIFACTS_DIR"
cp report.json "$EVIDENCE_FILE"
exit 1`;

const FILES = {
  ...FAULTY_FILES,
  ".env": `PLAIN=${MARK}`,
  "README.md": `# Shop\n\n${PLANTED}\n`,
  "leak.txt": `${PLANTED}\n`,
  "wide.txt": Buffer.from(`\ufeff${PLANTED}`, "utf16le"),
  "bundle.js": `${"x ".repeat(300)}${SHAPED}${" ".repeat(80)}needle ${"x ".repeat(300)}`,
  "check.sh": SCRIPT,
  "report.json": JSON.stringify({
    summary: PLANTED,
    checks: [{ name: "refunds are paid once", passed: false, detail: PLANTED }],
    [SHAPED]: { password: MARK.repeat(5) },
  }),
  "evidence/smoke/2026-12-01.json": JSON.stringify({ verdict: "failed", detail: SHAPED }),
};

test("no planted secret reaches a prompt, an issue, a comment, the page, a log line or the store", async () => {
  const repo = tempFolder();
  const commit = commitFiles(repo, FILES, { message: `Deploy with ${PLANTED}` });
  const cwd = tempFolder({
    "goblin.toml": `[projects.shop]\nlogs = "logs"\n${checkConfig()}`,
    "logs/agent.log": `${PLANTED}\n`,
    "logs/rotated.log": KEY_END,
  });
  const state = join(cwd, ".goblin");
  const typed = "shop/issues/1.md";
  writeFiles(state, { [typed]: `---\ntitle: Use ${SHAPED}\n---\n${PLANTED}\n## Comment\n${PLANTED}` });
  const lines: string[] = [];
  const note = (...said: unknown[]) => void lines.push(JSON.stringify(said));
  const env = { ...ENV, ...model.env, PATH: process.env.PATH ?? "" };
  const reading = toolCalls(
    ...["leak.txt", "wide.txt", ".env"].map((path) => ["read_file", { path }]),
    ["search_files", { pattern: "needle|ghp_x|longer" }],
    ["list_commits"],
    ["read_commit", { id: commit }],
    ["read_issue", { number: 1 }],
    ["read_log", { name: "agent.log" }],
    ["read_log", { name: "rotated.log" }],
    ["read_evidence", { name: "evidence/smoke/2026-12-01.json" }],
  );
  const { play } = predictor(model, { cwd, repo, project: "shop", env, log: { info: note, warn: note } });
  // A model that has never seen a secret may still come up with one.
  const result = await play([reading, plan({ ...exploit(), theory: `It uses ${PLANTED}.` })]);
  const page = await command(["report"], { cwd, env });

  const results = model.requests.at(-1)?.toolResults ?? [];
  expect(results.filter(({ text }) => !text.includes("[redacted]"))).toMatchObject([
    { text: expect.stringContaining("credentials") },
  ]);
  const stored = readdirSync(state, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name).slice(state.length + 1))
    .filter((name) => name !== typed)
    .map((name) => [name, decodeText(readFileSync(join(state, name))).replaceAll("\0", "")]);
  const scrubbed = stored.filter(([, text]) => text.includes("[redacted]")).map(([name]) => name);
  for (const place of [/report\.html/, /issues\/2\.md/, /issues\/3\.md/, /output\.log/, /wide\.txt/, /check\/.*json/]) {
    expect(scrubbed).toContainEqual(expect.stringMatching(place));
  }
  const everything = [
    ...stored,
    ...[...model.requests, ...model.opinions].map(({ raw }) => ["a prompt", raw]),
    ["the log", lines.join("\n")],
    ["the result", JSON.stringify([result, page])],
  ];
  expect(lines).not.toEqual([]);
  expect(everything.flatMap(([name, text]) => LEAK.exec(text)?.map((found) => `${name}: ${found}`) ?? [])).toEqual([]);
});

test("what a script prints of a secret is redacted, however it came by it and whatever its name", async () => {
  const home = tempFolder({ notes: "oak elm fir\nopen sesame\nhush-other-forge\n" });
  const config = '[projects.other]\nrepo = "acme/other"\ntoken = "OTHER"';
  const run = `echo "db=$DB_PWD given=$LICENCE colour=$COLOUR"; cat "$NOTES"; exit 1`;
  const project = scriptProject({ run, evidence: "exit-code", pass_env: ["LICENCE"] }, { config });
  const secrets = { DB_PWD: "horse staple", MNEMONIC: "oak elm fir", APIKEY: "open sesame", OTHER: "hush-other-forge" };
  const { log } = await project.run({
    env: { ...secrets, LICENCE: "hunter2", COLOUR: "greenish", NOTES: `${home}/notes` },
  });
  expect(log).toContain(`db= given=[redacted] colour=greenish\n${"[redacted]\n".repeat(3)}`);
});

const NPM = `npm_${MARK.repeat(9)}`;
const checkWith = (setting: string) =>
  `[projects.shop]\nrepo = "acme/shop"\nurl = "https://forge.invalid"\n[projects.shop.formulas.run-check]\nwith.check.run = "true"\n${setting}\n`;

test("validate, run and cdk synth refuse a secret in goblin.toml, name the right way and do not repeat it", async () => {
  const cwd = tempFolder({ "goblin.toml": checkWith(`with.check.env.NPM_TOKEN = "${NPM}"`) });
  const app = [join(PACKAGE, "dist/infra/app.js")];
  const synth = spawnSync(process.execPath, app, { cwd, env: { CDK_OUTDIR: "out" }, encoding: "utf8" });
  const ends = [
    await goblin(["validate"], { cwd }),
    await goblin(["run", "run-check", "--config", "goblin.toml"], { cwd }),
    { ...synth, code: synth.status },
  ];
  for (const { code, stdout, stderr } of ends) {
    const said = (stdout + stderr).replace(/\s+/g, " ");
    expect(said).toMatch(/goblin\.toml:6:.*"NPM_TOKEN" holds what looks like a secret.*pass_env = \["NPM_TOKEN"\]/);
    expect(said).not.toContain(MARK);
    expect(code).toBeGreaterThan(0);
  }
  expect(existsSync(join(cwd, "out/Goblin.template.json"))).toBe(false);
});

test.each([
  ["a command", "goblin.toml", checkWith(`with.check.setup = "npm config set _authToken ${NPM}"`), 6],
  ["a list", "goblin.toml", checkWith(`with.check.artifacts = [\n"out",\n"${NPM}"]`), 8],
  ["a formula's variable", "own.toml", `name = "own"\n[vars.api_key]\ndefault = "${MARK.repeat(6)}"`, 3],
  ["a formula's step", "own.toml", `name = "own"\n[[steps]]\nid = "a"\nuses = "script"\nwith.run = "use ${NPM}"`, 5],
])("so is one in %s", async (_place, name, text, line) => {
  const { stdout, stderr } = await command(["validate", name], { cwd: tempFolder({ [name]: text }) });
  expect(stdout + stderr).toMatch(new RegExp(`${name}:${line}:.*looks like a secret`));
  expect(stdout + stderr).not.toContain(MARK);
});

test("a setting that is about a secret, or a test's own password, is valid", async () => {
  const env = 'with.check.env = { TOKEN_URL = "https://auth.invalid/token", POSTGRES_PASSWORD = "postgres" }';
  const { code } = await command(["validate"], { cwd: tempFolder({ "goblin.toml": checkWith(env) }) });
  expect(code ?? 0).toBe(0);
});

test("a model's reply that is nested too deeply ends the run with that reason", async () => {
  const { play } = predictor(model, { repo: tempFolder(FAULTY_FILES) });
  const result = await play([toolCall("read_file", { path: JSON.parse("[".repeat(200) + "]".repeat(200)) })]);
  expect(result).toMatchObject({ outcome: "error", reason: expect.stringContaining("more than 100 levels deep") });
});
