import { expect, test } from "vitest";
import { titlesOf } from "./project.ts";

const ci = (step: string, on = "[push]") => ({
  ".github/workflows/ci.yml": `on: ${on}\njobs:\n  all:\n    steps:\n      - run: npm ci\n      - ${step}\n`,
});
const scripts = (defined: Record<string, string>) => ({
  "package.json": JSON.stringify({ scripts: defined }, null, 2),
});
const TESTS = { "test/a.test.js": 'test("a", () => {});', "test/deep/b.test.js": 'test("b", () => {});' };
const ONLY_A = "node --test test/a.test.js";

test.each([
  ["a list of files", ci(`run: ${ONLY_A}`)],
  ["a glob in a package script", { ...ci("run: npm test"), ...scripts({ test: "node --test test/*.test.js" }) }],
  ["a shell script", { ...ci("run: ./check.sh"), "check.sh": "npx vitest run test/a.test.js" }],
])("a test left out by %s is a lead", async (_, files) => {
  expect(await titlesOf({ ...TESTS, ...files })).toEqual(["CI never runs test/deep/b.test.js"]);
});

test("CI that builds and never tests is one finding for each language", async () => {
  const others = { "api/test_app.py": "def test_app(): pass", "cmd/main_test.go": "func TestMain(t *testing.T) {}" };
  expect(
    await titlesOf({ ...TESTS, ...others, ...ci("run: pip install pytest"), ...scripts({ test: "jest" }) }),
  ).toEqual([
    "CI never runs 2 JavaScript test files",
    "CI never runs api/test_app.py",
    "CI never runs cmd/main_test.go",
  ]);
});

test.each([
  ["no CI", scripts({ test: ONLY_A })],
  ["only a release job", ci("run: npm publish", "{push: {tags: [v*]}}")],
  [
    "a runner that finds its own tests",
    { ...ci("run: npm run ci"), ...scripts({ ci: "run-s test:*", "test:unit": "vitest" }) },
  ],
  ["a folder that holds them all", ci("run: node --test ./test/")],
  ["a second job that runs the rest", ci(`run: ${ONLY_A}\n      - run: node test/deep/b.test.js`)],
  ["a list on continued lines", ci(`run: |\n          ${ONLY_A} \\\n          test/deep/b.test.js`)],
  ["a list in a variable", ci(`run: ${ONLY_A} $MORE`)],
  ["a path that is a flag's value", ci("run: npx jest --testPathIgnorePatterns test/a.test.js")],
  ["a Makefile", { ...ci("run: make check"), Makefile: "check:\n\tnpx mocha" }],
  ["tests in an image build", { ...ci("uses: docker/build-push-action@v6"), Dockerfile: "RUN npx jest" }],
  ["a workflow of another repository", ci("uses: acme/shared/.github/workflows/node.yml@v1")],
  ["another CI service", { ...ci("run: npm run lint"), Jenkinsfile: "pipeline {}" }],
  ["a runner that is not known", ci("run: npx ng test")],
  ["a test that another imports", { ...ci(`run: ${ONLY_A}`), "test/a.test.js": 'import "./deep/b.test.js";' }],
  ["a helper with a test's name", { ...ci(`run: ${ONLY_A}`), "test/deep/b.test.js": "export const b = 1;" }],
  ["end-to-end tests kept apart", { ...ci("run: node --test test/"), "e2e/c.spec.js": 'test("c", () => {});' }],
])("with %s there is no lead", async (_, files) => expect(await titlesOf({ ...TESTS, ...files })).toEqual([]));
