import fc from "fast-check";
import { expect, test } from "vitest";
import { parseTree } from "../../functions/features/leads/done-objectives.ts";

const CLEAN = "## Objective: Export to CSV (#12)\n- [x] Report query (#9)\n- [ ] Streaming writer\nStatus: DONE\n";
const meaning = (text: string) =>
  parseTree(text).map(({ name, issues, prerequisites, isDone }) => ({
    name,
    issues,
    prerequisites: prerequisites.map(({ text, met }) => [text, met]),
    done: isDone,
  }));

test("an objective has a name, issues, prerequisites and a status", () => {
  const prerequisites = [
    ["Report query (#9)", true],
    ["Streaming writer", false],
  ];
  expect(meaning(CLEAN)).toEqual([{ name: "Export to CSV", issues: [12], prerequisites, done: true }]);
});

test.each([
  ["- [X]", CLEAN.replace("[x]", "[X]")],
  ["* [x]", CLEAN.replaceAll("- [", "* [")],
  ["a numbered list", CLEAN.replaceAll("- [", "1. [")],
  ["**Status:** Done", CLEAN.replace("Status: DONE", "**Status:** Done")],
  ["a status in a bullet, with a mark and a note", CLEAN.replace("Status: DONE", "- **Status**: ✅ done — shipped")],
  ["CRLF and a BOM", `\uFEFF${CLEAN.replaceAll("\n", "\r\n")}`],
  ["a deeper, numbered heading", CLEAN.replace("## Objective:", "### objective 3:")],
  ["a linked issue", CLEAN.replace("(#12)", "([#12](https://forge.invalid/12))")],
])("a tree with %s reads like the clean one", (_, text) => {
  expect(meaning(text)).toEqual(meaning(CLEAN));
});

test.each(["BLOCKED — not done", "NOT DONE", "READY", "Done when the writer lands", "DONE?"])(
  "the status %s is no claim to be done",
  (status) => expect(meaning(CLEAN.replace("DONE", status))[0]?.done).toBe(false),
);

test("samples in code blocks and comments, dropped items and later sections belong to no objective", () => {
  const text = `\`\`\`\n${CLEAN}\`\`\`\n<!--\n${CLEAN}-->\n## Objective: A\n- [ ] ~~dropped~~\nStatus: DONE\n## Ideas\n- [ ] later\n`;
  expect(meaning(text)).toEqual([{ name: "A", issues: [], prerequisites: [], done: true }]);
});

test("whatever surrounds an objective, its claim is a passage of the text", () => {
  const line = fc.oneof(fc.constantFrom(...CLEAN.split("\n")), fc.string());
  fc.assert(
    fc.property(fc.array(line), (lines) => {
      const text = CLEAN + lines.join("\n");
      const objectives = parseTree(text);
      return objectives.length > 0 && objectives.every(({ claim }) => text.includes(claim));
    }),
    { seed: 7 },
  );
});
