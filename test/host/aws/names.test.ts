import fc from "fast-check";
import { expect, test } from "vitest";
import { awsNames } from "../../../functions/host/aws/names.ts";

test("names never change, since deployed stacks depend on them", () => {
  expect([
    awsNames.stateMachine("goblin", "run-predictor"),
    awsNames.stepFunction("goblin", "run-predictor", "find-weakness-and-act"),
    awsNames.stepFunction("goblin", "a".repeat(48), "preflight"),
    awsNames.finishFunction("goblin"),
    awsNames.scheduleGroup("goblin"),
    awsNames.schedule("shop", "run-predictor"),
    awsNames.schedule("shop.js", "run-predictor", 3),
    awsNames.forgeSecret("goblin", "CODEBERG_TOKEN"),
    awsNames.otherSecret("goblin", "ANTHROPIC_API_KEY"),
    awsNames.parameter("goblin"),
  ]).toMatchInlineSnapshot(`
    [
      "goblin--run-predictor",
      "goblin--run-predictor--find-weakness-and-act",
      "goblin--aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-1075e14f",
      "goblin--finish",
      "goblin",
      "shop--run-predictor",
      "shop_js--run-predictor--3-d9450b40",
      "goblin/forge/CODEBERG_TOKEN",
      "goblin/ANTHROPIC_API_KEY",
      "/goblin/goblin/deployment",
    ]
  `);
});

test("two steps never share a function, and every name is one that AWS takes", () => {
  const piece = fc.constantFrom("a", "b", "-", "--", ".", "é", "x".repeat(30));
  const part = fc.array(piece, { minLength: 1, maxLength: 3 }).map((pieces) => pieces.join(""));
  const pairs = fc.uniqueArray(fc.tuple(part, part), {
    selector: (pair) => JSON.stringify(pair),
    minLength: 300,
    maxLength: 300,
  });
  fc.assert(
    fc.property(pairs, (steps) => {
      const names = steps.map(([formula, step]) => awsNames.stepFunction("goblin", formula, step));
      expect(new Set(names).size).toBe(steps.length);
      expect(names.filter((name) => !/^goblin--[\w-]{1,56}$/.test(name))).toEqual([]);
    }),
    { seed: 1, numRuns: 20 },
  );
});

test("one deployment's prefix does not cover another's machines", () => {
  expect(awsNames.stateMachine("goblin-staging", "run-predictor").startsWith(awsNames.prefix("goblin"))).toBe(false);
});
