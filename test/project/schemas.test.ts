import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { writeSchemas } from "../../scripts/schemas.ts";
import { ROOT } from "../support/command.ts";
import { tempFolder } from "../support/files.ts";

const STEP = 'name = "mine"\n[[steps]]\nid = "go"\n';

test("the JSON Schemas accept every shipped formula and configuration, and mark a slip", async () => {
  const out = tempFolder({});
  await writeSchemas(out);
  const ajv = new Ajv({ strict: false });
  const [config, formula] = ["config", "formula"].map((name) =>
    ajv.compile(JSON.parse(readFileSync(join(out, `${name}.json`), "utf8"))),
  );
  const shipped = ["formulas", "docs/examples"]
    .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true }).map((name) => `${folder}/${name}`))
    .filter((path) => /(?:formulas\/[\w-]+|goblin)\.toml$/.test(path));
  const fits = (path: string) =>
    (path.endsWith("goblin.toml") ? config : formula)(parse(readFileSync(join(ROOT, path), "utf8")));

  expect(shipped).toEqual(expect.arrayContaining(["formulas/run-check.toml", "docs/examples/goblin.toml"]));
  expect(shipped.filter((path) => !fits(path))).toEqual([]);
  expect(config(parse('[projects.shop]\nrepoo = "acme/shop"'))).toBe(false);
  const lines = ['uses = "script"\nwith.run = "x"', 'uses = "script"\nwith.rnu = "x"', 'uses = "scrip"', "titel = 1"];
  expect(lines.filter((line) => formula(parse(STEP + line)))).toEqual([lines[0]]);
});
