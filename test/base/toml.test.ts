import { join } from "node:path";
import fc from "fast-check";
import { stringify } from "smol-toml";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { lineFinder, MAX_PROBLEMS_PER_FILE, MAX_TOML_BYTES, parseToml, readToml } from "../../functions/base/toml.ts";
import { tempFolder } from "../support/files.ts";

const read = (content) => readToml(join(tempFolder({ "a.toml": content }), "a.toml"), "a.toml");

describe("reading a TOML file", () => {
  const clean = 'name = "café"\ntext = """\none\ntwo"""\n';
  it.each([
    ["a BOM and CRLF", `\uFEFF${clean.replaceAll("\n", "\r\n")}`],
    ["CR line ends", clean.replaceAll("\n", "\r")],
    ["UTF-16", Buffer.from(`\uFEFF${clean}`, "utf16le")],
    ["big-endian UTF-16", Buffer.from(`\uFEFF${clean}`, "utf16le").swap16()],
  ])("reads one with %s like the clean one", (_, content) => {
    expect(read(content).root.data).toEqual({ name: "café", text: "one\ntwo" });
  });

  it.each([
    ["another encoding", Buffer.from('a = 1\nb = "café"', "latin1"), 2, /Save the file as UTF-8/],
    ["curly quotes", "a = 1\nb = “x”", 2, /curly quotes/],
    ["a no-break space", "a = 1\nb\u00a0= 2", 2, /invisible/],
    ["a repeated key", "a = 1\na = 2", 2, /once/],
    ["a key that reaches the prototype", "[__proto__]\na = 1", 1, /other than/],
    ["endless nesting", `a = ${"[".repeat(5000)}`, 1, /at most 32/],
    ["an endless dotted key", `a = 1\n${"b.".repeat(20_000)}c = 1`, 2, /at most 32/],
    ["an endless header", `a = 1\n[${"b.".repeat(20_000)}c]`, 2, /at most 32/],
    ["a pasted code fence", "```toml\na = 1\n```", 1, /code fence/],
    ["too many bytes", "#".repeat(MAX_TOML_BYTES + 1), 1, /Shorten/],
  ])("refuses %s with the line and the fix", (_, content, line, fix) => {
    expect(read(content)).toMatchObject({ root: undefined, problems: [{ line, fix: expect.stringMatching(fix) }] });
  });

  it("never prints the line of a syntax error, which may hold a secret", () => {
    const { problems } = read("token = hunter2hunter2");
    expect(problems).toHaveLength(1);
    expect(JSON.stringify(problems)).not.toContain("hunter2");
  });

  it("stops listing problems at the limit, and says so", () => {
    const document = parseToml(Array.from({ length: 1000 }, (_, n) => `k${n} = 1`).join("\n"), "a.toml");
    document.root.read(z.object({}), { unknownKeys: "error" });
    expect(document.problems).toHaveLength(MAX_PROBLEMS_PER_FILE + 1);
    expect(document.problems.at(-1).cause).toBe("There are over 200 errors.");
  });
});

describe("finding the line of a key", () => {
  const lineOf = lineFinder(
    [
      "when = 2026-12-25 06:00:00 # [fake]",
      'text = """',
      '[[steps]] \\""" ',
      'id = "fake""""',
      "[[steps]]",
      "id = 'a # b'",
      "[[ steps ]]",
      "list = [",
      "  { id = 1 }, # ]",
      "  { id = 2, deep.er = [[], {}] },",
      "]",
      "[steps.with]",
      "\"a.b\" . 'c' = 1",
    ].join("\n"),
  );
  it.each([
    [["text"], 2],
    [["steps", 0, "id"], 6],
    [["steps", 1, "list", 1, "deep", "er"], 10],
    [["steps", 1, "with", "a.b", "c"], 13],
    [["steps", 1, "absent"], 7],
    [["absent"], 1],
  ])("puts %j on line %i", (path, line) => expect(lineOf(path)).toBe(line));

  it("is not misled by any value above the key", () => {
    const text = fc.string({ unit: fc.constantFrom(..."a#'\"\\[]{},=. \n\u2028") });
    const value = fc.oneof(
      text,
      fc.array(text),
      fc.dictionary(text, text),
      fc.array(fc.dictionary(text, fc.integer())),
    );
    const property = fc.property(fc.dictionary(text, value), (data) => {
      const toml = `${stringify(data)}\n[last]\nkey = 1`;
      expect(lineFinder(toml)(["last", "key"])).toBe(toml.split("\n").length);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});
