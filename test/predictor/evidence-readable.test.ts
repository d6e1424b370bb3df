import { expect, test } from "vitest";
import { readableBy } from "../../functions/features/predictor/sources.ts";
import { writeFiles } from "../support/files.ts";
import { toolCall } from "../support/messages.ts";
import { cite, finding, plan } from "../support/plans.ts";
import { reasonsOf, scenes } from "./scene.ts";

const scene = scenes();
const NAME = "evidence/holdout/2026-12-24.json";
const evidence = (data: object) =>
  JSON.stringify({
    verdict: "failed",
    summary: "the source",
    checks: [{ name: "drains", passed: false, detail: "the source" }],
    data,
  });

test("the model sees that a hidden scenario failed, but can neither read nor cite its source", async () => {
  const { play, model, state } = await scene();
  writeFiles(state, { [`shop/${NAME}`]: evidence({ hidden: true, output: "the source" }) });
  const quoting = finding(0, { citations: [cite(NAME, "the source", "evidence")] });
  const result = await play([toolCall("read_evidence", { name: NAME }), plan(quoting)]);
  expect(model.requests[1]?.toolResults[0]?.text).toContain("drains");
  expect(model.requests[1]?.raw).not.toMatch(/the source\\?"/);
  expect(reasonsOf(result)).toEqual([expect.stringContaining("is not in")]);
});

test("an exploit's checks are withheld from it only on a public repository", async () => {
  const item = {
    ref: NAME,
    origin: "store" as const,
    category: "holdout",
    date: undefined,
    read: async () => evidence({ sensitive: true }),
  };
  expect(await readableBy("public", item).read()).toMatch(/^(?!.*drains).*"failed"/s);
  expect(await readableBy("members", item).read()).toContain("drains");
});
