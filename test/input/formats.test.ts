import { describe, expect, test } from "vitest";
import { readRequest } from "../../functions/issues/action.ts";
import { readReport } from "../../functions/jobs/reports/read.ts";
import { historyOf } from "../support/history.ts";
import { SAVED } from "./saved.ts";

// Each sample is written in the shape of that tool's output.
const REPORTS: [tool: string, report: string, passed: string, failed: string][] = [
  [
    "node:test",
    `<testsuites><testsuite name="the &amp;quot;café&amp;quot; cart">
      <testcase name="adds" classname="test"/>
      <testcase name="rounds" classname="test" failure="1 > 2"><failure type="testCodeFailure" message="1 > 2">1 cent off</failure></testcase>
      <testcase name="later" classname="test"><skipped type="todo" message="true"/></testcase>
    </testsuite><!-- tests 3 --></testsuites>`,
    'the "café" cart › adds',
    'the "café" cart › rounds',
  ],
  [
    "pytest",
    `<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest">
      <testcase classname="tests.test_café" name="test_adds[a&lt;b]" />
      <testcase classname="tests.test_café" name="test_rounds"><error message="failed on setup&#10;">1 cent off</error></testcase>
      <testcase classname="tests.test_café" name="test_later"><skipped type="pytest.xfail" message="" /></testcase>
    </testsuite></testsuites>`,
    "tests.test_café › test_adds[a<b]",
    "tests.test_café › test_rounds",
  ],
  [
    "Maven Surefire",
    `<?xml version="1.0" encoding="UTF-8"?>
    <testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" name="shop.CaféTest">
      <properties><property name="line.separator" value="&#10;"/></properties>
      <testcase name="adds" classname="shop.CaféTest"><flakyFailure message="once"><stackTrace>at</stackTrace></flakyFailure></testcase>
      <testcase name="rounds" classname="shop.CaféTest" time="1,204.5"><failure message="expected: &lt;1&gt;"><![CDATA[1 cent off]]></failure>
        <rerunFailure message="again"/><system-out><![CDATA[<testcase name="printed"/>]]></system-out></testcase>
    </testsuite>`,
    "shop.CaféTest › adds",
    "shop.CaféTest › rounds",
  ],
  [
    "go-junit-report",
    `<testsuites tests="3"><testsuite name="example.invalid/shop" id="0">
      <testcase name="TestAdds/café" classname="example.invalid/shop"></testcase>
      <testcase name="TestRounds" classname="example.invalid/shop"><failure message="Failed"><![CDATA[  cart_test.go:9: 1 cent off]]></failure></testcase>
      <testcase name="TestLater" classname="example.invalid/shop"><skipped message="Skipped"></skipped></testcase>
    </testsuite></testsuites>`,
    "example.invalid/shop › TestAdds/café",
    "example.invalid/shop › TestRounds",
  ],
  [
    "jest-junit",
    `<testsuites name="jest tests"><testsuite name="undefined">
      <testcase classname=" adds café" name=" adds café">
      </testcase>
      <testcase classname="cart rounds" name="cart rounds"><failure>Error: 1 cent off</failure></testcase>
      <testcase classname="cart later" name="cart later"><skipped/></testcase>
    </testsuite></testsuites>`,
    "adds café",
    "cart rounds",
  ],
  [
    "nextest",
    `<testsuites name="nextest-run" uuid="0"><testsuite name="shop::cart" disabled="0">
      <testcase name="tests::café" classname="shop::cart"><flakyFailure type="test failure">once</flakyFailure></testcase>
      <testcase name="tests::rounds" classname="shop::cart"><failure type="test failure">1 cent off</failure><system-err>x</system-err></testcase>
    </testsuite></testsuites>`,
    "shop::cart › tests::café",
    "shop::cart › tests::rounds",
  ],
  [
    "CTest",
    `<testsuite name="(empty)"><testcase name="café" classname="café" status="run"/>
      <testcase name="rounds" classname="rounds" status="fail"><failure message="1 cent off"/></testcase>
      <testcase name="later" classname="later" status="disabled"/></testsuite>`,
    "café",
    "rounds",
  ],
  [
    "Playwright",
    `{"config":{"workers":1},"errors":[],"stats":{},"suites":[{"title":"cart.spec.ts","specs":[],"suites":[{"title":"café","specs":[
      {"title":"adds","ok":true,"tests":[{"projectName":"chromium","status":"flaky","results":[{"errors":[{"message":"once"}]},{"errors":[]}]}]},
      {"title":"rounds","ok":false,"tests":[{"projectName":"","status":"unexpected","results":[{"errors":[{"message":"1 cent off"}]}]}]},
      {"title":"later","ok":true,"tests":[{"projectName":"","status":"skipped","results":[]}]}]}]}]}`,
    "cart.spec.ts › café › adds [chromium]",
    "cart.spec.ts › café › rounds",
  ],
  [
    "a script's own JSON",
    `{\n"checks": {"café": "PASS", "rounds": {"ok": false, "message": "1 cent off"}, "later": "skipped"}\n}`,
    "café",
    "rounds",
  ],
];

describe.each(SAVED)("saved as %s", (_how, save) => {
  test.each(REPORTS)("a report from %s gives its checks", (_tool, report, passed, failed) => {
    expect(readReport(save(report)).checks).toMatchObject([
      { name: passed, passed: true },
      { name: failed, passed: false, detail: expect.stringContaining("1 cent off") },
    ]);
  });
});

describe("a report's encoding", () => {
  const named = (encoding: string, name: number[]) =>
    Buffer.concat([
      Buffer.from(`<?xml version="1.0" encoding=${encoding}?>\r\n<testsuite><testcase name="`),
      Buffer.from(name),
      Buffer.from('"/></testsuite>'),
    ]);

  test.each([
    ['"Shift_JIS"', [0x95, 0xd4, 0x8b, 0xe0, 0x8f, 0xe3, 0x8c, 0xc0], "返金上限"],
    ["'ISO-8859-1'", [0x63, 0x61, 0x66, 0xe9], "café"],
    ['"utf-16"', [0x63, 0x61, 0x66, 0xc3, 0xa9], "café"],
  ])("is the %s that it declares", (encoding, bytes, name) => {
    expect(readReport(named(encoding, bytes)).checks).toMatchObject([{ name }]);
  });

  test.each([
    [named('"utf-8"', [0x63, 0xe9]), "cannot be read in the encoding that it declares"],
    [named('"Klingon"', [0x63]), "cannot be read in the encoding that it declares"],
    [Buffer.from('{"checks":{"café":true}}', "latin1"), "is not UTF-8 text"],
    [Buffer.from("<testsuite/>", "utf16le"), "is not UTF-8 text"],
  ])("is never guessed (%#)", (bytes, message) => {
    expect(() => readReport(bytes)).toThrow(message);
  });
});

function requestIn(body: string, title = "Try it") {
  const [entry] = historyOf([{ title, body }]).entries.values();
  return entry && readRequest(entry);
}

const ACTION = "---\nformula: run-check\nvars:\n  focus: cart\nprediction: 7\nexpect: paid once\n---\nPlease.";

test.each([
  ["a BOM and CRLF", `\ufeff${ACTION.replaceAll("\n", "\r\n")}`],
  ["tabs", ACTION.replace("  focus", "\tfocus")],
  ["no-break spaces", ACTION.replaceAll(" ", "\u00a0")],
  ["capitals", ACTION.replace("formula", "Formula").replace("vars", "VARS")],
  ["# before the number", ACTION.replace("7", "#7")],
])("an action typed with %s reads as the clean one", (_how, body) => {
  expect(requestIn(body)).toEqual({
    formula: "run-check",
    vars: { focus: "cart" },
    prediction: 7,
    expect: "paid once",
  });
});

test("an action's numbers are never silently lost", () => {
  expect(requestIn(ACTION.replace("focus: cart", "pr: #12"))).toMatchObject({ vars: { pr: "#12" } });
  expect(requestIn(ACTION.replace(" 7", ""), "action: test prediction #9")).toMatchObject({ prediction: 9 });
  expect(requestIn(ACTION.replace("7", "seven"))).toEqual({
    fault: "Its front matter is not valid (prediction: write the number of its issue).",
  });
});
