import { readFileSync } from "node:fs";
import fc from "fast-check";
import { marked } from "marked";
import { describe, expect, test } from "vitest";
import type { Evidence } from "../../functions/engine/evidence.ts";
import { judgePrediction } from "../../functions/features/actions/judge-prediction.ts";
import { describeRun } from "../../functions/features/actions/result-text.ts";
import { checkMetric } from "../../functions/features/protocol/snapshot.ts";
import { scriptSettings } from "../../functions/features/script/settings.ts";
import { testedBy } from "../../functions/issues/action.ts";
import { withMarker } from "../../functions/issues/marker.ts";
import { judge } from "../../functions/jobs/judge.ts";
import { testsCalled } from "../../functions/jobs/test-names.ts";
import { historyOf } from "../support/history.ts";

const checks = (results: Record<string, boolean>) =>
  Object.entries(results).map(([name, passed]) => ({ name, passed, detail: "" }));
const json = (results: Record<string, boolean>) => JSON.stringify({ checks: checks(results) });
const real = (name: string) => readFileSync(`test/fixtures/reports/${name}`, "utf8");

/** A job for an action. Unless `second` is given, its second run writes what its first did. */
function ran(report: string | undefined, { code = 1, second = report } = {}) {
  const files = (text?: string) => (text ? [{ name: "junit.xml", content: Buffer.from(text) }] : []);
  return judge({
    result: {
      schemaVersion: 1,
      commands: [{ name: "run", code, lastLines: "" }],
      files: [],
      leftOut: { report: 0, artifact: 0 },
    },
    files: files(report),
    secondFiles: files(second),
    settings: scriptSettings.parse({ run: "x", evidence: "exit-code" }),
    category: "check",
    redact: String,
  });
}

async function said(evidence, expected: string | undefined, { namedBy = "person", before = [] } = {}) {
  const files = async () => before.map((it) => ({ read: async () => JSON.stringify(it) }));
  const earlier = { files, isOwnRun: (runId: string) => runId === "own" };
  const { verdict, why } = await judgePrediction([evidence], { expect: expected, namedBy, earlier });
  expect(why.includes("To settle it, ")).toBe(verdict === "inconclusive");
  return `${verdict}: ${why}`;
}

const [CONFIRMED, REFUTED] = [/^confirmed/, /^refuted/];
const NONE = /^inconclusive: No test called/;
const GROUP = /^inconclusive: .* has tests inside it/;
const TWO = /^inconclusive: .* fits more than one test/;
const BROKEN = /^inconclusive: .* had a fixture, hook, teardown or import that failed/;
const UNCLEAR = /^inconclusive: .* whether in the test itself or in a hook/;
const FLAKY = /^inconclusive: .* flaky/;

const JAVASCRIPT = {
  modulo: REFUTED,
  Modulo: REFUTED,
  env: NONE,
  proxy: NONE,
  "docs site responds when env has a proxy": CONFIRMED,
  skipped: NONE,
  rounds: CONFIRMED,
  "`rounds`": CONFIRMED,
  cart: GROUP,
  "adds up": TWO,
  "cart adds up": CONFIRMED,
  "order adds up": REFUTED,
  "needs an import": NONE,
};
const NODE = {
  ...JAVASCRIPT,
  "cart > adds up": CONFIRMED,
  throws: CONFIRMED,
  "needs before": BROKEN,
  "needs beforeEach": BROKEN,
  "needs afterEach": BROKEN,
  "unloadable.mjs": /^inconclusive/,
  // One of them failed after its subtest. Among groups, the totals do not show which.
  refund: GROUP,
  invoice: GROUP,
};
const BY_REPORT = {
  "node-20.xml": NODE,
  "node-24.xml": NODE,
  "node.tap": {
    ...NODE,
    refund: CONFIRMED,
    invoice: REFUTED,
    receipt: CONFIRMED,
    "refund > is logged": REFUTED,
    "needs after": BROKEN,
    "cleans up": BROKEN,
    writes: BROKEN,
    "sets up": BROKEN,
    "keeps #7 \\ # SKIP": CONFIRMED,
    quoted: NONE,
    planned: NONE,
    empty: NONE,
  },
  "node-subtests.xml": { refund: CONFIRMED, "is logged": REFUTED, receipt: CONFIRMED, modulo: REFUTED },
  "vitest.xml": {
    ...JAVASCRIPT,
    "shop.test.js > cart > adds up": CONFIRMED,
    throws: UNCLEAR,
    "needs before": NONE,
    "needs beforeEach": UNCLEAR,
    "needs afterEach": UNCLEAR,
    "needs after": BROKEN,
    "needs a server": UNCLEAR,
    "needs a slow hook": UNCLEAR,
    "unloadable.test.js": BROKEN,
  },
  "jest.xml": {
    ...JAVASCRIPT,
    cart: NONE,
    throws: CONFIRMED,
    "beforeAll needs before": BROKEN,
    "beforeEach needs beforeEach": BROKEN,
    "afterEach needs afterEach": BROKEN,
    "needs after": BROKEN,
    "a hook that asserts needs a server": BROKEN,
    "a slow hook needs a slow hook": UNCLEAR,
    "needs beforeEach": /No test called.*The nearest name is `beforeEach needs beforeEach`/,
  },
  "pytest.xml": {
    test_modulo: REFUTED,
    modulo: NONE,
    test_refund: CONFIRMED,
    "tests/test_a.py::test_refund": CONFIRMED,
    "./tests/test_a.py::test_refund": CONFIRMED,
    "tests.test_a.test_refund": CONFIRMED,
    "tests/test_b.py::test_refund": NONE,
    test_throws: CONFIRMED,
    test_charge: REFUTED,
    test_void: NONE,
    test_half: CONFIRMED,
    "test_half[3-1.5]": CONFIRMED,
    "tests/test_a.py::test_half[2-1]": REFUTED,
    test_adds_up: TWO,
    "tests/test_a.py::TestCart::test_adds_up": CONFIRMED,
    "TestOrder.test_adds_up": REFUTED,
    TestCart: GROUP,
    test_needs_fixture: BROKEN,
    test_needs_teardown: BROKEN,
    test_fails_and_needs_teardown: BROKEN,
    test_needs_set_up: BROKEN,
    test_imports_late: BROKEN,
    test_needs_import: NONE,
    test_flaky: FLAKY,
  },
  "playwright.json": {
    modulo: REFUTED,
    rounds: CONFIRMED,
    "shop.spec.js:11:3 › cart › rounds": CONFIRMED,
    hangs: CONFIRMED,
    "needs a fixture": BROKEN,
    "needs beforeEach": BROKEN,
    "needs afterEach": BROKEN,
    wavers: FLAKY,
  },
};

describe.each(Object.entries(BY_REPORT))("from the real report %s", (file, verdicts) => {
  const evidence = ran(real(file));

  test.each(Object.entries(verdicts))("a person's expect of %s", async (name, verdict) => {
    expect(await said(evidence, name)).toMatch(verdict);
  });

  test("the model's choice confirms alike, and never refutes", async () => {
    for (const [name, verdict] of Object.entries(verdicts)) {
      const instead = verdict === REFUTED ? /^inconclusive: .* not written to test this theory/ : verdict;
      expect(await said(evidence, name, { namedBy: "model" })).toMatch(instead);
    }
  });
});

test("a name fits whole, and no other name does, whatever words they share", () => {
  const name = fc
    .array(fc.constantFrom("refund", "env", "is", "test_refund", "once"), { minLength: 1, maxLength: 3 })
    .map((words) => words.join(" "));
  const property = fc.property(
    fc.uniqueArray(name),
    name,
    fc.constantFrom("", "shop › ", "tests.a › "),
    (names, wanted, scope) => {
      const found = testsCalled(
        names.map((it) => ({ name: scope + it })),
        wanted,
      );
      expect(found).toEqual(names.includes(wanted) ? [[{ name: scope + wanted }]] : []);
    },
  );
  fc.assert(property, { seed: 1 });
});

test.each([
  ["passes in the second run", { second: json({ discount: true }) }, FLAKY],
  ["is not reached by the second run", { second: json({ other: false }) }, /^inconclusive: .* failed once/],
  ["has no second run", { second: "" }, /^inconclusive: .* failed once/],
  [
    "meets a broken fixture the second time",
    { second: '<testsuite><testcase name="discount"><error/></testcase></testsuite>' },
    BROKEN,
  ],
])("a failed test that %s confirms nothing", async (_, second, verdict) => {
  expect(await said(ran(json({ discount: false }), second), "discount")).toMatch(verdict);
});

test("a test that passes, and fails in the second run, refutes nothing", async () => {
  const evidence = ran(json({ discount: true, other: false }), { second: json({ discount: false, other: false }) });
  expect(await said(evidence, "discount")).toMatch(FLAKY);
});

test.each([
  '<failure message="[XPASS(strict)] a known bug">[XPASS(strict)] a known bug</failure>',
  '<failure message="Expect test to fail" type="Error">Error: Expect test to fail</failure>',
  "<failure>Error: Failing test passed even though it was supposed to fail. Remove `.failing` to remove error.</failure>",
])("a test that is marked as failing, and passes, confirms nothing: %s", async (failure) => {
  const report = `<testsuite><testcase name="adds">${failure}</testcase></testsuite>`;
  expect(await said(ran(report), "adds")).toMatch(UNCLEAR);
});

test("TAP that does not say what failed confirms nothing, and TAP that is cut short is no report", async () => {
  expect(await said(ran("TAP version 13\nnot ok 1 - adds"), "adds")).toMatch(UNCLEAR);
  expect(ran("TAP version 13\nnot ok 1 - adds\n  ---\n  error: 'x'").checks).toMatchObject([{ name: "exit code" }]);
});

test("a test that the report has twice, failed and then passed, is flaky", async () => {
  const report = '<testsuite><testcase name="adds"><failure/></testcase><testcase name="adds"/></testsuite>';
  expect(await said(ran(report), "adds")).toMatch(FLAKY);
});

test("an error outside the tests is shown, and spoils those beside it", async () => {
  const evidence = ran('<testsuite errors="1"><testcase name="adds"/><error message="no database"/></testsuite>', {
    code: 0,
  });
  expect(evidence.summary).toContain("1 of 2 checks failed");
  expect(evidence.checks[0]).toMatchObject({ passed: false, detail: "no database" });
  expect(await said(evidence, "adds")).toMatch(BROKEN);
});

test("a command that fails with no failed test refutes nothing", async () => {
  expect(await said(ran(json({ adds: true })), "adds")).toMatch(/^inconclusive: .* failed outside its tests/);
});

test.each([0, 1])("exit code %d settles nothing, and a missing report is pointed out", async (code) => {
  const evidence = ran(undefined, { code });
  expect(await said(evidence, "exit code")).toMatch(/^inconclusive: A command's exit code/);
  expect(await said(evidence, "adds")).toMatch(/^inconclusive: .*set the step's `report`/);
});

test("the model can be refuted by a figure within its bound, and not by a figure that has none", async () => {
  const measured = (bound: object) =>
    ran(JSON.stringify({ checks: { p95: { passed: true, value: 212, ...bound } } }), { code: 0 });
  expect(await said(measured({ max: 300 }), "p95", { namedBy: "model" })).toMatch(REFUTED);
  expect(await said(measured({}), "p95", { namedBy: "model" })).toMatch(/^inconclusive/);
});

test.each([
  [{ min: "1" }, undefined, REFUTED],
  [{ max_drop_percent: 10 }, 5n, REFUTED],
  [{ max_drop_percent: 10 }, undefined, /^inconclusive/],
  [{}, 5n, /^inconclusive/],
])(
  "a metric with the thresholds %j, after a reading of %s, refutes only if it could have failed",
  async (bounds, before, verdict) => {
    const check = checkMetric({ name: "tvl", decimals: 0, ...bounds }, 5n, before);
    expect(await said({ verdict: "passed", checks: [check] }, "tvl", { namedBy: "model" })).toMatch(verdict);
  },
);

test.each([
  ["tests.test_cart › test_half[3-1.5]", "tests.test_cart › test_half"],
  ["cart.test.js › cart > adds up", "cart.test.js > cart > adds up"],
  ["shop.CartTest › adds(int)[2]", "CartTest#adds"],
  ["example.invalid/shop › TestAdds/café", "TestAdds/café"],
  ["cart.spec.ts › pays [chromium]", "pays"],
])("%s is found as %s", (name, wanted) => {
  expect(testsCalled([{ name }], wanted)).toEqual([[{ name }]]);
});

describe("a test that fails now", () => {
  const failing = { checks: checks({ discount: false }) };
  const passing = { checks: checks({ discount: true }) };
  const now = { ...ran(json({ discount: false })), attempt: "a1" };
  test.each([
    ["was mended since it last failed", [passing, failing], CONFIRMED],
    ["failed only on a pull request", [{ ...failing, data: { pr: 4 } }], CONFIRMED],
    ["failed in this action's own first attempt", [{ ...failing, runId: "own" }], CONFIRMED],
    ["failed for another action in the same job", [{ ...failing, attempt: "a1" }], CONFIRMED],
    ["was failing already", [{ checks: checks({ other: true }) }, [], failing, passing], /^inconclusive: .*already/],
  ])("and %s", async (_, before, verdict) => {
    expect(await said(now, "discount", { namedBy: "model", before })).toMatch(verdict);
    expect(await said(now, "discount", { namedBy: "person", before })).toMatch(CONFIRMED);
  });
});

test("with no check named, or a broken run, nothing is settled", async () => {
  expect(await said(ran(json({ discount: false })), undefined)).toMatch(/^inconclusive/);
  expect(await said({ verdict: "error", checks: checks({ discount: false }) }, "discount")).toMatch(/^inconclusive/);
});

test.each([
  ["Goblin's action", "", true, "first", "model"],
  ["Goblin's, with a person's variable", "vars:\n  focus: cart\n", true, "first", "model"],
  ["Goblin's, with a person's expect", "expect: mine\n", true, "mine", "person"],
  ["Goblin's, pointed at another prediction", "prediction: 2\n", true, "second", "model"],
  ["a person's that names no test", "prediction: 1\n", false, "first", "model"],
  ["a person's that names one", "prediction: 1\nexpect: mine\n", false, "mine", "person"],
])("who named the test in %s", (_, front, isGoblins, name, namedBy) => {
  const marked = (text: string, fields: object) =>
    withMarker(text, { type: "prediction", runId: "r", key: "k", ...fields });
  const body = `---\nformula: run-check\n${front}---\n`;
  const history = historyOf([
    { title: "A theory", body: marked("", { expect: "first" }) },
    { title: "A theory", body: marked("", { expect: "second" }) },
    { title: "Try it", body: isGoblins ? marked(body, { type: "action", prediction: 1, expect: "first" }) : body },
  ]);
  expect(testedBy(history.entries.get(3), history)).toMatchObject({ expect: name, namedBy });
});

describe("the comment", () => {
  const comment = (it, audience, expect?: string) =>
    describeRun({ pieces: [it], formula: "run-check", fault: undefined, expect }, audience).text;
  const times = { startedAt: "", finishedAt: "" };
  const piece = (changes: Partial<Evidence>) => ({
    name: "evidence/check/2026-12-25.json",
    evidence: {
      schemaVersion: 1 as const,
      category: "check",
      project: "shop",
      formula: "run-check",
      runId: "r",
      commit: "a".repeat(40),
      ...times,
      verdict: "failed" as const,
      summary: "Saw the hidden line.",
      data: {},
      checks: [{ name: "pays | once @alice", passed: false, detail: "the hidden line\n<img src=x>" }],
      ...changes,
    },
  });

  test("has a table with the failures first, whatever their text, and says how many are left out", () => {
    const many = checks(Object.fromEntries(Array.from({ length: 40 }, (_, nth) => [`check ${nth}`, true])));
    const html = marked.parse(comment(piece({ checks: [...many, ...piece({}).evidence.checks] }), "members"), {
      async: false,
    });
    expect(html.match(/<td>.*<\/td>/g)?.slice(0, 2)).toEqual([
      "<td>pays │ once @\u200balice</td>",
      "<td><strong>failed</strong></td>",
    ]);
    expect(html).not.toContain("<img");
    expect(html).toContain("16 more checks");
  });

  test("has the named check first, though it passed and many failed", () => {
    const many = checks(
      Object.fromEntries(Array.from({ length: 40 }, (_, nth) => [`cart › check ${nth}`, nth === 39])),
    );
    expect(comment(piece({ checks: many }), "members", "check 39")).toMatch(/--- \|\n\| cart › check 39 \| passed/);
  });

  test("keeps hidden scenarios' text out, and an exploit off a public repository altogether", () => {
    expect(comment(piece({ data: { hidden: true } }), "members")).toMatch(/^(?!.*hidden line).*pays/s);
    expect(comment(piece({ data: { sensitive: true } }), "public")).toBe(
      "`run-check` failed at aaaaaaaaaa. The details are only in Goblin's store.",
    );
    expect(comment(piece({ data: { sensitive: true } }), "members")).toContain("pays");
  });
});
