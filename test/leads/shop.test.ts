import { spawnSync } from "node:child_process";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../support/files.ts";
import { leadsOf } from "./project.ts";

const DOCS = join(import.meta.dirname, "../../docs");
const SHOP = join(DOCS, "examples/shop");

test("the example shop has the four leads that the manual lists, on any date and without git", async () => {
  const folder = tempFolder();
  cpSync(SHOP, folder, { recursive: true });
  const findings = await leadsOf(folder);
  expect(findings.map(({ key }) => key)).toEqual([
    "objective-not-done-take-real-orders",
    "weak-evidence",
    "tests-not-in-ci-javascript",
    "docs-name-missing-scripts",
  ]);
  for (const { title } of findings) expect(readFileSync(join(DOCS, "leads.md"), "utf8")).toContain(title);
  expect(await leadsOf(folder, { now: new Date("2040-01-01") })).toEqual(findings);
});

test("the shop's CI command passes, while the test it leaves out shows the discount taken twice", () => {
  const run = (command: string) => spawnSync(command, { cwd: SHOP, shell: true, encoding: "utf8" });
  expect(run("npm test").status).toBe(0);
  expect(run("node --test test/checkout.test.js")).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("3740"),
  });
});
