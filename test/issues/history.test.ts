import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { findDuplicates } from "../../functions/issues/duplicates.ts";
import { isForgery, isOwnWatch } from "../../functions/issues/history.ts";
import { readMarker, splitMarker, withMarker } from "../../functions/issues/marker.ts";
import { historyOf, type IssueSeed } from "../support/history.ts";

const MARKER = { type: "prediction", runId: "run-1", key: "refund-fault" };
const marked = withMarker("Refunds are retried.", MARKER);
const triage = (seed: Partial<IssueSeed>, trusted: string[] = []) =>
  historyOf([{ title: "A prediction", ...seed }], { trusted }).predictions[0];

describe("trust", () => {
  const dismissal = { labels: ["prediction/unreviewed"], comments: [{ body: "Dismissed", author: "Stranger" }] };

  test("a stranger's comment changes nothing, unless they are listed as trusted", () => {
    expect(triage(dismissal)).toMatchObject({ status: "unreviewed", reason: "" });
    expect(triage(dismissal, ["stranger"])?.status).toBe("dismissed");
  });

  test("a stranger's copy of a marker is a forgery, and no prediction", () => {
    const { predictions, entries } = historyOf([{ title: "Mine", body: marked, author: "stranger" }]);
    expect(predictions).toEqual([]);
    expect([...entries.values()].map(isForgery)).toEqual([true]);
  });

  test("a label vouches for a replaced bot's issue, and for its marked comments there", () => {
    const comments = [{ body: withMarker("Superseded by #2.", { ...MARKER, type: "superseded" }), author: "old-bot" }];
    const found = triage({ body: marked, author: "old-bot", labels: ["prediction/backlog"], comments });
    expect(found).toMatchObject({ marker: MARKER, status: "superseded" });
  });

  test("only an open, labelled watch with Goblin's marker is Goblin's own", () => {
    const watch = { title: "A watch", body: marked, labels: ["prediction/backlog"] };
    const { entries } = historyOf([
      watch,
      { ...watch, body: "" },
      { ...watch, state: "closed" },
      { ...watch, labels: [] },
      { ...watch, comments: ["Fixed in #9"] },
    ]);
    expect([...entries.values()].map(isOwnWatch)).toEqual([true, false, false, false, false]);
  });
});

describe("the truth of a prediction", () => {
  const result = (verdict: string) => withMarker("Result", { ...MARKER, type: "result", verdict, rule: 2 });
  test.each([
    [[result("confirmed"), result("inconclusive")], "confirmed"],
    [[result("confirmed"), result("refuted")], "refuted"],
    [["Seen it.\n/Goblin Confirmed", result("refuted")], "confirmed"],
    [
      [
        { body: "/goblin refuted", author: "stranger" },
        { body: result("refuted"), author: "stranger" },
      ],
      undefined,
    ],
    [["> /goblin refuted", "Type `/goblin refuted`", "```\n/goblin refuted\n```"], undefined],
  ])("after %j is %s", (comments, verdict) => {
    expect(triage({ labels: ["prediction/unreviewed"], comments })?.settled?.verdict).toBe(verdict);
  });
});

describe("a marker", () => {
  test("survives any text and any key", () => {
    const property = fc.property(fc.string({ unit: "grapheme" }), fc.string({ unit: "grapheme" }), (text, key) => {
      expect(readMarker(withMarker(text, { ...MARKER, key }))).toEqual({ ...MARKER, key });
    });
    fc.assert(property, { seed: 1 });
  });

  test("survives a note added below it, but does not count when quoted or damaged", () => {
    expect(splitMarker(`${marked}\n\nEdit: see #4`).text).toMatch(/^Refunds are retried\.\s+Edit: see #4$/);
    expect(readMarker(`${marked}\n\nEdit: see #4`)).toEqual(MARKER);
    expect(readMarker(marked.replace(/^/gm, "> "))).toBeUndefined();
    expect(readMarker("<!-- goblin:v1 bm90IGpzb24 -->")).toBeUndefined();
  });
});

test("a duplicate whose notice landed twice, minutes apart, is still closed", () => {
  const filed = { title: "Twice", body: marked, labels: ["prediction/unreviewed"] };
  const body = withMarker("Superseded by #1.", { ...MARKER, type: "twin" });
  const late = "2026-12-20T06:05:00.000Z";
  const duplicates = findDuplicates(
    historyOf([filed, { ...filed, updatedAt: late, comments: [body, { body, createdAt: late }] }]),
  );
  expect(duplicates).toHaveLength(1);
});

test("of open issues with one key, the one that someone has touched stays, or else the first", () => {
  const filed = { title: "Twice", body: marked, labels: ["prediction/unreviewed"] };
  const duplicates = findDuplicates(
    historyOf([filed, filed, { ...filed, comments: ["Keep this one"] }, { ...filed, state: "closed" }]),
  );
  expect(duplicates.map(({ duplicate, kept }) => [duplicate.issue.number, kept.issue.number])).toEqual([
    [1, 3],
    [2, 3],
  ]);
  expect(findDuplicates(historyOf([filed, filed])).map(({ duplicate }) => duplicate.issue.number)).toEqual([2]);
  expect(findDuplicates(historyOf([{ ...filed, state: "closed" }, filed]))).toEqual([]);
});
