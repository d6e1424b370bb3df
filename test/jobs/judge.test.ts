import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { EVIDENCE_FILE, jobResultSchema } from "../../functions/adapters/sandbox/job.ts";
import { scriptAttemptSchema } from "../../functions/features/script/record.ts";
import { scriptSettings } from "../../functions/features/script/settings.ts";
import { offersSchema, READS_FOCUS } from "../../functions/features/script/sharing.ts";
import { readReportFiles, readResult } from "../../functions/jobs/files.ts";
import { judge, MAX_CHECKS } from "../../functions/jobs/judge.ts";
import { readReport } from "../../functions/jobs/reports/read.ts";

const fixture = (name: string) => readFileSync(`test/fixtures/script/${name}`, "utf8");
const JUNIT = fixture("junit.xml");
const checksOf = (content: string | Buffer) => readReport(Buffer.from(content)).checks;

function judged(code: number | null, reports: Record<string, string | object> = {}, settings = {}) {
  const result = jobResultSchema.parse(JSON.parse(fixture("result-v1.json")));
  result.commands = [{ name: "run", code, lastLines: "the end" }];
  const files = Object.entries(reports).map(([name, content]) => ({
    name,
    content: Buffer.from(typeof content === "string" ? content : JSON.stringify(content)),
  }));
  return judge({
    result,
    files,
    settings: scriptSettings.parse({ run: "x", ...settings }),
    category: "a",
    redact: String,
  });
}

test("JUnit's tests are checks, skipped ones apart, however the file was saved", () => {
  const expected = [
    { name: "tests.cart › adds <2> €", passed: true, detail: "" },
    { name: "tests.cart › rounds", passed: false, detail: "1 & 2\nat <a> &amp;" },
    { name: "pytest › inner › 007", passed: false, detail: "boom", doubt: "broken" },
  ];
  const windows = `\ufeff${JUNIT.replaceAll("\n", "\r\n")}`;
  for (const saved of [JUNIT, windows, Buffer.from(windows, "utf16le")]) expect(checksOf(saved)).toEqual(expected);
});

test("a JUnit file that is cut anywhere, or whose tags do not nest, is never read as one with fewer tests", () => {
  const whole = JUNIT.trim();
  for (let length = 1; length < whole.length; length++) expect(() => checksOf(whole.slice(0, length))).toThrow();
  const unclosed = '<testsuite>\n<testcase name="a"><testcase name="b"/>\n</testsuite>';
  expect(() => checksOf(unclosed)).toThrow("is not well-formed XML (line 3)");
});

test.each([
  ["was written over a longer one", '<testsuite/>ase><testcase name="old"><failure/></testcase></testsuite>'],
  ["has a second root", '<testsuite></testsuite><testcase name="old"/>'],
  ["closes a test twice", '<testsuite><testcase name="a"/><failure>x</failure></testcase></testsuite>'],
  ["closes its suite twice", "<testsuite></testsuite></testsuite>"],
])("nor is one that %s", (_how, xml) => {
  expect(() => checksOf(xml)).toThrow("is not well-formed XML");
});

test("JUnit's text is read as Java and .NET escape it", () => {
  const failure = '<failure message="a&#13;&#10;b">a&#13;&#10;b<![CDATA[]]> &lt;</failure >';
  const xml = `<?xml version="1.0"?><testsuite><!-- c --><testcase name="&#55357;&#56832;">${failure}</testcase></testsuite>`;
  expect(checksOf(xml)).toEqual([{ name: "\u{1F600}", passed: false, detail: "a\r\nb <" }]);
});

test("an entity that a report declares is never expanded", () => {
  const xml = '<!DOCTYPE a [<!ENTITY big "expanded">]><testsuite><testcase name="&big;"/></testsuite>';
  expect(checksOf(xml)).toMatchObject([{ name: "&big;" }]);
});

test.each([
  [[{ name: "a", ok: false, message: "m" }], "m"],
  [[{ name: "a", status: "FAIL" }, { name: "b", status: "skipped" }, 5], ""],
  [{ a: false }, ""],
  [{ a: { passed: "false", detail: "m" } }, "m"],
])("checks written as %j are read", (checks, detail) => {
  expect(checksOf(JSON.stringify({ checks }))).toEqual([{ name: "a", passed: false, detail }]);
});

const scenario = (status: string, message?: string) => ({
  config: {},
  suites: [
    {
      title: "a.spec.js",
      suites: [
        {
          title: "cart",
          specs: [{ title: "pays", tests: [{ status, results: [{ errors: message ? [{ message }] : [] }] }] }],
        },
      ],
    },
  ],
});
const byCode = { evidence: "exit-code" };

test.each([
  ["exit 2, even with a failed check", judged(2, { [EVIDENCE_FILE]: fixture("evidence.json") }), "exited 2"],
  ["an exit code with no meaning", judged(101, {}, byCode), "add 101 to the step's failure_codes"],
  ["a killed process group", judged(null, {}, byCode), "was killed"],
  ["exit 0 with no evidence", judged(0), "wrote nothing"],
  ["a JUnit file that was cut short", judged(1, { [EVIDENCE_FILE]: JUNIT.slice(0, 300) }), "not well-formed"],
  ["a report that was asked for and not written", judged(1, {}, { ...byCode, report: "r.xml" }), "no report at r.xml"],
  [
    "a missing browser",
    judged(1, { [EVIDENCE_FILE]: scenario("unexpected", "Error: browserType.launch: x") }),
    "Chromium",
  ],
  ["no scenario at all", judged(1, { [EVIDENCE_FILE]: scenario("skipped") }), "no scenario"],
  [
    "an error outside the scenarios",
    judged(1, { [EVIDENCE_FILE]: { ...scenario("expected"), errors: [{}] } }),
    "outside",
  ],
])("%s is an error with no checks", (_, judgement, summary) => {
  expect(judgement).toMatchObject({ verdict: "error", summary: expect.stringContaining(summary), checks: [] });
});

test("a plain test command is one check, under the exit codes that the project names", () => {
  expect(judged(101, { "junit.xml": "not a report" }, { ...byCode, failure_codes: [101] })).toMatchObject({
    verdict: "failed",
    checks: [{ name: "exit code", passed: false, detail: "Exited 101.\nthe end" }],
  });
});

test("a failed gate always shows a failed check, and a flaky scenario is not one", () => {
  expect(judged(1, { [EVIDENCE_FILE]: scenario("flaky") }).checks).toMatchObject([
    { name: "exit code", passed: false },
    { name: "a.spec.js › cart › pays", passed: true },
  ]);
});

test("the limit on checks never drops a failed one for a passed one", () => {
  const checks = Array.from({ length: MAX_CHECKS + 1 }, (_, index) => ({
    name: `${index}`,
    passed: index < MAX_CHECKS,
  }));
  const kept = judged(1, { [EVIDENCE_FILE]: { checks } }).checks;
  expect([kept.length, kept[0]?.passed]).toEqual([MAX_CHECKS, false]);
});

test("an inbox is checked: a malformed result is a fault, and a listed report that is absent is missed", async () => {
  const inbox = (result: string) => ({
    ending: "",
    read: async (name) => (name === "result.json" ? Buffer.from(result) : undefined),
  });
  expect((await readResult(inbox('{"commands": 1}'))).fault).toContain("did not write");
  const sound = inbox(fixture("result-v1.json"));
  expect(await readReportFiles(sound, await readResult(sound))).toEqual({ files: [], lost: 1 });
});

test("a stored attempt opens", () => {
  expect(scriptAttemptSchema.parse(JSON.parse(fixture("attempt-v1.json"))).conclusion?.verdict).toBe("failed");
});

test("stored offers open whole", () => {
  const stored = JSON.parse(fixture("offers-v1.json"));
  expect(offersSchema.parse(stored)).toEqual(stored);
});

test.each([
  ['pytest -k "$GOBLIN_VAR_FOCUS"', true],
  ["go test -run $focus", true],
  ["const only = process.env.focus;", true],
  ['os.environ.get("focus")', true],
  ['os.Getenv("FOCUS")', true],
  ["env | grep GOBLIN_VAR_", true],
  ["input.focus(); // a:focus", false],
  ['{"vars": {"focus": "cart"}}', false],
  ["echo $GOBLIN_VAR_PR", false],
])("%s reads the focus: %s", (source, reads) => {
  expect(new RegExp(READS_FOCUS).test(source)).toBe(reads);
});

test("colour codes that pytest spells out in its XML are dropped", () => {
  const report = '<testsuite><testcase name="a"><failure message="#x1B[91m- 2#x1B[39;49;00m"/></testcase></testsuite>';
  expect(judged(1, { [EVIDENCE_FILE]: report }).checks).toMatchObject([{ detail: "- 2" }]);
});
