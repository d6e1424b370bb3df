import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { citationVerifier } from "../../functions/features/predictor/check/citations.ts";
import { titlesOf } from "../leads/project.ts";
import { commitFiles, git, tempFolder } from "../support/files.ts";
import { toolCalls } from "../support/messages.ts";
import { plan } from "../support/plans.ts";
import { openRepo, sourcesOf } from "./check/harness.ts";
import { scenes } from "./scene.ts";

const scene = scenes();
const SHIFT_JIS = Buffer.from("95d48be08fe38cc0", "hex");
const POINTER = `version https://git-lfs.github.com/spec/v1\noid sha256:${"0".repeat(64)}\nsize 9\n`;
const TOKEN = `ghp_${"a1B2c3".repeat(6)}`;

function withSubmodule(files, at: string) {
  const folder = tempFolder();
  const commit = commitFiles(folder, files);
  git(folder, ["update-index", "--add", "--cacheinfo", `160000,${commit},${at}`]);
  git(folder, ["commit", "-qm", "Add a submodule"]);
  return folder;
}

test.each([
  ["a Shift-JIS file", SHIFT_JIS, "返金上限", "may occur in src/refund.txt"],
  ["a Git LFS pointer", POINTER, "返金上限", "may occur in src/refund.txt"],
  ["a secret that the model saw redacted", TOKEN, "ghp_", "is at src/refund.txt:1"],
])("%s proves no absence, and a picture is no obstacle", async (_, content, quote, fault) => {
  const files = { "src/refund.txt": content, "web/a.js": "a", "web/logo.png": SHIFT_JIS };
  const verify = citationVerifier(await sourcesOf({ files }), []);
  expect(await verify({ source: "search", ref: "**", quote })).toEqual({ fault: expect.stringContaining(fault) });
  expect(await verify({ source: "search", ref: "web", quote })).toMatchObject({ source: "search" });
});

test("nothing is absent from a scope that reaches into a submodule", async () => {
  const main = await openRepo(withSubmodule({ "lib/a.js": "a", "src/b.js": "b" }, "lib/shared"));
  const verify = citationVerifier(await sourcesOf({ main }), []);
  const holds = async (source, ref: string) => !("fault" in (await verify({ source, ref, quote: "refund" })));
  for (const ref of ["**/*.js", "lib/**/*.js", "{src,lib/shared/x}"])
    expect(await holds("search", ref), ref).toBe(false);
  for (const ref of ["*.test.js", "lib/*/a.test.js"]) expect(await holds("absent", ref), ref).toBe(false);
  for (const ref of ["src", "lib/*.js"]) expect(await holds("search", ref), ref).toBe(true);
  for (const ref of ["SECURITY.md", "lib/*.test.js"]) expect(await holds("absent", ref), ref).toBe(true);
});

test("the tools say what they did not read, and the maintainer hears of a plan that was not", async () => {
  const logs = tempFolder({ "agent.log": Buffer.concat([Buffer.from("refused "), SHIFT_JIS]) });
  const files = { "VISION.md": SHIFT_JIS, "evidence/a/2026-12-25.json": SHIFT_JIS };
  const { play, model } = await scene({ files, project: `logs = "${logs}"` });
  const warnings: string[] = [];
  const calls = toolCalls(
    ["read_file", { path: "VISION.md" }],
    ["search_files", { pattern: "返金上限" }],
    ["read_evidence", { name: "evidence/a/2026-12-25.json" }],
    ["read_log", { name: "agent.log" }],
  );
  await play([calls, plan()], { log: { info() {}, warn: (message: string) => void warnings.push(message) } });
  expect(model.requests[1].toolResults.map(({ text }) => text)).toEqual([
    expect.stringContaining("not UTF-8"),
    expect.stringContaining("could not be searched, such as VISION.md"),
    expect.stringContaining("was not read"),
    expect.stringMatching(/were not read.*\nrefused /),
  ]);
  expect(warnings).toEqual([expect.stringMatching(/^VISION.md was not read.*UTF-8/)]);
});

test("an issue file that does not decode is named, and stays as it was saved", async () => {
  const { play, tracker, state } = await scene();
  await tracker.createIssue({ title: "Refunds", body: "", labels: [] });
  const path = join(state, "shop/issues/1.md");
  appendFileSync(path, SHIFT_JIS);
  const saved = readFileSync(path);
  const message = `${path} is not UTF-8 text. Save it as UTF-8.`;
  expect(await play([plan()])).toMatchObject({ outcome: "error", reason: expect.stringContaining(message) });
  await expect(tracker.createComment(1, "News")).rejects.toThrow(message);
  expect(readFileSync(path)).toEqual(saved);
});

const workflow = (step: string) => `on: push\njobs:\n  a:\n    steps:\n      - run: ${step}\n`;
const TEST = 'test("a", () => {});\n';

// Each gives a lead when the last file is read.
test.each([
  ["package.json", { ".github/workflows/a.yml": workflow("npm run check"), "a.test.js": TEST }, "{}"],
  ["a.test.js", { ".github/workflows/a.yml": workflow("node --test a.test.js"), "b.test.js": TEST }, TEST],
  ["web/package.json", { "package.json": "{}", "AGENTS.md": "Run `npm run check:all`." }, "{}"],
  [".gitignore", { "evidence/smoke/.gitkeep": "" }, "dist\n"],
  ["pyproject.toml", { ".python-version": "3.7\n" }, "[project]\n"],
  [".github/workflows/a.yml", { ".nvmrc": "14\n" }, workflow("true")],
])("no lead rests on what %s lacks, when it was not read", async (path, files, text) => {
  expect(await titlesOf({ ...files, [path]: text })).toHaveLength(1);
  expect(await titlesOf({ ...files, [path]: Buffer.concat([Buffer.from(text), SHIFT_JIS]) })).toEqual([]);
});

test("a .gitignore that was not read may ignore a removed path", async () => {
  const folder = tempFolder();
  commitFiles(folder, { "lib/local.json": "{}", "lib/a.js": "", "AGENTS.md": "See `lib/local.json`." });
  commitFiles(folder, { "lib/local.json": null });
  expect(await titlesOf(folder)).toHaveLength(1);
  commitFiles(folder, { ".gitignore": SHIFT_JIS });
  expect(await titlesOf(folder)).toEqual([]);
});

test("a script in a submodule may run any test", async () => {
  const files = { ".github/workflows/a.yml": workflow("npm ci && ./tools/check.sh"), "a.test.js": TEST };
  expect(await titlesOf(withSubmodule(files, "other"))).toHaveLength(1);
  expect(await titlesOf(withSubmodule(files, "tools"))).toEqual([]);
});

test("the searches of files and of issues answer a right guess at a secret as they answer a wrong one", async () => {
  const { play, model, tracker } = await scene({ files: { "src/key.js": `const key = "${TOKEN}";\n` } });
  await tracker.createIssue({ title: "Leak", body: TOKEN, labels: [] });
  const guessing = (guess: string): [string, unknown][] => [
    ...[guess, `${guess}|redacted`, `key = "(${guess}|\\[)`].map((pattern) => ["search_files", { pattern }]),
    ["list_issues", { words: guess }],
  ];
  await play([toolCalls(...guessing("ghp_a1"), ...guessing("ghp_z9")), plan()]);
  const answers = model.requests[1].toolResults.map(({ text }) => text);
  expect(answers.slice(0, 4)).toEqual(answers.slice(4));
  expect(answers[1]).toContain('src/key.js:1: const key = "[redacted]";');
});
