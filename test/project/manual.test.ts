import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { buildKeys } from "../../functions/adapters/sandbox/codebuild/protocol.ts";
import { keys } from "../../functions/engine/keys.ts";
import { runResultSchema } from "../../functions/engine/result.ts";
import { registry } from "../../functions/host/registry.ts";
import { readRequest } from "../../functions/issues/action.ts";
import { goblin, ROOT } from "../support/command.ts";
import { tempFolder } from "../support/files.ts";
import { OFFLINE } from "../support/predictor.ts";

const page = (name: string) => readFileSync(`${ROOT}docs/${name}.md`, "utf8");
const example = (name: string, language: string) => page(name).split(`\`\`\`${language}\n`)[1]?.split("```")[0] ?? "";

/** The cells of each row of the table whose first column has this heading. */
function rows(name: string, heading: string) {
  const table = page(name)
    .split("\n\n")
    .find((block) => block.startsWith(`| ${heading} |`));
  return (table ?? "")
    .split("\n")
    .slice(2)
    .map((line) => line.slice(2, -2).split(" | "));
}

const named = (name: string, heading: string) =>
  rows(name, heading).flatMap(([cell = ""]) => Array.from(cell.matchAll(/`(.+?)`/g), ([, code = ""]) => code));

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
  const [, title] = /a title such as\s+`(.+?)`/.exec(page("actions")) ?? [];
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

test("the flags and the result of goblin run are listed", async () => {
  const { stdout } = await goblin(["run", "--help"], { cwd: ROOT });
  const flags = named("running", "Flag").map((flag) => flag.split(" ")[0]);
  expect(flags.sort()).toEqual(stdout.match(/(?<=^ {2})--[\w-]+/gm)?.sort());
  expect(named("running", "Field").sort()).toEqual([...Object.keys(runResultSchema.shape), "experiments"].sort());
});

test("the table of kinds is the registry", () => {
  expect(named("formulas", "Kind")).toEqual(registry.map(({ name }) => name));
});

test("the line that adds a kind is one of the registry's", () => {
  const [line] = /^ +defineKind.*$/m.exec(readFileSync(`${ROOT}docs/architecture.md`, "utf8"));
  expect(readFileSync(`${ROOT}functions/host/registry.ts`, "utf8").split("\n")).toContain(line);
});

test("the table of shipped formulas has each one's schedule, and whether an action may start it", () => {
  const shipped = readdirSync(`${ROOT}formulas`).map((file) => {
    const { name, schedule, dispatchable } = parse(readFileSync(`${ROOT}formulas/${file}`, "utf8"));
    return [name, schedule ? `\`${schedule}\`` : "none", dispatchable ? "yes" : "no"];
  });
  const listed = rows("formulas", "Formula").map(([link = "", , ...rest]) => [link.split("`")[1], ...rest]);
  expect(listed.sort()).toEqual(shipped.sort());
});

test("the layout names every folder of functions/", () => {
  const entries = readdirSync(`${ROOT}functions`).map((name) => (name.endsWith(".ts") ? name : `${name}/`));
  expect(named("architecture", "Folders").sort()).toEqual(entries.sort());
});

test("the table of stored keys has a row for every kind of key", () => {
  const stem = (key: string) => key.split("/", 2).join("/");
  const made = Object.values({ ...keys, ...buildKeys }).map((key) =>
    stem(typeof key === "string" ? key : key("PROJECT", "name")),
  );
  expect(named("architecture", "Key").map(stem)).toEqual(expect.arrayContaining(made));
});
