import { expect, test } from "vitest";
import type { Citation } from "../../../functions/issues/findings/finding.ts";
import { commitFiles, tempFolder } from "../../support/files.ts";
import { cite, FAULTY_FILES, finding } from "../../support/plans.ts";
import { judge, openRepo, type Scene } from "./harness.ts";

const SCENE: Scene = {
  files: {
    "src/pay.js":
      "// Retries are safe because the\r\n// gateway remembers each key.\r\nif (failed) {\r\n\tuser.save(order);\r\n}\r\n",
    "test/cart.test.js": "test();\n",
    ".nvmrc": "16\n",
    "docs/ja.md": "返金は一度だけ\n処理されます。\n",
    "logo.png": new Uint8Array([137, 80, 78, 71, 0, 0]),
  },
  issues: [
    { title: "Slow pages", state: "closed", body: "The cart takes ten seconds.", comments: ["Still true in March"] },
  ],
  evidence: [
    {
      ref: "evidence/smoke/2026-12-01.json",
      origin: "store",
      category: "smoke",
      date: "2026-12-01",
      read: async () => '{\n "verdict": "failed"}',
    },
  ],
  logs: { list: async () => [], read: async (name) => (name === "dev.log" ? { text: "ERROR disk full" } : undefined) },
  urls: ["https://news.invalid/story"],
};

const verdictOn = async (citation: Citation, scene = SCENE) =>
  (await judge([finding(0, { citations: [citation] })], scene)).reasons[0];

test.each([
  ["other line ends and indentation", cite("src/pay.js", "if (failed) {\n    user.save(order);\n}")],
  ["a quote on one line", cite("./src/pay.js:3-5", "if (failed) { user.save(order); }")],
  ["a comment unwrapped", cite("src/pay.js", "Retries are safe because the gateway remembers each key.")],
  ["Japanese unwrapped", cite("docs/ja.md", "返金は一度だけ処理されます。")],
  ["the whole of a tiny file", cite(".nvmrc", "16")],
  ["a path that is missing", cite("test/refund*", "", "absent")],
  ["a name that is never used", cite("test/**", "refund\\(", "search")],
  ["an issue's comment", cite("1", "Still true in March", "issue")],
  ["evidence", cite("evidence/smoke/2026-12-01.json", '"verdict":"failed"', "evidence")],
  ["a log", cite("dev.log", "disk full", "log")],
  ["a page that a search returned", cite("https://news.invalid/story/#top", "anything", "web")],
])("accepted: %s", async (_what, citation) => {
  expect(await verdictOn(citation)).toBeUndefined();
});

test.each([
  [cite("lib/ghost.py", "import os"), "lib/ghost.py does not exist"],
  [cite("src/pay.js", "user.delete(order)"), "is not in src/pay.js"],
  [cite("../../etc/passwd", "root:x"), "outside the repository"],
  [cite("src/pay.js", ""), "too short"],
  [cite("logo.png", "PNG"), "cannot be cited"],
  [cite("src/pay.js", "", "absent"), "src/pay.js exists"],
  [cite("test/", "", "absent"), "test/cart.test.js exists"],
  [cite("*.test.js", "", "absent"), "test/cart.test.js exists"],
  [cite("readme.md", "", "absent"), "README.md exists"],
  [cite("../secrets", "", "absent"), "outside the repository"],
  [cite("src/**", "gateway\\.refund", "search"), "is at src/refund.js:2"],
  [cite("src/**", "user.save(order)", "search"), "is at src/pay.js:4"],
  [cite("src/**", "reserve(", "search"), "is at src/stock.js:2"],
  [cite("spec/**", "refund", "search"), "matches no file"],
  [cite("#9", "Slow pages", "issue"), "no issue"],
  [cite("#1", "The cart is fast", "issue"), "is not in #1"],
  [cite("abc1234", "Fix", "commit"), "no commit"],
  [cite("evidence/smoke/2026-12-02.json", "failed", "evidence"), "no evidence"],
  [cite("dev.log", "out of memory", "log"), "is not in dev.log"],
  [cite("https://news.invalid/invented", "", "web"), "did not come from this run"],
])("rejected: %j", async (citation, reason) => {
  expect(await verdictOn(citation)).toContain(reason);
});

test("one false citation rejects its finding and no other", async () => {
  const bad = finding(1, { citations: [...finding(1).citations, cite("lib/ghost.py", "import os")] });
  const { accepted, rejected } = await judge([finding(0), bad, finding(2)]);
  expect(accepted.map((item) => item.finding.key)).toEqual(["refund-fault", "login-fault"]);
  expect(rejected).toEqual([{ title: bad.title, reason: expect.stringContaining("lib/ghost.py") }]);
});

test("a commit is quoted by its message, and a path marked export-ignore is not missing", async () => {
  const folder = tempFolder();
  const files = { ...FAULTY_FILES, ".gitattributes": "test/ export-ignore\n", "test/a.js": "refund();\n" };
  const sha = commitFiles(folder, files, { message: "Skip the flaky refund test" });
  const scene = { main: await openRepo(folder) };
  expect(await verdictOn(cite(sha.slice(0, 8), "flaky refund test", "commit"), scene)).toBeUndefined();
  expect(await verdictOn(cite(sha, "Mend the refund test", "commit"), scene)).toContain("is not in");
  expect(await verdictOn(cite("test", "", "absent"), scene)).toContain("test/a.js exists");
});
