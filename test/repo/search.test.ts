import fc from "fast-check";
import { RE2JS } from "re2js";
import { expect, onTestFinished, test, vi } from "vitest";
import { MAX_SEARCH_SECONDS } from "../../functions/adapters/repo/limits.ts";
import { Pack } from "../../functions/adapters/repo/pack.ts";
import { packedRepo } from "../../functions/adapters/repo/packed-repo.ts";
import { compilePattern } from "../../functions/adapters/repo/search.ts";
import { tempFolder } from "../support/files.ts";

async function repoOf(texts: string[]) {
  const repo = await Pack.build(tempFolder(), async (pack) => {
    for (const [index, text] of texts.entries()) pack.add(`f${1000 + index}`, Buffer.from(text));
    return packedRepo({ commit: "c", pack });
  });
  onTestFinished(() => repo.close());
  return repo;
}

test("the fast path finds exactly what RE2 finds line by line", async () => {
  const unit = fc.constantFrom(..."aabkKsSéÉ. \n\n\u212a\u017f😀");
  const texts = fc.sample(fc.string({ unit, maxLength: 30 }), { seed: 1, numRuns: 40 });
  const repo = await repoOf(texts);
  const pieces =
    "a b k S é 😀 ab . \\. | ? * + ^ $ \\b (a|bk) (ab)? [ab] [^a] [kK] (?i) (?-i:a) (?i:s) a{2} (a|)".split(" ");
  const patterns = fc.array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 5 }).map((parts) => parts.join(""));
  const agrees = fc.asyncProperty(patterns, fc.boolean(), async (pattern, ignoreCase) => {
    let reference: RE2JS;
    try {
      reference = RE2JS.compile(pattern, ignoreCase ? RE2JS.CASE_INSENSITIVE : 0);
    } catch {
      return fc.pre(false);
    }
    const expected = texts.flatMap((content, index) =>
      (content === "" ? [] : content.replace(/\n$/, "").split("\n"))
        .map((text, line) => ({ path: `f${1000 + index}`, line: line + 1, text }))
        .filter(({ text }) => reference.test(text)),
    );
    expect((await repo.search({ pattern, ignoreCase, limit: 1000 })).matches).toEqual(expected);
  });
  await fc.assert(agrees, { seed: 1, numRuns: 1000 });
});

test("a search with a redactor gives just what a search of the redacted files gives", async () => {
  const redactor = { redact: (text: string) => text.replaceAll("xyz", "[redacted]") };
  const unit = fc.constantFrom("xyz", "x", "a", " ", "\n", "é");
  const texts = fc.sample(fc.string({ unit, maxLength: 6 }), { seed: 1, numRuns: 40 });
  const [repo, redacted] = [await repoOf(texts), await repoOf(texts.map(redactor.redact))];
  const piece = fc.constantFrom(..."x xy z a é . \\[ \\[r d\\] \\] RED act \\[redacted\\] | ^ $ \\b".split(" "));
  const query = fc.record({
    pattern: fc.array(piece, { minLength: 1, maxLength: 4 }).map((parts) => parts.join("")),
    ignoreCase: fc.boolean(),
    limit: fc.constantFrom(2, 1000),
  });
  const agrees = fc.asyncProperty(query, async (asked) => {
    expect(await repo.search({ ...asked, redactor })).toEqual(await redacted.search(asked));
  });
  await fc.assert(agrees, { seed: 1, numRuns: 500 });
});

test.each(["TODO|FIXME", "(?i)secret\\w*", "\\beval\\("])("%s gets a prefilter", (pattern) => {
  expect(compilePattern({ pattern }).prefilter?.test("an ordinary line")).toBe(false);
});

test("files on both sides of a block's edge are searched", async () => {
  const repo = await repoOf(Array.from({ length: 300 }, () => `${"filler\n".repeat(1000)}edge`));
  const { matches } = await repo.search({ pattern: "edge", limit: 1000 });
  expect(matches).toEqual(repo.files.map(({ path }) => ({ path, line: 1001, text: "edge" })));
});

test("a pattern that stalls a backtracking engine is answered", async () => {
  const repo = await repoOf([`${"a".repeat(100_000)}!`]);
  expect((await repo.search({ pattern: "^(a+)+$", limit: 1 })).matches).toEqual([]);
});

test.each([
  ["(?=a)b", "RE2 syntax"],
  ["a".repeat(1001), "longer than 1000"],
  ["[ab]{1000}".repeat(6), "too complex"],
  ["one\ntwo", "line break"],
  ["one\\ntwo", "line break"],
])("an unusable pattern is refused with the reason (%#)", (pattern, reason) => {
  expect(() => compilePattern({ pattern })).toThrow(reason);
});

test.each(["a[^\\n]*b", "a[\\s\\n]b", "a\\\\nb"])("%s can match within a line, and is accepted", (pattern) => {
  expect(["a b", "a\\nb"].some((line) => compilePattern({ pattern }).expression.test(line))).toBe(true);
});

test("files that a search had no time for are unsearched", async () => {
  const repo = await repoOf(["a", "b"]);
  const now = vi
    .spyOn(performance, "now")
    .mockReturnValueOnce(0)
    .mockReturnValue(MAX_SEARCH_SECONDS * 1000 + 1);
  onTestFinished(() => now.mockRestore());
  expect(await repo.search({ pattern: "a", limit: 1 })).toMatchObject({
    filesSearched: 0,
    unsearched: ["f1000", "f1001"],
  });
});
