import { expect, test } from "vitest";
import { circlesIn, faultsIn, lineOf, sourcesIn } from "./layers.ts";

const sources = sourcesIn("functions");

test("imports point down, and a feature uses another only through its index", () => {
  expect(sources.length).toBeGreaterThan(100);
  expect(sources.flatMap(({ path, source }) => faultsIn(path, source))).toEqual([]);
});

test.each([
  ["adapters/store/a.ts", 'import type { A } from "../forge/b.ts";'],
  ["base/a.ts", 'await import("../cli/b.ts");'],
  ["cli/a.ts", 'export { a } from "../../infra/b.ts";'],
  ["features/one/a.ts", 'import { b } from "../two/b.ts";'],
  ["issues/a.ts", 'import "@octokit/core";'],
  ["extras/a.ts", ""],
])("the check refuses %s: %s", (path, source) => {
  expect(faultsIn(path, source)).toHaveLength(1);
});

test("no feature depends on itself", () => {
  expect(circlesIn(sources)).toEqual([]);
  const using = (one: string, other: string) => ({
    path: `features/${one}/a.ts`,
    source: `import "../${other}/index.ts";`,
  });
  expect(circlesIn([using("a", "b"), using("b", "c"), using("c", "a")])).toHaveLength(1);
});

test("only the host and the entries read the environment, apart from the PATH that git is found on", () => {
  const readers = sources.filter(({ path, source }) => lineOf(path) > 1 && /\bprocess\.env\b(?!\.PATH\b)/.test(source));
  expect(readers.map(({ path }) => path)).toEqual([]);
});
