import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { BUNDLING } from "../../scripts/build/bundling.ts";
import { LAZY_LISTS, lazyImports } from "../../scripts/build/lazy-imports.ts";
import { type Files, tempFolder } from "../support/files.ts";
import { checkLoads, recordLoads } from "../support/lazy-loads.ts";

async function bundled(files: Files) {
  const folder = tempFolder(files);
  const plugins = [lazyImports("command", folder)];
  await build({ ...BUNDLING, absWorkingDir: folder, entryPoints: ["functions/main.ts"], outdir: "out", plugins });
  return folder;
}

test("the build refuses a lazy import of a CommonJS package", async () => {
  const files = {
    "functions/main.ts": 'const { lock } = await import("old"); lock();',
    "node_modules/old/index.js": "exports.lock = () => {};",
  };
  await expect(bundled(files)).rejects.toThrow(/functions\/main\.ts loads node_modules\/old\/index\.js .*CommonJS/);
});

test("a lazy import is owed a test until a process has loaded it from the bundle", async () => {
  const folder = await bundled({
    "functions/main.ts": 'await (process.argv[2] === "new" ? import("./new.ts") : import("./old.ts"));',
    "functions/old.ts": "export const name = 1;",
    "functions/new.ts": "export const name = 2;",
  });
  const places = { lists: join(folder, LAZY_LISTS), records: join(folder, "records") };
  const run = (word: string) =>
    execFileSync(process.execPath, [recordLoads("command", places.records), join(folder, "out/main.mjs"), word]);

  run("old");
  expect(() => checkLoads(places)).toThrow(/\.ts\.\ncommand: functions\/new\.ts$/);
  run("new");
  expect(() => checkLoads(places)).not.toThrow();
});
