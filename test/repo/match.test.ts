import fc from "fast-check";
import picomatch from "picomatch";
import { expect, test } from "vitest";
import { cleanPath, folderMatcher, pathMatcher } from "../../functions/adapters/repo/match.ts";

test.each([
  ["./src//a.ts", "src/a.ts"],
  ["/src/a.ts", "src/a.ts"],
  ["src\\lib\\..\\a.ts", "src/a.ts"],
  ["src/", "src"],
  [".", ""],
  ["", ""],
  ["..a", "..a"],
  ["../../etc/passwd", undefined],
  ["/../x", undefined],
  ["a/../..", undefined],
  ["a\0b", undefined],
])("the path %j is cleaned to %j", (path, clean) => expect(cleanPath(path)).toBe(clean));

test.each([
  ["src", "src/a/b.ts", true],
  ["src", "src2/a.ts", false],
  ["./src/", "src/a.ts", true],
  [".", ".env", true],
  ["../**", "a", false],
  ["**/*.yml", ".github/workflows/ci.yml", true],
  ["*.ts", "src/a.ts", false],
  ["packages/*", "packages/a/index.ts", true],
  ["src/**/*.{ts,{j,cj}s}", "src/a.cjs", true],
  ["**/*.@(ts|js)", "a.js", true],
  ["**/*.(test|spec).ts", "a/b.spec.ts", true],
  ["app/[id]/page.tsx", "app/[id]/page.tsx", true],
  ["app/\\[id\\]/*.tsx", "app/[id]/page.tsx", true],
  ["app/(shop)/[[...slug]]/*", "app/(shop)/[[...slug]]/page.tsx", true],
  ["{{name}}/*.py", "{{name}}/a.py", true],
  ["v[!0-4].md", "v3.md", false],
  ["文書/?.md", "文書/😀.md", true],
])("%s against %s is %s", (glob, path, matches) => expect(pathMatcher(glob)(path)).toBe(matches));

test("globs that stall a backtracking matcher or expand without end are answered", () => {
  expect(pathMatcher(`${"*a".repeat(200)}b`)("a".repeat(250))).toBe(false);
  expect(pathMatcher("{a,b}".repeat(150))("ab".repeat(75))).toBe(true);
  expect(pathMatcher(`${"{a,".repeat(240)}b${"}".repeat(240)}`)("b")).toBe(true);
});

test("any text is a valid glob that matches itself", () => {
  const glob = fc.string({ unit: fc.constantFrom(..."ab*?[]{}(),|!@+^-$é"), minLength: 1, maxLength: 14 });
  fc.assert(
    fc.property(glob, (text) => pathMatcher(text)(text)),
    { seed: 1, numRuns: 2000 },
  );
});

test("ordinary globs agree with picomatch on a path or one of its folders", () => {
  const joined = (...parts: string[]) => fc.array(fc.constantFrom(...parts), { minLength: 1, maxLength: 4 });
  const globs = joined("a", "*", "**", "*.ts", "?", "{a,b}", "[ab].ts").filter((parts) => parts.at(-1) !== "**");
  const agrees = fc.property(globs, joined("a", "b", ".c", "a.ts"), (glob, path) => {
    const reference = picomatch(glob.join("/"), { dot: true });
    const expected = path.some((_, index) => reference(path.slice(0, index + 1).join("/")));
    return pathMatcher(glob.join("/"))(path.join("/")) === expected;
  });
  fc.assert(agrees, { seed: 1, numRuns: 1000 });
});

test("a scope that matches a file reaches into every folder above it", () => {
  const part = fc.constantFrom("a", "b", "*", "**", "a*", "[ab]", "{a,b}", "{a/b,b}", "@(a/a|b)", "?");
  const glob = fc.array(part, { maxLength: 3 }).map((parts) => parts.join("/"));
  const folder = fc.array(fc.constantFrom("a", "b"), { minLength: 1, maxLength: 3 }).map((parts) => parts.join("/"));
  const holds = fc.property(glob, folder, folder, (scope, above, rest) => {
    fc.pre(pathMatcher(scope)(`${above}/${rest}`));
    return folderMatcher(scope)(above);
  });
  fc.assert(holds, { seed: 1, numRuns: 500 });
});
