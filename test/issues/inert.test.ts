import fc from "fast-check";
import { marked } from "marked";
import { expect, test } from "vitest";
import { wordReader } from "../../functions/features/predictor/check/same-cause.ts";
import { code, inertCell, inertLine, inertText, inertTitle } from "../../functions/issues/inert.ts";
import { GITLAB_REFERENCES, hostileText } from "../support/hostile.ts";

const html = (markdown: string) => marked.parse(markdown, { async: false, gfm: true });
const PLAIN_TAGS = /<\/?(p|code|ul|li)>|<\/?ol( start="\d+")?>/g;
const REFERENCE =
  /@\w|\w[#!$]\d|\bG[HL]-\d|:\/\/|&\d|\*iteration:|[a-z]\d*[~%][\w"]|\w\/\w+>|\[(issue|work_item|epic|cadence|vulnerability|feature_flag|contact|wiki_page):/;

/** What a forge looks through for references: the rendered text outside code. */
function proseOf(markdown: string) {
  const prose = html(markdown)
    .replace(/<code>.*?<\/code>/gs, " ")
    .replace(PLAIN_TAGS, " ");
  return prose.replaceAll("&quot;", '"').replaceAll("&#39;", "'").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
}

function expectInert(markdown: string) {
  const rendered = html(markdown);
  expect(rendered.replace(PLAIN_TAGS, "")).not.toContain("<");
  expect(rendered.replace(/<code>.*?<\/code>/gs, " ")).not.toMatch(/&#64;|&commat;/);
  expect(proseOf(markdown)).not.toMatch(REFERENCE);
  expect(markdown).not.toMatch(/^\s*\/|<!--/m);
}

test("no text makes a link, image, mention, reference, quick action, marker or markup", () => {
  const property = fc.property(hostileText, hostileText, (text, next) => {
    expectInert(inertText(text));
    expect(inertTitle(text)).not.toMatch(REFERENCE);
    expectInert(`Theory: ${inertLine(text)}\n\nSee ${code(next)} here`);
    expect(html(`| a | b |\n|-|-|\n| ${inertCell(text)} | end |`)).toContain("<td>end</td>");
  });
  fc.assert(property, { seed: 2, numRuns: 3000 });
});

test.each(GITLAB_REFERENCES)("%s is no reference, and reads and compares as it did", (reference) => {
  const text = `See ${reference} first`;
  expect(text).toMatch(REFERENCE);
  for (const shown of [inertTitle(text), proseOf(inertLine(text)).trim()]) {
    expect(shown).not.toMatch(REFERENCE);
    expect(shown.replaceAll("\u200b", "")).toBe(text);
  }
  expect(wordReader()(inertTitle(text))).toEqual(wordReader()(text));
});

test("an empty code span does not join the halves of a mention or a reference", () => {
  expectInert(inertText("@` `alice, other/repo` `#1"));
});

test.each([
  "R&D saw items[start:end] grow 50%-60%, and a -> b > c in `grp/sub&7` and `[issue:a/b/1]`.",
  "Calls `refund(order)` twice, as #12 says; snake_case stays (50% of 1,000).",
  "`@scope/package` is pinned to 2.1.",
  "返金が二重に処理される 🧾👩‍👩‍👧",
  "First.\n\n- one\n- `two`\n\n1. three",
])("ordinary text is left alone: %j", (text) => {
  expect(inertText(text)).toBe(text);
});

test("what is escaped still reads the same", () => {
  const rendered = html(inertLine("if a < b && *p costs $5, ask @alice: see https://example.invalid/x."));
  expect(rendered.replaceAll("\u200b", "")).toBe(
    "<p>if a &lt; b &amp;&amp; *p costs $5, ask @alice: see <code>https://example.invalid/x</code>.</p>\n",
  );
});

test("a fenced block becomes lines of code, and an unclosed one swallows nothing after it", () => {
  expect(inertText("Run:\n```sh\nnpm test\n/close\n```\nDone.")).toBe("Run:\n`npm test`\n`/close`\nDone.");
  expect(html(`${inertText("```\nopen")}\n\n**Theory**`)).toContain("<strong>Theory</strong>");
});

test("a title is one line without mentions, cut between characters", () => {
  expect(inertTitle("Ask @alice\nabout other/repo#1 and #2")).toBe("Ask @\u200balice about other/repo#\u200b1 and #2");
  const cut = inertTitle(`x${"👩‍👩‍👧".repeat(60)}`);
  expect(cut.length).toBeLessThanOrEqual(200);
  expect(cut).toMatch(/^x(👩‍👩‍👧)+…$/u);
});
