import { join } from "node:path";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { pack } from "tar-stream";
import { expect, onTestFinished, test } from "vitest";
import {
  parseFrontMatter,
  parseThread,
  readIssueFile,
  renderBody,
} from "../../functions/adapters/forge/folder/issue-file.ts";
import { readArchive } from "../../functions/adapters/repo/hosted.ts";
import { pathMatcher } from "../../functions/adapters/repo/match.ts";
import { Pack } from "../../functions/adapters/repo/pack.ts";
import { packedRepo } from "../../functions/adapters/repo/packed-repo.ts";
import { jsonObjectsIn } from "../../functions/agent/answer.ts";
import { InputError } from "../../functions/base/errors.ts";
import { Redactor } from "../../functions/base/redact.ts";
import { lineFinder } from "../../functions/base/toml.ts";
import { readCi } from "../../functions/features/leads/ci-commands.ts";
import { parseTree } from "../../functions/features/leads/done-objectives.ts";
import { SUITES } from "../../functions/features/leads/unrun-tests.ts";
import { parseAttack } from "../../functions/features/red-team/attack.ts";
import { commandsIn } from "../../functions/features/red-team/export.ts";
import { readRequest } from "../../functions/issues/action.ts";
import { code, inertText } from "../../functions/issues/inert.ts";
import { readMarker, withMarker } from "../../functions/issues/marker.ts";
import { readReport } from "../../functions/jobs/reports/read.ts";
import { MAX_JSON_VALUES, MAX_REPORTED_CHECKS } from "../../functions/jobs/reports/report.ts";
import { tempFolder } from "../support/files.ts";
import { historyOf } from "../support/history.ts";
import { filesOf, leadsIn, lockedIn, type Texts, times, workflow } from "./repository-files.ts";

// Nothing here is timed. The inputs are of a size at which time that grows with its square would take many minutes.

const many = (unit: string, length = 1_000_000) => unit.repeat(length / unit.length);
const nested = (open: string, close: string) => open.repeat(10_000) + close.repeat(10_000);
const report = (text: string) => readReport(Buffer.from(text));
const issueFile = (text: string) => readIssueFile(join(tempFolder({ "1.md": text }), "1.md"), 1);
const request = (body: string, title = "") => [...historyOf([{ title, body }]).entries.values()].map(readRequest)[0];

async function repoOf(files: Record<string, string>) {
  const repo = await Pack.build(tempFolder(), async (filled) => {
    for (const [path, text] of Object.entries(files)) filled.add(path, Buffer.from(text));
    return packedRepo({ commit: "c", pack: filled });
  });
  onTestFinished(() => repo.close());
  return repo;
}

const PIECES = [
  ...[
    "---\n",
    "```yaml\n",
    "formula: ",
    "vars:\n",
    "title: ",
    "  ",
    "\t",
    "\n",
    "\r",
    ": ",
    "- ",
    "&a ",
    "*a",
    "!!",
    "? ",
  ],
  ...["## Objective: ", "- [x] ", "Status: DONE", "<!--", "-->", "<!-- goblin:v1 ", "## Comment", "Dismissed", "#7"],
  ...["{", "}", "[", "]", "(", ")", "|", ",", "*", "**/", "\\", '"', "'", "$", "`", "<<E", "a", "z-a", "\0", "\ud800"],
  ...['{"op":"send"', '"to":"A"', "cast send ", "__proto__", "<!-- To comment, write below this line. -->"],
];
const text = fc.array(fc.constantFrom(...PIECES), { maxLength: 12 }).map((pieces) => pieces.join(""));
const holds = (property: (typed: string) => void) => fc.assert(fc.property(text, property), { seed: 9, numRuns: 300 });

test.each<[string, (typed: string) => unknown]>([
  ["a prerequisite tree", (typed) => parseTree(`## Objective: a\n${typed}`)],
  ["an action", (typed) => request(`---\nformula: a\n${typed}\n---`, `action: test prediction #1 ${typed}`)],
  ["triage", (typed) => historyOf([{ title: "a", body: typed, labels: ["prediction/backlog"], comments: [typed] }])],
  ["a folder issue", (typed) => parseFrontMatter(`---\ntitle: a\n${typed}\n---\n`, "1.md")],
  ["a glob", (typed) => pathMatcher(typed)("a/z.js")],
  ["an attack", (typed) => parseAttack({ name: "a.jsonl", text: typed })],
  ["a shell log", (typed) => [...commandsIn(typed, new Map())]],
])("any text as %s is read, or refused with a message", (_what, read) => {
  holds((typed) => {
    try {
      read(typed);
    } catch (error) {
      expect(error).toBeInstanceOf(InputError);
    }
  });
});

test("no text hides the marker after it, starts a comment in a folder issue, or ends a model's JSON early", () => {
  holds((typed) => {
    const marker = { type: "prediction", runId: "r", key: typed };
    expect(readMarker(withMarker(typed, marker))).toEqual(marker);
    expect(parseThread(renderBody(typed)).comments).toEqual([]);
    const json = JSON.stringify({ typed });
    expect(jsonObjectsIn(`So: ${json}.`)).toEqual({ objects: [{ start: 4, end: 4 + json.length }] });
  });
});

test.each([
  ["JSON", `{"a":${nested("[", "]")}}`],
  ["Playwright's JSON", `{"config":{},"suites":[${nested('{"title":"a","suites":[', "]}")}]}`],
  ["XML", nested("<testsuite>", "</testsuite>")],
])("deep %s in a report is refused", (_what, deep) => {
  expect(() => report(deep)).toThrow("is nested more than 100 levels deep");
});

test("a report that is within its bytes, but would not fit in memory, is refused", () => {
  const tests = (count: number) => `<testsuite>${"<testcase/>".repeat(count)}</testsuite>`;
  expect(() => report(tests(MAX_REPORTED_CHECKS + 1))).toThrow("has more than 500,000 checks");
  expect(() => report(`{"checks":[${"1,".repeat(MAX_REPORTED_CHECKS)}1]}`)).toThrow("has more than 500,000 checks");
  expect(() => report(`[${"{},".repeat(MAX_JSON_VALUES / 2)}1]`)).toThrow("has more than 3,000,000 values");
  expect(report(JSON.stringify({ summary: many('[\\",', 1000) })).summary).toHaveLength(1000);
});

test("a suite's long name is not copied whole into each of its tests", () => {
  const { checks } = report(`<testsuite name="${many("a", 100_000)}">${'<testcase name="b"/>'.repeat(50)}</testsuite>`);
  expect(new Set(checks.map(({ name }) => name.length))).toEqual(new Set([2004]));
});

test("a 1 MB issue is read, and front matter that is long or deep is refused", () => {
  expect(issueFile(`---\ntitle: a\n---\n${many("# Comment\nx\n", 600_000)}`).comments).toHaveLength(50_000);
  expect(issueFile(`---\ntitle: a\n---\n# Comment\n${many("x")}`).comments[0]?.body).toHaveLength(1_000_000);
  expect(() => issueFile(`---\ntitle: a\n${many("k: v\n")}---\n`)).toThrow(
    "1.md:1: Its front matter is longer than 20,000 characters",
  );
  expect(request(`---\nformula: ${many("[", 5000)}\n---`)).toEqual({ fault: expect.stringContaining("too deeply") });
  expect(request(`---\n${many("\n")}---`)).toEqual({ fault: expect.stringContaining("names no formula") });
});

test("long runs of one piece stall neither the sanitiser nor a reader of a repository's files", async () => {
  expect(code(many("` ", 400_000))).toHaveLength(400_005);
  expect(inertText(many("`a` ", 200_000))).toHaveLength(199_999);
  expect(parseTree(`# Objective: a\n- [x]${many(" ")}\u2028a\u2028\n#${many(" ")}\u2028a\u2028`)).toHaveLength(1);
  expect(SUITES.filter(({ declaresTest }) => declaresTest.test(many("\n")))).toEqual([]);
  const keys = Array.from({ length: 5000 }, (_, nth) => `k${nth} = 1\n`).join("");
  expect(lineFinder(`[${many("a", 500_000)}]\n${keys}`)([many("a", 500_000), "k4999"])).toBe(5001);
  const workflow = `on: push\njobs:\n  - run: ${many("cargo ")}`;
  expect(await readCi(await repoOf({ ".github/workflows/ci.yml": workflow }), () => false)).toBeUndefined();
});

const PNPM = "lockfileVersion: '9.0'\n";
const UV = `[[package]]\nname = "a"\nsource = {}\ndependencies = [${'{name="a"},'.repeat(5)}]\n`;

test.each<[string, string, () => string, string | RegExp]>([
  ["Gemfile.lock", "one long version", () => `GEM\n    a (1${many("a")}`, /^0 packages$/],
  ["uv.lock", "one name over and over", () => UV.repeat(50_000), /^0 packages$/],
  ["Cargo.lock", "one long key", () => `${many("a.", 4_000_000)}a = 1`, "an entry is longer than 1024 KiB"],
  ["pnpm-lock.yaml", "one long list", () => `${PNPM}a: [${many("b,")}]`, "an entry is longer than 256 KiB"],
  ["pnpm-lock.yaml", "aliases", () => `${PNPM}a: &a b\nc: [${many("*a,", 3000)}]`, "could not be parsed"],
  ["package-lock.json", "millions of objects", () => `[${many("{},", 6_000_000)}{}]`, "more than 1,500,000 values"],
  ["package-lock.json", "a deep tree", () => nested('{"dependencies":{"a":', "}}").replace(":}", ":{}}"), "100 deep"],
  ["composer.lock", "only faults", () => `{"packages":[${many("1,", 2_000_000)}1]}`, "could not be parsed: 0: "],
  ["requirements.txt", "a long name", () => `${many("a-")}a==1\nb==1`, /^1 packages.*1 package too long in name/],
  ["requirements.txt", "too many packages", () => times(200_001, (nth) => `a==${nth}\n`), /^200000 .*read in part/],
])("nor a %s of %s", async (path, _what, text, answer) => {
  expect(await lockedIn({ [path]: text() })).toMatch(answer);
});

test("lock files that are too much for one check together are a gap, and smaller ones are still read", async () => {
  for (const large of [many("\n", 800_000), many("#", 33 * 2 ** 20)]) {
    expect(await lockedIn({ "yarn.lock": large, "a/yarn.lock": large, "a/b/requirements.txt": "a==1" })).toMatch(
      /^1 packages\. a\/yarn.lock was not read.*`under`\.$/,
    );
  }
});

const GONE = "docs-name-removed-paths";
const UNRUN = "tests-not-in-ci-javascript";
const A_TEST = { "a.test.js": "test()" };
const lines = (count: number, make: (nth: number) => string) =>
  Array.from({ length: count }, (_, line) => times(500, (nth) => `${make(line * 500 + nth)} `));

test.each<[string, () => Texts, string[]]>([
  [
    "a version of endless digits",
    () => ({ ".tool-versions": `node ${many("1", 100_000)}!\nnode 8` }),
    ["end-of-life-node-js-8"],
  ],
  ["a pin on every line", () => ({ ".nvmrc": many("8\n", 290_000) }), ["end-of-life-node-js-8"]],
  ["expressions that never close", () => workflow(many("go-version:${{ ", 3_000_000)), []],
  ["docs of line separators", () => filesOf(10, (nth) => `docs/${nth}.md`, many("\u2028", 99_000)), []],
  [
    "a path 20,000 folders deep",
    () => ({ [`docs/${many("a/", 40_000)}a.md`]: "[a](b.md)", "README.md": "[a](b.md)" }),
    [GONE],
  ],
  [
    "an ignore rule that backtracks",
    () => ({ ".gitignore": `${many("**/?/", 150)}b`, "README.md": `[a](${many("a/", 40)}c)` }),
    [],
  ],
  ["an ignore rule too long to compile", () => ({ ".gitignore": many("*a", 60_000), "README.md": "[a](b.md)" }), []],
  [
    "many scripts, and many words that may call one",
    () => ({
      ...A_TEST,
      "package.json": `{"scripts":{${times(19_000, (nth) => `"s${nth}":"a",`)}"a":"a"}}`,
      ...workflow(...lines(100, (nth) => `npm w${nth}`)),
    }),
    [UNRUN],
  ],
  [
    "many files of one name, and many mentions of it",
    () => ({
      ...A_TEST,
      ...filesOf(20_000, (nth) => `f${nth}/a.sh`, "a"),
      ...workflow("npm ci", ...lines(100, (nth) => `g${nth}/a.sh`)),
    }),
    [UNRUN],
  ],
  [
    "many tests, and many globs",
    () => ({
      ...filesOf(2000, (nth) => `${nth}.test.js`, "test()"),
      ...workflow(...lines(20, (nth) => `*a${nth}`).map((globs) => `npm x jest 1.test.js ${globs}`)),
    }),
    [],
  ],
])("nor do the leads stall or crash on %s", async (_what, files, keys) => {
  expect(await leadsIn(files(), tempFolder())).toEqual(keys);
});

test("nor the redactor", () => {
  const redactor = new Redactor();
  for (const unit of ["token ", "token=", "eyJaaaaaaaa-", "://a:", "a\n-----END PRIVATE KEY"]) {
    expect(redactor.redact(`${many(unit, 100_000)}\nend`)).toMatch(/\nend$/);
  }
  expect(redactor.redact(`ghp_${many("a", 10_000_000)}`)).toBe("[redacted]");
});

test("a line that a large pattern would take minutes over is reported as not searched", async () => {
  const repo = await repoOf({ "long.txt": many("ab"), "short.txt": "ab\n" });
  const result = await repo.search({ pattern: "[ab]*a[ab]{999}[ab]{999}[cd]", limit: 1 });
  expect(result).toMatchObject({ matches: [], filesSearched: 1, unsearched: ["long.txt"] });
});

test("a gzip bomb that is one large file is passed over as it streams", async () => {
  const tar = pack();
  const entry = tar.entry({ name: "shop/bomb.txt", size: 64 * 2 ** 20 });
  entry.on("error", () => {}).write(Buffer.alloc(512));
  const { value: header } = await tar[Symbol.asyncIterator]().next();
  const zeros = gzipSync(Buffer.alloc(2 ** 20));
  const archive = [gzipSync(header.subarray(0, 512)), ...Array(64).fill(zeros), gzipSync(Buffer.alloc(1024))];
  const seen: string[] = [];
  await readArchive(Readable.from(archive), {
    add: (path) => seen.push(`read ${path}`),
    withhold: (path, { reason }) => seen.push(`${path} is ${reason}`),
  });
  expect(seen).toEqual(["bomb.txt is larger than 4 MB"]);
});
