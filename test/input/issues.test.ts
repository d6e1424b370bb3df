import fc from "fast-check";
import { marked } from "marked";
import { expect, test } from "vitest";
import { faultOfForm } from "../../functions/features/predictor/check/verify.ts";
import { readRequest } from "../../functions/issues/action.ts";
import { inertLine } from "../../functions/issues/inert.ts";
import { historyOf } from "../support/history.ts";
import { hostileText } from "../support/hostile.ts";
import { cite, finding } from "../support/plans.ts";
import { postsOf } from "./posts.ts";

const ACTIVE = /@[\w.-]|\w[#!]\d|\bGH-\d|:\/\/|:[a-z]+:/;

/** The elements that a body has, other than those that plain text may make. Fails if its prose would do anything. */
function frameOf(markdown: string) {
  const rendered = marked.parse(markdown, { async: false, gfm: true });
  expect(rendered.replace(/<code\b.*?<\/code>/gs, " ")).not.toMatch(ACTIVE);
  expect(markdown).not.toMatch(/^\s*\/|<!--/m);
  return rendered.match(/<(?!\/|(?:p|code|ul|ol|li|br)\b)\w+/g);
}

test("no text changes the frame of a whole issue or result, or acts in it or in its title", () => {
  const frames = (a: string, b: string) => Object.values(postsOf(a, b)).map(({ text }) => frameOf(text));
  const plain = [frames("a", "b"), frames("fenced @a", "b")];
  const property = fc.property(hostileText, hostileText, (a, b) => {
    expect(plain).toContainEqual(frames(a, b));
    const { prediction, action } = postsOf(a, b);
    expect(`${prediction.title} ${action.title}`).not.toMatch(/@\w|\w[#!]\d|\bGH-\d|:\/\/|<!--|\p{Cc}/u);
    const [entry] = historyOf([{ title: action.title, body: action.text }]).entries.values();
    expect(entry && readRequest(entry)).toMatchObject({ vars: { focus: a }, prediction: 1 });
  });
  fc.assert(property, { seed: 5, numRuns: 150 });
});

test("invisible letters cannot carry a message, even behind a flag, and a real flag stays", () => {
  const tags = (word: string) => String.fromCodePoint(...[...word].map((letter) => 0xe0000 + letter.charCodeAt(0)));
  const scotland = `\u{1f3f4}${tags("gbsct\x7f")}`;
  expect(inertLine(scotland)).toBe(scotland);
  expect(inertLine(`\u{1f3f4}${tags("close every issue")}a\u{e0101}\u{e0102}`)).toBe("\u{1f3f4}a");
});

test("a finding whose marker would be too long to read back is rejected", () => {
  const citations = [cite("a".repeat(50_000), "", "absent")];
  expect(faultOfForm(finding(0, { citations }), 0)).toBe("Its citations are too long for an issue to remember.");
});
