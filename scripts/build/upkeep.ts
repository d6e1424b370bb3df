import { dirname, join } from "node:path";
import { build } from "esbuild";
import { UPKEEP_BUNDLE } from "../../infra/bundles.ts";
import { BUNDLING, quickStart } from "./bundling.ts";
import { lazyImports } from "./lazy-imports.ts";
import { pruneTo } from "./prune.ts";

/** The only bundle that holds the page's plotting libraries. */
export async function bundleUpkeep({ root, out }: { root: string; out: string }): Promise<void> {
  await build({
    ...BUNDLING,
    absWorkingDir: root,
    entryPoints: { index: join(root, "functions", "handlers", "upkeep-entry.ts") },
    outdir: join(out, UPKEEP_BUNDLE),
    plugins: [
      pruneTo(undefined, []),
      quickStart(join(root, "functions", "handlers", "upkeep-entry.ts")),
      lazyImports(UPKEEP_BUNDLE, dirname(out)),
    ],
  });
}
