import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { readRequest } from "../../functions/issues/action.ts";
import { goblin, ROOT } from "../support/command.ts";
import { tempFolder } from "../support/files.ts";
import { OFFLINE } from "../support/predictor.ts";

const page = (name: string) => readFileSync(`${ROOT}docs/${name}.md`, "utf8");
const example = (name: string, language: string) => page(name).split(`\`\`\`${language}\n`)[1]?.split("```")[0] ?? "";

test("the library's example prints the example shop's weaknesses", async () => {
  const cwd = tempFolder({ "example.mjs": example("running", "js") });
  cpSync(`${ROOT}docs/examples/shop`, cwd, { recursive: true });
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/goblin-predictor"), "junction");
  const { stdout } = await promisify(execFile)(process.execPath, ["example.mjs"], { cwd, env: OFFLINE });
  const planted = Array.from(page("leads").matchAll(/^\d\. (.*\n)/gm), ([, title]) => title);
  expect(planted).toHaveLength(4);
  expect(stdout).toBe(planted.join(""));
});

test("the example of an action asks for what the page says", () => {
  expect(readRequest({ issue: { title: "Try it", body: example("actions", "yaml") } })).toEqual({
    formula: "run-check",
    vars: { focus: "checkout" },
    prediction: 7,
    expect: "discount is applied once",
  });
  const [, title] = /`(action: .+?)`/.exec(page("actions")) ?? [];
  expect(readRequest({ issue: { title, body: "" } })).toMatchObject({
    formula: "run-holdout",
    focus: "checkout flow",
    prediction: 7,
  });
});

test("the example of run-check is valid", async () => {
  const cwd = tempFolder({ "goblin.toml": example("experiments", "toml") });
  const { stdout } = await goblin(["validate", "--json"], { cwd });
  expect(JSON.parse(stdout)).toMatchObject({ valid: true, problems: [] });
});
