import { expect, test } from "vitest";
import { oldVerdict, settlement, VERDICT_RULE } from "../../functions/issues/verdict.ts";

const said = (body: string, marker?: object) => ({ body, marker, trusted: true, createdAt: "2026-12-25T06:00:00Z" });
const result = (verdict: string, rule?: number) => said("", { type: "result", runId: "r", key: "k", verdict, rule });

test.each([
  ["an old verdict", [result("refuted")], undefined, "refuted"],
  ["a new verdict", [result("refuted", VERDICT_RULE)], "refuted", undefined],
  [
    "an old verdict, tried again",
    [result("confirmed"), result("inconclusive", VERDICT_RULE)],
    "inconclusive",
    "confirmed",
  ],
  ["a person's word, before an old verdict", [said("/goblin confirmed"), result("refuted")], "confirmed", "refuted"],
])("after %s, only what a person or today's rule said counts", (_, comments, counted, shown) => {
  expect([settlement(comments)?.verdict, oldVerdict(comments)?.verdict]).toEqual([counted, shown]);
});
