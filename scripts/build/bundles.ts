import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { build } from "esbuild";
import { messageOf } from "../../functions/base/errors.ts";
import type { Kind } from "../../functions/steps/kind.ts";
import { BUNDLE_MANIFEST, type BundleManifest, FINISH_BUNDLE, RUNNER_BUNDLE, stepBundle } from "../../infra/bundles.ts";
import { BUNDLING, quickStart } from "./bundling.ts";
import { latePatterns } from "./late-patterns.ts";
import { lazyImports } from "./lazy-imports.ts";
import { pruneTo } from "./prune.ts";

async function hasCleanup(file: string): Promise<boolean> {
  const { metafile } = await build({
    entryPoints: [file],
    format: "esm",
    write: false,
    metafile: true,
    logLevel: "silent",
  });
  return Object.values(metafile.outputs).some((output) => output.exports.includes("cleanup"));
}

/** One folder for each kind of step in the registry, one for `finish` and one for the runner, each with an `index.mjs`. */
export async function bundleHandlers({ root, out }: { root: string; out: string }): Promise<void> {
  const { registry } = await import("../../functions/steps/registry.ts");
  const faults = new Set<string>();
  const note = (error: unknown): undefined => void faults.add(messageOf(error));

  const withCleanup: Kind[] = [];
  for (const kind of registry) {
    if (await hasCleanup(join(root, "functions", "steps", `${kind.name}.ts`)).catch(note)) withCleanup.push(kind);
  }
  const bundles = [
    ...registry.map((kind) => ({ folder: stepBundle(kind.name), entry: "step-entry.ts", kind })),
    { folder: FINISH_BUNDLE, entry: "finish-entry.ts", kind: undefined },
  ];
  await Promise.all(
    bundles.map(({ folder, entry, kind }) =>
      build({
        ...BUNDLING,
        absWorkingDir: root,
        entryPoints: { index: join(root, "functions", "handlers", entry) },
        outdir: join(out, folder),
        plugins: [
          pruneTo(kind, withCleanup),
          quickStart(join(root, "functions", "handlers", entry)),
          latePatterns,
          lazyImports(folder, dirname(out)),
        ],
      }).catch(note),
    ),
  );
  await build({
    ...BUNDLING,
    absWorkingDir: root,
    entryPoints: { index: join(root, "functions", "runner", "build.ts") },
    outdir: join(out, RUNNER_BUNDLE),
    plugins: [lazyImports(RUNNER_BUNDLE, dirname(out))],
  }).catch(note);

  const cleanups = withCleanup.map((kind) => kind.name);
  await mkdir(out, { recursive: true });
  await writeFile(join(out, BUNDLE_MANIFEST), JSON.stringify({ cleanups } satisfies BundleManifest));
  if (faults.size > 0) throw new Error([...faults].join("\n"));
}
