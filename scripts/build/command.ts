import { join } from "node:path";
import { build } from "esbuild";
import { lazyImports } from "./lazy-imports.ts";

/** Large, and loaded by few commands, so bundling them would only make the package bigger. */
const LEFT_OUT = ["@aws-sdk/*", "@gitbeaker/*", "@observablehq/*", "linkedom", "viem"];

/**
 * Replaces the compiled command with a bundle of it. Most of a short run is otherwise spent finding and loading the
 * several hundred modules of the model's SDK and zod. It stays in its folder, as the code finds files from there.
 */
export async function bundleCommand({ root, out }: { root: string; out: string }): Promise<void> {
  await build({
    absWorkingDir: root,
    entryPoints: [join(root, "functions", "cli", "main.ts")],
    outdir: join(out, "functions", "cli"),
    chunkNames: "chunk-[hash]",
    bundle: true,
    splitting: true,
    platform: "node",
    target: "node20",
    format: "esm",
    external: LEFT_OUT,
    minifyWhitespace: true,
    lineLimit: 200,
    banner: {
      js: 'import{createRequire as bundleRequire}from"node:module";const require=bundleRequire(import.meta.url);',
    },
    plugins: [lazyImports("command", out)],
    logLevel: "silent",
  });
}
