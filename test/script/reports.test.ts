import picomatch from "picomatch";
import { expect, test } from "vitest";
import { describeJob } from "../../functions/features/script/job.ts";
import { scriptSettings } from "../../functions/features/script/settings.ts";

test.each([
  ["pytest --junitxml=report.xml", "report.xml"],
  ["cd api && pytest --junit-xml './out/tests.xml'", "api/out/tests.xml"],
  ["vitest run --reporter=junit --outputFile.junit=unit.xml", "unit.xml"],
  ["node --test --test-reporter=junit --test-reporter-destination=node.xml", "node.xml"],
  ["gotestsum --junitfile go.xml", "go.xml"],
])("the report of `%s` is looked for, and other XML is not", (run, path) => {
  const { reports } = describeJob(
    { formula: { name: "run-check", values: {} }, project: { name: "shop" }, runId: "r" },
    { id: "", commit: "", settings: scriptSettings.parse({ run, evidence: "exit-code" }), waiting: { others: [] } },
  );
  expect([path, "pom.xml"].filter((name) => picomatch.isMatch(name, reports))).toEqual([path]);
});
