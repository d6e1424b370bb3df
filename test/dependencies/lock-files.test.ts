import fc from "fast-check";
import { expect, test } from "vitest";
import { compareVersions } from "../../functions/features/dependencies/exposures.ts";
import { MAX_LOCK_FILES, readInventory } from "../../functions/features/dependencies/lock-files.ts";
import { passageOf } from "../../functions/features/dependencies/locked.ts";
import { pnpmLock, times } from "../input/repository-files.ts";
import { SAMPLES } from "./samples.ts";

const inventoryOf = (files: Record<string, string>) =>
  readInventory({
    paths: async () => Object.keys(files),
    read: async (path) => ({ status: "text", text: files[path] ?? "" }),
  });

test.each(SAMPLES)("%s: registry releases are found, each with its exact passage", async (_, path, text, expected) => {
  const { dependencies, gaps } = await inventoryOf({ [path]: text });
  expect(gaps).toEqual([]);
  const use = (dev?: boolean) => (dev === undefined ? "" : dev ? " dev" : " prod");
  expect(dependencies.map(({ name, version, dev }) => `${name} ${version}${use(dev)}`)).toEqual(expected);
  for (const dependency of dependencies) {
    const { line = 0, quote = "" } = passageOf(text, dependency) ?? {};
    expect(quote.split(/[^\w.-]v?|\/|_|-arm/)).toContain(dependency.version);
    expect(
      text
        .split("\n")
        .slice(line - 1)
        .join("\n")
        .trimStart()
        .startsWith(quote),
    ).toBe(true);
  }
});

test.each(["package-lock.json", "yarn.lock", "bun.lock", "pnpm-lock.yaml", "Cargo.lock", "uv.lock", "composer.lock"])(
  "%s with a merge conflict is a named gap, and the other files are still read",
  async (path) => {
    const { gaps, lockFiles } = await inventoryOf({ [path]: "<<<<<<< HEAD\n{\n", "requirements.txt": "a==1" });
    expect(gaps).toEqual([expect.stringContaining(`${path} could not be parsed`)]);
    expect(lockFiles).toEqual(["requirements.txt"]);
  },
);

const SCRAPS = [
  "",
  "\n",
  "  ",
  ..."{}[](),:@\"'#-=*&\\\u2028",
  "null",
  "__proto__",
  "constructor",
  "---\n",
  "[[package]]\n",
];

test.each(SAMPLES)("%s: a damaged copy is read or is a gap, and never trips its reader", async (_, path, whole) => {
  const edit = fc.tuple(fc.nat(whole.length), fc.nat(12), fc.constantFrom(...SCRAPS));
  const property = fc.asyncProperty(fc.array(edit, { minLength: 1, maxLength: 3 }), async (edits) => {
    const text = edits.reduce((sum, [at, cut, scrap]) => sum.slice(0, at) + scrap + sum.slice(at + cut), whole);
    const { dependencies, gaps, lockFiles } = await inventoryOf({ [path]: text });
    expect(lockFiles.length + gaps.length).toBe(1);
    expect(gaps.join()).not.toMatch(/Cannot read prop|is not (a function|iterable)|non-object|call stack/);
    for (const dependency of dependencies) expect(text).toContain(passageOf(text, dependency)?.quote ?? "");
  });
  await fc.assert(property, { seed: 9, numRuns: 60 });
});

test("a long pnpm-lock.yaml reads the same wherever it is cut into parts", async () => {
  const prettified = (text: string) => text.replace(/: \{(integrity.*)\}/g, ":\n      {\n        $1,\n      }");
  const longKeys = (text: string) => text.replace(/^ {2}('.*'):\n {4}dependencies:/gm, "  ? $1\n  : dependencies:");
  const expected = Array.from({ length: 200 }, (_, nth) => `@shop/package-${nth} ${nth >= 100}`);
  for (const [nth, restyle] of [String, prettified, longKeys].entries()) {
    const text = `---\nlockfileVersion: '9.0'\n#${"-".repeat(nth * 9000)}\n---\n${restyle(pnpmLock(200))}`;
    const { dependencies, gaps } = await inventoryOf({ "pnpm-lock.yaml": text });
    expect([dependencies.map(({ name, dev }) => `${name} ${dev}`), gaps]).toEqual([expected, []]);
  }
});

test("one project's dependencies may be longer than an entry, as may Poetry's old list of hashes", async () => {
  const needs = times(3000, (nth) => `      a${nth}:\n        specifier: ${"1".repeat(80)}\n        version: 1.0.0\n`);
  const rest = "packages:\n  a2999@1.0.0: {}\nsnapshots:\n  a2999@1.0.0: {}\n";
  const { dependencies } = await inventoryOf({
    "pnpm-lock.yaml": `lockfileVersion: '9.0'\nimporters:\n  .:\n    dependencies:\n${needs}${rest}`,
    "poetry.lock": `[[package]]\nname = "b"\nversion = "1"\n[metadata.files]\nb = "${"0".repeat(2 ** 21)}"`,
  });
  expect(dependencies).toMatchObject([{ name: "a2999", dev: false }, { name: "b" }]);
});

test("past the limit on lock files the shallowest are read, and the rest are a gap", async () => {
  const deep = Array.from({ length: MAX_LOCK_FILES }, (_, index) => [`p/${index}/go.mod`, ""]);
  const { gaps, lockFiles } = await inventoryOf({ ...Object.fromEntries(deep), "requirements.txt": "" });
  expect(lockFiles[0]).toBe("requirements.txt");
  expect(gaps).toEqual([expect.stringContaining("1 more lock file")]);
});

test("versions sort by number, with pre-releases before and post-releases after their release", () => {
  const ordered = ["0.9", "1.0.0-alpha", "1.0.0-rc.2", "1.0rc10", "v1.0.0", "1.0.post1", "1.0.0.1", "1.2", "1.10"];
  expect(ordered.toReversed().sort(compareVersions)).toEqual(ordered);
  expect(compareVersions("2.0+incompatible", "2.0.0")).toBe(0);
});

const ADDRESS = "https://registry.invalid/real/-/real-1.0.0.tgz";
test.each([
  ["package-lock.json", JSON.stringify({ dependencies: { alias: { version: ADDRESS } } })],
  ["yarn.lock", `"alias@${ADDRESS}":\n  version: 1.0.0\n  resolution: "alias@${ADDRESS}"\n`],
  ["pnpm-lock.yaml", `lockfileVersion: '9.0'\npackages:\n  real@${ADDRESS}:\n    resolution: {tarball: ${ADDRESS}}\n`],
  ["bun.lock", JSON.stringify({ lockfileVersion: 1, packages: { alias: [`real@${ADDRESS}`, {}] } })],
])("%s: a release that is asked for by its address in a registry is found", async (path, text) => {
  expect((await inventoryOf({ [path]: text })).dependencies).toMatchObject([{ name: "real", version: "1.0.0" }]);
});
