import { readFileSync } from "node:fs";
import { parse } from "smol-toml";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { toAwsCron } from "../../functions/base/cron.ts";
import { configFileSchema } from "../../functions/config/file-schema.ts";
import { formulaFileSchema } from "../../functions/config/formula/file-schema.ts";
import { validateFiles } from "../support/deployment.ts";
import { tempFolder } from "../support/files.ts";

const text = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
const examplesIn = (page) => Array.from(text(page).matchAll(/```toml\n(.*?)```/gs), ([, toml]) => toml);

function propertiesOf(schema) {
  if (typeof schema !== "object" || schema === null) return [];
  return [...Object.entries(schema.properties ?? {}), ...Object.values(schema).flatMap(propertiesOf)];
}

describe.each([
  ["docs/configuration.md", "goblin.toml", configFileSchema, "docs/examples/goblin.toml"],
  ["docs/formulas.md", "formula.toml", formulaFileSchema, "formulas/run-predictor.toml"],
])("%s", (page, file, schema, shipped) => {
  it("has examples that validate with no warning, and fit the editors' schema", () => {
    expect(examplesIn(page).length).toBeGreaterThan(0);
    for (const example of [...examplesIn(page), text(shipped)]) {
      expect(validateFiles([file], { cwd: tempFolder({ [file]: example }) }).problems).toEqual([]);
      expect(schema.safeParse(parse(example)).error).toBeUndefined();
    }
  });

  it("has a JSON Schema that describes every key to an editor", () => {
    const properties = propertiesOf(z.toJSONSchema(schema));
    expect(properties.length).toBeGreaterThan(20);
    for (const [key, { description }] of properties) {
      expect(description, key).toMatch(/\.$/);
    }
  });
});

it("shows the schedules that AWS is really given", () => {
  const rows = [...text("docs/formulas.md").matchAll(/^\| `(.+?)` \|.*\| `(cron\(.+\))` \|$/gm)];
  expect(rows).not.toEqual([]);
  for (const [, cron, aws] of rows) expect(toAwsCron(cron)).toBe(aws);
});
