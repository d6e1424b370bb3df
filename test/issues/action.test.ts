import { describe, expect, test } from "vitest";
import { readRequest, testedBy } from "../../functions/issues/action.ts";
import { admitAction } from "../../functions/issues/dispatch.ts";
import { CHECK } from "../predictor/check/harness.ts";
import { historyOf, type IssueSeed } from "../support/history.ts";

function actionIn(seed: Partial<IssueSeed>) {
  const history = historyOf([
    { title: "A prediction", labels: ["prediction/unreviewed"] },
    { title: "Run it", labels: ["action"], ...seed },
  ]);
  const entry = history.entries.get(2);
  if (!entry) throw new Error("No action.");
  return { history, entry };
}

const CLEAN = "---\nformula: run-check\nvars:\n  focus: 007\n---\n\n## Task\n";

test.each([
  ["as Goblin writes it", CLEAN],
  ["with a BOM, CRLF and a blank line first", `\ufeff\r\n${CLEAN.replaceAll("\n", "\r\n")}`],
  [
    "with capitals, trailing spaces and other keys",
    CLEAN.replace("formula: run-check", "Formula: run-check  \nowner: me").replace("---\n", "--- \n"),
  ],
  ["in a code fence", "```yaml\nformula: formulas/run-check.toml\nvars: { focus: '007' }\n```"],
])("front matter is read %s", (_how, body) => {
  expect(readRequest(actionIn({ body }).entry)).toMatchObject({ formula: "run-check", vars: { focus: "007" } });
});

test.each(["—", "-", "--", "–"])("a title is enough, with the dash %s", (dash) => {
  const { entry, history } = actionIn({
    title: `action: test prediction #1 ${dash} run-check checkout flow`,
    body: "---\nPlease.\n---",
  });
  expect(admitAction(entry, { history, trusted: [], editors: [], formulas: [CHECK] })).toEqual({
    formula: CHECK,
    vars: { focus: "checkout flow" },
  });
  expect(testedBy(entry, history)?.prediction.issue.number).toBe(1);
});

test("an action can settle only a prediction, and only when it is trusted", () => {
  for (const seed of [
    { title: "action: test prediction #2 — run-check" },
    { title: "action: test prediction #1 — run-check", author: "stranger" },
  ]) {
    const { entry, history } = actionIn(seed);
    expect(testedBy(entry, history)).toBeUndefined();
  }
});

test("a workflow may ask for an action once its account is named in trusted", () => {
  const trusted = ["workflow[bot]"];
  const history = historyOf([{ title: "Run it", labels: ["action"], body: CLEAN, author: trusted[0] }], { trusted });
  const [entry] = history.entries.values();
  expect(admitAction(entry, { history, trusted, editors: trusted, formulas: [CHECK] })).toHaveProperty("formula");
});

describe("an action is refused", () => {
  test.each([
    [{ body: CLEAN, author: "stranger" }, [], "author has no write access"],
    [
      { body: CLEAN, author: "stranger", labels: ["action", "prediction/unreviewed"] },
      [],
      "author has no write access",
    ],
    [{ body: CLEAN }, ["maintainer", "stranger"], "edited"],
    [{ body: "Do something." }, [], "names no formula"],
    [{ body: CLEAN.replace("run-check", "run-chek") }, [], 'Did you mean "run-check"'],
    [{ body: CLEAN.replace("run-check", "run-predictor") }, [], "These can: run-check"],
    [{ body: CLEAN.replace("focus", "LD_PRELOAD") }, [], "no variable"],
    [{ body: CLEAN.replace("focus", "size") }, [], "cannot be"],
    [{ body: CLEAN.replace("007", "[unclosed") }, [], "not valid YAML"],
    [{ body: CLEAN.replace("007", "[a, b]") }, [], "vars"],
  ])("%j %j", (seed, editors, words) => {
    const { entry, history } = actionIn(seed);
    expect(admitAction(entry, { history, trusted: [], editors, formulas: [CHECK] })).toEqual({
      fault: expect.stringContaining(words),
    });
  });
});
