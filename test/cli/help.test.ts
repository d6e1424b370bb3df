import { build } from "esbuild";
import { expect, test } from "vitest";

test("--help loads no package but the parser of flags and the colours", async () => {
  const { metafile } = await build({
    entryPoints: ["functions/cli/main.ts"],
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
    write: false,
    metafile: true,
  });
  const loaded = new Set(["functions/cli/main.ts"]);
  for (const file of loaded) {
    for (const { kind, path } of metafile.inputs[file]?.imports ?? [])
      if (kind === "import-statement") loaded.add(path);
  }
  expect([...loaded].filter((name) => !/^(?:functions\/|node:|\.)/.test(name)).sort()).toEqual([
    "commander",
    "picocolors",
  ]);
});
