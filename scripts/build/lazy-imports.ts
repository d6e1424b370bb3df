import { mkdir, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import type { Metafile, Plugin } from "esbuild";

/** In dist/, and left out of the package. It has a file for each bundle, from each lazy import's source to its chunk. */
export const LAZY_LISTS = "lazy";

function lazyImportsOf({ inputs }: Metafile): { importer: string; path: string }[] {
  return Object.entries(inputs).flatMap(([importer, { imports }]) =>
    imports.flatMap(({ kind, external, path }) => (kind === "dynamic-import" && !external ? [{ importer, path }] : [])),
  );
}

/**
 * Refuses `import()` of a CommonJS package: Node gives its names, but in a bundle it has only a default export, so the
 * code would pass its tests and fail its users. Also lists Goblin's own lazy imports, for the tests to account for.
 */
export function lazyImports(bundle: string, dist: string): Plugin {
  return {
    name: "lazy-imports",
    setup(bundler) {
      bundler.initialOptions.metafile = true;
      bundler.onEnd(async ({ metafile }) => {
        if (!metafile) return undefined;
        const all = lazyImportsOf(metafile);
        const own = new Set(all.filter(({ importer }) => importer.startsWith("functions/")).map(({ path }) => path));
        // A path with a colon is a plugin's stand-in for code that is left out.
        const chunks = Object.entries(metafile.outputs).flatMap(([file, { entryPoint = "" }]) =>
          own.has(entryPoint) && !entryPoint.includes(":")
            ? [[entryPoint.replace(/^.*node_modules\//, ""), basename(file)]]
            : [],
        );
        await mkdir(join(dist, LAZY_LISTS), { recursive: true });
        await writeFile(join(dist, LAZY_LISTS, ".npmignore"), "*\n");
        await writeFile(join(dist, LAZY_LISTS, `${bundle}.json`), JSON.stringify(Object.fromEntries(chunks)));
        const errors = all
          .filter(({ path }) => metafile.inputs[path]?.format === "cjs")
          .map(({ importer, path }) => ({
            text:
              `${importer} loads ${path} with import(), but that is CommonJS and loses its names in a bundle. ` +
              "Import it at the top of a file, and load that file lazily.",
          }));
        return { errors };
      });
    },
  };
}
