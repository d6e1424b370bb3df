import { expect, test } from "vitest";
import { briefing } from "../../functions/features/predictor/propose/briefing.ts";
import { finding } from "../support/plans.ts";
import { filedBefore, sourcesOf } from "./check/harness.ts";

test("the model is shown every prediction that may wait for review, with its key, so that it repeats none", async () => {
  const { main } = await sourcesOf();
  const keys = Array.from({ length: 15 }, (_, n) => `refund-retried-without-an-idempotency-key-${n}`);
  const title = "Refunds to the card gateway are retried three times without an idempotency key, against the README";
  const issues = await Promise.all(keys.map((key) => filedBefore(finding(0, { key, title }), {}, { main })));
  const text = await briefing(await sourcesOf({ main, issues }), { documents: [], leads: [] });
  expect(keys.filter((key) => !text.includes(`key ${key}]`))).toEqual([]);
});
