import fc from "fast-check";
import { expect, test } from "vitest";
import { basisSchema, evidenceFor, mayDisclose, placeFor } from "../../functions/issues/disclosure.ts";

const RUNS = { seed: 14, numRuns: 300 };
const basis = fc.subarray([...basisSchema.options]);
const audience = fc.constantFrom("public", "reporter", "team", "members", "confidential", "operator");

test("the public, and readers who are not known, are told only what rests on nothing private", () => {
  fc.assert(
    fc.property(basis, (rests) => {
      expect([mayDisclose(rests, "public"), mayDisclose(rests, undefined)]).toEqual([!rests.length, !rests.length]);
      expect(mayDisclose(rests, "operator")).toBe(true);
    }),
    RUNS,
  );
});

test("a text may be told just when each of its parts may", () => {
  fc.assert(
    fc.property(basis, basis, audience, (one, other, to) => {
      expect(mayDisclose([...one, ...other], to)).toBe(mayDisclose(one, to) && mayDisclose(other, to));
    }),
    RUNS,
  );
});

test.each([
  [[], true, false, "issue"],
  [["internal"], true, false, "withheld"],
  [["sensitive"], true, false, "withheld"],
  [["internal"], true, true, "confidential issue"],
  [["internal", "sensitive"], false, false, "issue"],
  [["internal"], false, true, "issue"],
  [["sensitive"], false, true, "confidential issue"],
  [["hidden"], false, true, "withheld"],
])(
  "a finding that rests on %j (public: %s, confidential issues: %s) goes to: %s",
  (rests, isPublic, canConceal, place) => {
    expect(placeFor(rests, { isPublic, canConceal })).toBe(place);
  },
);

test("evidence shows its output only to those who may see it, whatever its data holds", () => {
  const flag = fc.constantFrom(undefined, false, true, "yes");
  fc.assert(
    fc.property(fc.record({ hidden: flag, sensitive: flag }), audience, (flags, to) => {
      const checks = [{ name: "NAME", passed: false, detail: "OUTPUT" }];
      const evidence = { verdict: "failed", summary: "OUTPUT", checks, data: { ...flags, report: "OUTPUT" } };
      const shown = JSON.stringify(evidenceFor(evidence, to)?.evidence ?? "");
      const isOutsider = to === "public" || to === "reporter";
      const showsNames = !(flags.sensitive && (isOutsider || to === "team"));
      const showsOutput = showsNames && !isOutsider && (!flags.hidden || to === "operator");
      expect([shown.includes("NAME"), shown.includes("OUTPUT")]).toEqual([showsNames, showsOutput]);
    }),
    RUNS,
  );
});
