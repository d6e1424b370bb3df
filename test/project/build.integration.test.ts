import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { registry } from "../../functions/host/registry.ts";
import { schemas } from "../../functions/host/schemas.ts";
import { bundle } from "../../scripts/bundle.ts";
import { type Files, tempFolder } from "../support/files.ts";
import { builtBundles, checkLoads, lazyCommonJs, recordLoads } from "../support/lazy-loads.ts";

async function bundled(files: Files) {
  const folder = tempFolder(files);
  return { folder, meta: await bundle({ absWorkingDir: folder, entryPoints: ["functions/main.ts"], outdir: "out" }) };
}

test("no bundle loads a CommonJS package with import(), which would lose its names", async () => {
  expect(Object.values(builtBundles()).flat().flatMap(lazyCommonJs)).toEqual([]);
  const { meta } = await bundled({
    "functions/main.ts": 'const { lock } = await import("old"); lock();',
    "node_modules/old/index.js": "exports.lock = () => {};",
  });
  expect(lazyCommonJs(meta)).toEqual(["functions/main.ts loads node_modules/old/index.js"]);
});

test("a lazy import is owed a test until a process has loaded it from the bundle", async () => {
  const { folder, meta } = await bundled({
    "functions/main.ts": 'await (process.argv[2] === "new" ? import("./new.ts") : import("./old.ts"));',
    "functions/old.ts": "export const name = 1;",
    "functions/new.ts": "export const name = 2;",
  });
  const places = { bundles: { command: [meta] }, records: join(folder, "records") };
  const run = (word: string) =>
    execFileSync(process.execPath, [recordLoads("command", places.records), join(folder, "out/main.mjs"), word]);

  run("old");
  expect(() => checkLoads(places)).toThrow(/\.ts\.\ncommand: functions\/new\.ts$/);
  run("new");
  expect(() => checkLoads(places)).not.toThrow();
});

test("the registry says which kinds clean up, since finish is given their permissions", async () => {
  for (const { name, cleansUp = false, load } of registry) {
    expect([name, cleansUp]).toEqual([name, "cleanup" in (await load())]);
  }
});

test("every JSON Schema is published", () => {
  expect(readdirSync("dist/schemas").sort()).toEqual(Object.keys(schemas).sort());
  for (const file of Object.keys(schemas)) {
    expect(JSON.parse(readFileSync(join("dist/schemas", file), "utf8"))).toMatchObject({ type: "object" });
  }
});
