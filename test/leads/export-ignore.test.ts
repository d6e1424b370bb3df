import { expect, onTestFinished, test } from "vitest";
import { hostedSource } from "../../functions/adapters/repo/hosted.ts";
import { archiveHost } from "../support/archive-host.ts";
import { commitFiles, tempFolder } from "../support/files.ts";
import { titlesOf } from "./project.ts";

const IGNORED = [".github", ".gitignore", ".nvmrc", "Makefile", "scripts", "test", "tools"];
const ci = (run: string) => ({
  ".github/workflows/ci.yml": `on: push\njobs:\n  a:\n    steps:\n      - run: npm ci\n      - run: ${run}\n`,
});
const TEST = 'test("adds", () => {});\n';

test.each([
  [
    "CI runs the tests through a script",
    { ...ci("./scripts/ci.sh"), "scripts/ci.sh": "npx vitest", "src/a.test.js": TEST },
    [],
  ],
  ["CI runs them through make", { ...ci("make check"), Makefile: "check:\n\tnpx vitest\n", "src/a.test.js": TEST }, []],
  ["CI never runs a test", { ...ci("npm run lint"), "test/a.test.js": TEST }, ["CI never runs test/a.test.js"]],
  ["git ignores the reports", { ".gitignore": "evidence/**/*.json", "evidence/load/.gitkeep": "" }, []],
  [
    "a script is in a nested manifest",
    { "package.json": "{}", "tools/package.json": '{"scripts": {"seed": "x"}}', "AGENTS.md": "Run `npm run seed`." },
    [],
  ],
  ["an old runtime is pinned", { ".nvmrc": "16\n" }, [expect.stringContaining("Node.js 16")]],
  [
    "it is one of a CI matrix",
    { ".nvmrc": "16\n", ...ci(`x\n        with:\n          node-version: $\{{ matrix.node }}`) },
    [],
  ],
])("export-ignore changes no lead when %s", async (_when, files, titles) => {
  const folder = tempFolder();
  commitFiles(folder, { ...files, ".gitattributes": IGNORED.map((path) => `/${path} export-ignore\n`).join("") });
  const source = hostedSource({ host: archiveHost(folder), scratchFolder: tempFolder() });
  const repo = await source.open(await source.pin());
  onTestFinished(() => repo.close());
  expect(repo.files.length).toBeLessThan((await repo.paths()).length);
  expect(await titlesOf(folder, { repo })).toEqual(titles);
});
