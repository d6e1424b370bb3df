import { expect, test } from "vitest";
import { BUGGY_FILES, checkConfig, exploit } from "../support/experiments.ts";
import { plan } from "../support/plans.ts";
import { scenes, titlesFiled } from "./scene.ts";

const scene = scenes();

test("the test that confirmed a prediction is not raised as failing evidence until that is closed", async () => {
  const { play, tracker } = await scene({
    files: BUGGY_FILES,
    project: checkConfig(),
    env: { PATH: process.env.PATH },
  });
  expect((await play([plan(exploit())])).experiments).toMatchObject([{ settled: [{ verdict: "confirmed" }] }]);
  expect(titlesFiled(await play([], { model: false }))).toEqual([]);
  await tracker.closeIssue(1);
  expect(titlesFiled(await play([], { model: false }))).toEqual(["The check evidence is failing"]);
});
