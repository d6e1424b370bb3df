import fc from "fast-check";
import { expect, test } from "vitest";
import { findDuplicates } from "../../functions/issues/duplicates.ts";
import { withMarker } from "../../functions/issues/marker.ts";
import { actionBody } from "../support/experiments.ts";
import { historyOf, type IssueSeed } from "../support/history.ts";

const said = (type: string) => withMarker("Text.", { type, runId: "experiment", key: "key" });

function prediction(runId: string, { key = "refunds", hash = "a", comments = [] as string[] } = {}): IssueSeed {
  const citations = [{ source: "file" as const, ref: "refund.js", hash }];
  const body = withMarker("Text.", { type: "prediction", runId, key, citations });
  return { title: "Paid twice", body, labels: ["prediction/unreviewed"], comments };
}

function action(runId: string, tested: number, comments: string[] = []): IssueSeed {
  const body = withMarker(actionBody(), { type: "action", runId, key: "refunds", prediction: tested });
  return { title: "Test it", body, labels: ["action"], comments };
}

const duplicatesOf = (seeds: IssueSeed[]) =>
  findDuplicates(historyOf(seeds)).map(({ duplicate, kept }) => `${duplicate.issue.number} for ${kept.issue.number}`);

const [ONE, TWO] = [prediction("one"), prediction("two")];
const byHand = { title: "Try it", body: actionBody("prediction: 2\n"), labels: ["action"] };

test.each([
  ["two keys that blame the same lines", [ONE, prediction("two", { key: "other" })], ["2 for 1"]],
  ["two keys that blame other lines", [ONE, prediction("two", { key: "other", hash: "b" })], []],
  ["actions that are waiting", [ONE, TWO, action("one", 1), action("two", 2)], ["4 for 3", "2 for 1"]],
  ["an action that is running", [ONE, TWO, action("one", 1), action("two", 2, [said("started")])], ["2 for 1"]],
  ["an experiment for the later alone", [ONE, TWO, action("two", 2)], ["1 for 2"]],
  ["a result on the later alone", [ONE, prediction("two", { comments: [said("result")] })], ["1 for 2"]],
  ["a person's word on the later", [ONE, prediction("two", { comments: ["Mine."] })], ["1 for 2"]],
  ["a person's action on the later", [ONE, TWO, byHand], ["1 for 2"]],
  ["a person's word on each", ["one", "two"].map((run) => prediction(run, { comments: ["Mine."] })), []],
])("two runs' predictions with %s", (_, seeds, duplicates) => {
  expect(duplicatesOf(seeds)).toEqual(duplicates);
});

test("whatever was filed, one copy stays open and nothing that a person wrote on is closed", () => {
  const copy = fc.record({
    runId: fc.constantFrom("one", "two", "three"),
    key: fc.constantFrom("refunds", "other"),
    comments: fc.subarray([said("result"), "Mine."]),
  });
  const property = fc.property(fc.array(copy, { minLength: 1, maxLength: 5 }), (copies) => {
    const duplicates = findDuplicates(historyOf(copies.map(({ runId, ...rest }) => prediction(runId, rest))));
    const standing = copies.filter(
      (_, place) => !duplicates.some(({ duplicate }) => duplicate.issue.number === place + 1),
    );
    const isTouched = ({ comments }) => comments.includes("Mine.");
    expect(standing.filter(isTouched)).toEqual(copies.filter(isTouched));
    expect(standing).not.toEqual([]);
    expect(standing.filter((one) => !isTouched(one)).length).toBeLessThanOrEqual(1);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
