import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scenes } from "../predictor/scene.ts";
import { actionBody, BUGGY_FILES, checkConfig } from "../support/experiments.ts";

const scene = scenes();

test.each([
  ["paid once", undefined, "was edited while it ran"],
  ["nothing", [{ verdict: "confirmed" }], "**Confirmed.**"],
])("an action in which %s is replaced while it runs", async (words, settled, said) => {
  const { play, tracker, configure, state } = await scene({ files: BUGGY_FILES, env: { PATH: process.env.PATH } });
  const action = join(state, "shop/issues/2.md");
  const edit = `sed -i.old "s/${words}/renamed/" ${action}; rm ${action}.old; sh check.sh`;
  configure({ project: checkConfig("shop", edit) });
  const label = (name: string) => [{ id: name, name }];
  await tracker.createIssue({ title: "Paid twice", body: "", labels: label("prediction/unreviewed") });
  const body = actionBody("prediction: 1\nexpect: refunds are paid once\n");
  await tracker.createIssue({ title: "Try it", body, labels: label("action") });
  const { experiments } = await play([], { formula: "run-actions" });
  expect(experiments[0].settled?.map(({ verdict }) => ({ verdict }))).toEqual(settled);
  expect(readFileSync(action, "utf8")).toContain(said);
});
