import { describe, expect, test } from "vitest";
import { issue, leadsOf, titlesOf } from "./project.ts";

describe("objectives", () => {
  const tree = (...sections: string[]) => ({ "prerequisite-tree.md": sections.join("\n") });
  const objective = (name: string, mark = " ", status = "DONE") =>
    `## Objective: ${name}\n- [${mark}] Writer\nStatus: ${status}\n`;

  test("an unmet prerequisite and an open issue of one objective are one finding that names it", async () => {
    const [finding, ...rest] = await leadsOf(tree(objective("Export (#12)")), { issues: [issue(12, "Export")] });
    expect(rest).toEqual([]);
    expect(finding.title).toBe('"Export" is marked done with an unmet prerequisite');
    expect(finding.citations.map(({ ref }) => ref)).toEqual(["prerequisite-tree.md", "#12"]);
  });

  test("a done objective is challenged while its issue is open, and not once it is closed", async () => {
    const files = tree(objective("Export (#12)", "x"), objective("Import", " ", "BLOCKED"));
    expect(await titlesOf(files, { issues: [issue(12, "Export")] })).toEqual([
      '"Export" is marked done while its issue is still open',
    ]);
    expect(await titlesOf(files, { issues: [issue(12, "Export", "closed")] })).toEqual([]);
  });

  test("objectives with the same prerequisite, named in Japanese, keep their own keys and passages", async () => {
    const findings = await leadsOf(tree(objective("輸出"), objective("輸入")));
    expect(new Set(findings.map(({ key }) => key)).size).toBe(2);
  });
});

describe("watches", () => {
  const watch = (title: string, lastNewsAt = "2026-12-20T06:00:00Z") => ({
    issue: issue(4, title),
    lastNewsAt,
  });
  const files = { "main.c": "" };

  test("five days without news raise a watch again, and a moment less does not", async () => {
    expect(await leadsOf(files, { watches: [watch("Disk fills")] })).toMatchObject([
      { title: "Still unresolved: Disk fills", supersedes: 4 },
    ]);
    expect(await leadsOf(files, { watches: [watch("Disk fills", "2026-12-20T06:00:01Z")] })).toEqual([]);
  });

  test("a reminder that is watched in its turn is never raised again", async () => {
    expect(await leadsOf(files, { watches: [watch("Still unresolved: Disk fills")] })).toEqual([]);
  });
});

describe("evidence", () => {
  const PASSED = '{"verdict": "passed"}';
  const reports = (category: string, texts: Record<string, string>) =>
    Object.fromEntries(Object.entries(texts).map(([day, text]) => [`evidence/${category}/2026-${day}.json`, text]));

  test("failing, empty and stale evidence are one finding, the failure first", async () => {
    const findings = await leadsOf({
      ...reports("audit", { "10-01": PASSED, "10-02": PASSED }),
      ...reports("load", { "12-24": "" }),
      ...reports("smoke", { "12-23": PASSED, "12-24": '{"verdict": "failed"}' }),
      "evidence/holdout/.gitkeep": "",
    });
    expect(findings.map(({ citations }) => citations.map(({ ref }) => ref.split("/")[1]))).toEqual([
      ["smoke", "holdout", "load", "audit"],
    ]);
  });

  test.each([
    '{"passed":false}',
    '{"Status": "FAIL"}',
    '{"result": "Ｆailed."}',
    '{"passed": 8, "failed": 2}',
    '\uFEFF{\r\n"ok": false\r\n}',
  ])("another tool's report %j is failing", async (text) =>
    expect(await titlesOf(reports("load", { "12-24": text }))).toEqual(["The load evidence is failing"]),
  );

  test.each(['{"verdict": "passed",}', '{"verdict": "pas'])(
    "the broken report %j is not taken for a pass",
    async (text) => {
      expect(await titlesOf(reports("load", { "12-24": text }))).toEqual(["The load evidence is unreadable"]);
    },
  );

  test.each([
    ["a log with one JSON value a line", reports("load", { "12-24": '{"ms": 3}\n{"ms": 4}' })],
    ["a failure that has since passed", reports("load", { "12-23": '{"ok": false}', "12-24": PASSED })],
    ["a nested failure under a pass", reports("load", { "12-24": '{"ok": true, "checks": [{"ok": false}]}' })],
    ["a monthly report that is not due", reports("audit", { "11-01": PASSED, "12-01": PASSED })],
    [
      "one old experiment beside fresh reports",
      { ...reports("a", { "01-05": PASSED }), ...reports("b", { "12-24": PASSED }) },
    ],
    ["a source folder called evidence", { "evidence/api/config.json": "{}", "evidence/api/main.py": "" }],
    ["a placeholder for ignored reports", { "evidence/load/.gitkeep": "", ".gitignore": "evidence/**/*.json" }],
    ["a project that keeps none", { "README.md": "Hello" }],
  ])("%s is no lead", async (_, files) => expect(await titlesOf(files)).toEqual([]));
});
