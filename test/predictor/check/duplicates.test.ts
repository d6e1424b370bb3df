import { describe, expect, test } from "vitest";
import { readMarker } from "../../../functions/issues/marker.ts";
import { cite, FAULTY_FILES, finding } from "../../support/plans.ts";
import { filedBefore, judge } from "./harness.ts";

const REWORDED = {
  key: "double-payout",
  title: "A customer can be paid back more than once",
  observation: "Nothing ties attempts together.",
};
const PROMISE = cite("README.md", "Every payment is safe to retry.");
const changed = (from: string, to: string) => ({
  "src/refund.js": FAULTY_FILES["src/refund.js"]?.replace(from, to) ?? "",
});

describe("yesterday's finding is not filed again", () => {
  test.each([
    ["with the same key", { ...REWORDED, key: "Refund_Fault", citations: [PROMISE] }],
    ["with a new title and key, citing the same passage", REWORDED],
    ["with a shorter quote", { ...REWORDED, citations: [cite("src/refund.js", "retries: 3")] }],
    [
      "with a longer quote",
      { ...REWORDED, citations: [cite("src/refund.js", "export function refund() { gateway.refund(order")] },
    ],
    ["with the passage cited second", { ...REWORDED, citations: [PROMISE, ...finding().citations] }],
    ["with the same title and other citations", { key: "other", citations: [PROMISE] }],
  ])("%s", async (_how, changes) => {
    const { reasons } = await judge([finding(0, changes)], { issues: [await filedBefore(finding())] });
    expect(reasons).toEqual([expect.stringContaining("Duplicate of #1")]);
  });

  test("when its lines have moved", async () => {
    const files = changed("export function", "// One.\n// Two.\nexport function");
    const { accepted } = await judge([finding(0, REWORDED)], { files, issues: [await filedBefore(finding())] });
    expect(accepted).toEqual([]);
  });
});

test("one cause reported five times in a plan is one issue", async () => {
  const ways = [
    {},
    { title: "Again" },
    REWORDED,
    { key: "k4", citations: [PROMISE] },
    { ...REWORDED, key: "k5", title: "Money goes out twice" },
  ];
  const { accepted, reasons } = await judge(ways.map((changes) => finding(0, changes)));
  expect(accepted).toHaveLength(1);
  expect(reasons).toEqual(Array(4).fill(expect.stringContaining("earlier in this plan")));
});

describe("two unrelated findings are both filed", () => {
  const secondLine = [cite("src/refund.js", "export const refundVersion = 1;")];
  test.each([
    ["with like wording", { title: "Payment retries are never tested" }, { title: "Email retries are never tested" }],
    ["citing the same file", {}, { citations: secondLine }],
    [
      "with like wording in the same file",
      { title: "Refund retries are never tested" },
      { title: "Refund versions are never tested", citations: secondLine },
    ],
    [
      "leaning on one promise",
      { citations: [...finding(0).citations, PROMISE] },
      { citations: [...finding(1).citations, PROMISE] },
    ],
    ["in Japanese", { title: "返金が二重に処理される" }, { title: "夜間の書き出しが最後のページを落とす" }],
    ["in emoji", { title: "💸💸" }, { title: "📦🔥" }],
  ])("%s", async (_how, one, other) => {
    expect((await judge([finding(0, one), finding(1, other)])).reasons).toEqual([]);
    expect((await judge([finding(1, other)], { issues: [await filedBefore(finding(0, one))] })).reasons).toEqual([]);
  });
});

describe("an issue without a marker", () => {
  test.each([
    { title: "Refunds are retried without an idempotency key" },
    { title: "[bug] refund retries have no idempotency key" },
    { title: "Retrying a refund pays twice", body: "We send no idempotency key from refund.js." },
    { title: "Money lost", body: "See src/refund.js:\n\n    gateway.refund(order, { retries: 3 });" },
    { title: "Refund retry lacks an idempotency key", state: "closed" as const, labels: ["prediction/dismissed"] },
    { title: "No idempotency key on retried refunds" },
  ])("on the same cause stops a finding: $title", async (issue) => {
    expect((await judge([finding()], { issues: [issue] })).reasons).toEqual([expect.stringContaining("#1")]);
  });

  test.each([
    { title: "Refunds take a week to arrive" },
    { title: "Webhooks are retried without a delay" },
    { title: "Rename the module", body: "src/refund.js should be called payouts." },
    { title: "Refunds are retried without an idempotency key", state: "closed" as const },
  ])("on another cause, or closed and no prediction, does not: $title", async (issue) => {
    expect((await judge([finding()], { issues: [issue] })).reasons).toEqual([]);
  });

  test("in Japanese is matched by its words", async () => {
    const issues = [{ title: "返金が二重に処理されてしまう", body: "返金が二重に処理される。" }];
    expect((await judge([finding(0, { title: "返金が二重に処理される" })], { issues })).accepted).toEqual([]);
  });
});

test("a stranger's copy of one of Goblin's issues stops nothing", async () => {
  const copy = await filedBefore(finding(), { author: "stranger", labels: [] });
  expect((await judge([finding()], { issues: [copy] })).reasons).toEqual([]);
});

describe("a dismissed theory", () => {
  const dismissed = (found = finding()) => filedBefore(found, { state: "closed", comments: ["Dismissed — noise"] });

  test.each([
    ["with the same evidence", {}, {}],
    ["with an old, unrelated citation added", { citations: [...finding().citations, PROMISE] }, {}],
    ["after another part of its file changed", {}, changed("Version = 1", "Version = 2")],
    ["after its file was only reformatted", {}, changed("{ retries: 3 }", "{\n    retries: 3\n  }")],
  ])("is not filed %s", async (_how, changes, files) => {
    const { reasons } = await judge([finding(0, changes)], { files, issues: [await dismissed()] });
    expect(reasons).toEqual([expect.stringMatching(/#1.*dismissed.*has not changed/)]);
  });

  test("is filed, linking the dismissal, when the cited passage has changed; but only once", async () => {
    const files = changed("retries: 3", "retries: 30");
    const again = finding(0, { citations: [cite("src/refund.js", "gateway.refund(order, { retries: 30 });")] });
    const issues = [await dismissed()];
    const { drafts } = await judge([again], { files, issues });
    expect(drafts[0]?.body).toContain("raised before, in #1");
    expect(readMarker(drafts[0]?.body ?? "")?.revisits).toBe(1);

    issues.push(await filedBefore(again, { state: "closed" }, { files, issues }));
    expect((await judge([again], { files, issues })).reasons).toEqual([expect.stringContaining("#2")]);
  });

  test("is not filed on a citation that is unchanged, when the changed one is dropped", async () => {
    const issues = [await dismissed(finding(0, { citations: [PROMISE, ...finding().citations] }))];
    const files = changed("retries: 3", "retries: 0");
    expect((await judge([finding(0, { citations: [PROMISE] })], { files, issues })).accepted).toEqual([]);
  });
});

describe("supersedes", () => {
  test("replaces Goblin's own watch, which the finding may then repeat", async () => {
    const issues = [await filedBefore(finding(), { labels: ["prediction/backlog"] })];
    expect((await judge([finding(0, { supersedes: 1 })], { issues })).accepted).toMatchObject([{ supersedes: 1 }]);
    expect((await judge([finding()], { issues })).accepted).toEqual([]);
  });

  test("closes nothing else, and is no way past the check for duplicates", async () => {
    const issues = [
      { title: "Roadmap" },
      { title: "By hand", labels: ["prediction/backlog"] },
      await filedBefore(finding(3)),
    ];
    const { accepted, reasons } = await judge(
      [
        finding(0, { supersedes: 1 }),
        finding(1, { supersedes: 2 }),
        finding(2, { supersedes: 99 }),
        finding(3, { supersedes: 3 }),
      ],
      { issues },
    );
    expect(accepted.map(({ supersedes }) => supersedes)).toEqual([undefined, undefined, undefined]);
    expect(reasons).toEqual([expect.stringContaining("#3")]);
  });
});
