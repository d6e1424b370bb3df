import { expect, test } from "vitest";
import { findDocuments } from "../../functions/features/leads/documents.ts";
import { openRepo } from "./project.ts";

const filled = (paths: string[]) => Object.fromEntries(paths.map((path) => [path, "text"]));
async function found(main, { ops = undefined, extra = [] } = {}) {
  const documents = await findDocuments({ main: await openRepo(main), ops: ops && (await openRepo(ops)), extra });
  return documents.map(({ role, ref }) => `${role} ${ref}`);
}

test("documents are found in any folder and letter case, in the ops repository too", async () => {
  const main = filled(["Agents.md", "CLAUDE.md", "api/AGENTS.md", "docs/vision.md", "README.md"]);
  expect(await found(main, { ops: filled(["RESOURCES.md", "planner/prerequisite-tree.md"]) })).toEqual([
    "agents Agents.md",
    "resources ops:RESOURCES.md",
    "vision docs/vision.md",
    "tree ops:planner/prerequisite-tree.md",
  ]);
});

test("CLAUDE.md stands in for an AGENTS.md that is missing or empty", async () => {
  expect(await found({ "AGENTS.md": "", "CLAUDE.md": "text" })).toEqual(["agents CLAUDE.md"]);
});

test("a document of an example, fixture, template or vendored package is not the project's: the README is", async () => {
  const others = ["docs/examples/a/AGENTS.md", "test/__fixtures__/VISION.md", "templates/RESOURCES.md"];
  expect(await found(filled([...others, "third_party/b/CLAUDE.md", "readme.rst"]))).toEqual(["readme readme.rst"]);
});

test("the formula's files are added once each, and one that holds objectives is a tree", async () => {
  const main = { ...filled(["AGENTS.md", "notes/a.md"]), "PLAN.md": "## Objective: A\nStatus: DONE" };
  const extra = ["AGENTS.md", "./PLAN.md", "notes/*.md", "missing.md", "../outside.md", "ops:budget.md"];
  expect(await found(main, { ops: filled(["budget.md"]), extra })).toEqual([
    "agents AGENTS.md",
    "tree PLAN.md",
    "extra notes/a.md",
    "extra ops:budget.md",
  ]);
});

test("a project with no documents is normal", async () => {
  expect(await found(filled(["main.c"]))).toEqual([]);
});

test("prerequisites.md is the tree when it holds objectives, and not when it says what to install", async () => {
  const main = { "README.md": "text", "prerequisites.md": "# Prerequisites\n- [ ] Install Node" };
  const tree = "# Prerequisite Tree\n## Objective: Ship (#4)\n- [ ] Tests\nStatus: DONE";
  expect(await found(main)).toEqual(["readme README.md"]);
  expect(await found(main, { ops: { "prerequisites.md": tree } })).toEqual(["tree ops:prerequisites.md"]);
  expect(await found({ ...main, "plan/Prerequisites.md": tree })).toEqual(["tree plan/Prerequisites.md"]);
});
