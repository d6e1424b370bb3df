import { join } from "node:path";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { explainIssue } from "../../functions/base/problem.ts";
import { parseToml } from "../../functions/base/toml.ts";
import { valueAt } from "../../functions/base/toml-table.ts";
import { configKeys, formulaUseKeys, priceKeys, projectKeys } from "../../functions/config/file-schema.ts";
import { formulaEntry } from "../../functions/config/formula/catalogue.ts";
import { contextKeys, formulaKeys, stepKeys, variableKeys } from "../../functions/config/formula/file-schema.ts";
import { caseSchema, readCases } from "../../functions/features/eval/cases.ts";
import { registry } from "../../functions/host/registry.ts";
import { validateFiles } from "../support/deployment.ts";
import { tempFolder } from "../support/files.ts";

const SCALARS = ['""', '"1"', '"false"', '"31/12/2026"', '"a b/../c"', "2", "-1", "0.5", "inf", "true", "2026-12-31"];
const INNER = ["name", "min", "equals", "pick", "args", "where", "file", "a", '"/ b"'];
const inTables = (values: string[]) => INNER.flatMap((key) => values.map((value) => `{ ${key} = ${value} }`));
const tables = inTables([...SCALARS, "[{}]", "{ a = [] }"]);
const WRONG = [...SCALARS, "[]", "{}", ...tables, ...[...SCALARS, ...tables].map((value) => `[${value}]`)];
const VALUES = WRONG.map((written) => parse(`value = ${written}`).value);

const TABLES = { configKeys, projectKeys, formulaUseKeys, priceKeys, formulaKeys, stepKeys, variableKeys, contextKeys };

test.each([...Object.entries({ ...TABLES, caseSchema }), ...registry.map(({ name, settings }) => [name, settings])])(
  "%s: whatever is put in a key, the message says what is wanted",
  (_, table) => {
    const unhelpful = new Set();
    for (const [key, schema] of Object.entries(table.shape)) {
      for (const value of VALUES) {
        for (const issue of schema.safeParse(value).error?.issues ?? []) {
          const given = valueAt(value, issue.path);
          const { cause, fix } = explainIssue(issue, [key, ...issue.path].join("."), given);
          const isNoHelp = /Invalid|Unrecognized|expected|Correct it\.|Use \.|undefined|\[object/.test(cause + fix);
          if (isNoHelp || fix === `Did you mean ${JSON.stringify(given)}?`) unhelpful.add(`${cause} ${fix}`);
        }
      }
    }
    expect([...unhelpful]).toEqual([]);
  },
);

test.each([
  ['version = "1"', []],
  ["version = 2", ["Write version = 1. A file of a later version needs a later Goblin."]],
  ["defaults.forge = 1", ['Use one of "gitea", "forgejo", "codeberg", "github", "gitlab".']],
  ['defaults.branch = ["main"]', ["Give one value, in quotes."]],
  [
    '[projects.a.formulas.run-check.with.check]\nrun = "x"\nenv."MY VAR" = "1"',
    ["Use the name of an environment variable."],
  ],
])("%s", (toml, fixes) => {
  const { problems } = validateFiles([], { cwd: tempFolder({ "goblin.toml": toml }) });
  expect(problems.map(({ fix }) => fix)).toEqual(fixes);
});

test("a group is one group in any letter case", () => {
  const text = 'name = "a"\nexclusive = "Heavy"\n[[steps]]\nid = "deliver"\n';
  expect(formulaEntry(parseToml(text, "a.toml"), registry).formula?.exclusive).toBe("heavy");
});

function caseWith(line: string) {
  const text = `weakness = "w"\nplaces = [{ file = "a" }]\nhealthy.a = "b"\n${line}\n`;
  return readCases(join(tempFolder({ "case.toml": text }), "case.toml"))[0];
}

test("a case's day is read in any form that cannot be mistaken, and any other is told the form", () => {
  for (const day of ["2026-12-31", '"2026-12-31"', "2026-12-31T00:00:00Z", '"2026-12-31T01:00:00+01:00"']) {
    expect(caseWith(`today = ${day}`).today).toEqual(new Date("2026-12-31"));
  }
  for (const day of ['"31/12/2026"', '"Dec 31, 2026"', '"2026-02-30"', "20261231", "09:00:00"]) {
    expect(() => caseWith(`today = ${day}`)).toThrow(
      ':4: "today" is not valid. Write it as year-month-day, like 2026-12-31.',
    );
  }
  expect(() => caseWith("files.a = true")).toThrow('"files.a" is of the wrong kind. Use text, or false.');
});
