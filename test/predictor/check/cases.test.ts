import { describe, expect, test } from "vitest";
import { DAY, utcDay } from "../../../functions/base/clock.ts";
import { commitFiles } from "../../support/files.ts";
import { cite, finding, plan } from "../../support/plans.ts";
import { reasonsOf, scenes, titlesFiled } from "../scene.ts";
import { filedBefore, judge } from "./harness.ts";

const scene = scenes();
const RULES = { model: false };

describe("a finding with the key of a closed prediction, citing another file", () => {
  const elsewhere = finding(1, { key: "refund-fault" });
  const gone = { "src/refund.js": "export const refund = idempotent(gateway);\n" };

  test("is filed, with a link, once the old defect is gone", async () => {
    const { drafts } = await judge([elsewhere], {
      files: gone,
      issues: [await filedBefore(finding(), { state: "closed" })],
    });
    expect(drafts[0]?.body).toContain("raised before, in #1");
  });

  test.each([
    ["while the old defect stands", {}, "closed"],
    ["when it has only moved", { ...gone, "pay.js": finding().citations[0].quote }, "closed"],
    ["while the old one is open", gone, "open"],
  ] as const)("is not filed %s", async (_when, files, state) => {
    expect((await judge([elsewhere], { files, issues: [await filedBefore(finding(), { state })] })).accepted).toEqual(
      [],
    );
  });

  test("is not filed when it shares a passage with it", async () => {
    const promise = cite("README.md", "Every payment is safe to retry.");
    const issues = [
      await filedBefore(finding(0, { citations: [...finding().citations, promise] }), { state: "closed" }),
    ];
    const again = { ...elsewhere, citations: [...elsewhere.citations, promise] };
    expect((await judge([again], { files: gone, issues })).accepted).toEqual([]);
  });
});

describe("after a lead is dismissed", () => {
  const manifest = { "package.json": '{"scripts": {}}' };

  test("another document's missing script is filed alone, and neither is filed again", async () => {
    const { play, change, tracker } = await scene({ files: { ...manifest, "AGENTS.md": "Run `npm run verify`.\n" } });
    await play([], RULES);
    await tracker.closeIssue(1);
    expect(reasonsOf(await play([], RULES))).toEqual([expect.stringContaining("Duplicate of #1")]);
    change({ "CONTRIBUTING.md": "Run `npm run seed`.\n" });
    expect(titlesFiled(await play([], RULES))).toEqual([
      "CONTRIBUTING.md says to run the script seed, which does not exist",
    ]);
    await tracker.closeIssue(2);
    expect((await play([], RULES)).filed).toEqual([]);
  });

  test("a missing script is one issue for every document that gives it, though only the first is mended", async () => {
    const docs = { "AGENTS.md": "Run `npm run verify`.\n", "CONTRIBUTING.md": "Finish with `npm run verify`.\n" };
    const { play, change, tracker } = await scene({ files: { ...manifest, ...docs } });
    const first = await play([], RULES);
    const body = (await tracker.issue(1))?.body;
    change({ "AGENTS.md": "Read the code.\n" });
    await tracker.closeIssue(1);
    expect(titlesFiled(await play([], RULES))).toEqual([]);
    expect(titlesFiled(first)).toEqual(["The docs say to run the script verify, which does not exist"]);
    expect(body).toContain("`AGENTS.md` and `CONTRIBUTING.md` give the command `npm run verify`.");
  });

  test("the rest of a long list is not filed in instalments", async () => {
    const lines = [..."abcdefgh"].map((letter) => `Run \`npm run job-${letter}\`.\n`);
    const { play, tracker } = await scene({ files: { ...manifest, "AGENTS.md": lines.join("") } });
    await play([], RULES);
    await tracker.closeIssue(1);
    expect((await play([], RULES)).filed).toEqual([]);
  });

  test("another removed path is filed, though one commit removed both", async () => {
    const { play, repo, tracker } = await scene({ files: {} });
    commitFiles(repo, { "src/a.js": "a", "src/b.js": "b", "src/c.js": "c", "AGENTS.md": "See `src/a.js`.\n" });
    commitFiles(repo, { "src/a.js": null, "src/b.js": null });
    await play([], RULES);
    await tracker.closeIssue(1);
    commitFiles(repo, { "README.md": "Start at `src/b.js`.\n" });
    expect(titlesFiled(await play([], RULES))).toEqual(["README.md points to src/b.js, which is gone"]);
  });
});

test("failing evidence is filed for a new category, or after a fix that worked, and not for each day's report", async () => {
  const { play, change, tracker, clock } = await scene({ files: { "README.md": "Shop" } });
  const nextDay = async (category: string, verdict: string) => {
    clock.advance(DAY);
    change({ [`evidence/${category}/${utcDay(clock.now())}.json`]: JSON.stringify({ verdict }) });
    return titlesFiled(await play([], RULES));
  };
  expect(await nextDay("smoke", "failed")).toEqual(["The smoke evidence is failing"]);
  await tracker.closeIssue(1);
  expect(await nextDay("smoke", "failed")).toEqual([]);
  expect(await nextDay("load", "failed")).toEqual(["The load evidence is failing"]);
  await tracker.createComment(2, "Actioned");
  await tracker.closeIssue(2);
  expect(await nextDay("load", "failed")).toEqual([]);
  expect(await nextDay("load", "passed")).toEqual([]);
  expect(await nextDay("load", "failed")).toEqual(["The load evidence is failing"]);
});

describe("a stale watch", () => {
  test("of Goblin's is replaced by one reminder, which is followed up in its place", async () => {
    const { play, watch, clock, tracker, change, commentsOn } = await scene();
    await play([plan(finding())]);
    watch(1);
    clock.advance(6 * DAY);
    expect(titlesFiled(await play([], RULES))).toEqual([`Still unresolved: ${finding().title}`]);
    expect((await tracker.issue(1))?.state).toBe("closed");
    watch(2);
    clock.advance(6 * DAY);
    expect(await play([], RULES)).toMatchObject({ filed: [], rejected: [] });
    change({ "src/refund.js": "fixed\n" });
    await play([], RULES);
    expect(await commentsOn(2)).toEqual([expect.stringContaining("src/refund.js")]);
  });

  test("whose code has been fixed is not called unresolved", async () => {
    const { play, watch, clock, change } = await scene();
    await play([plan(finding())]);
    watch(1);
    change({ "src/refund.js": "fixed\n" });
    for (const _day of [6, 12]) {
      clock.advance(6 * DAY);
      expect((await play([], RULES)).filed).toEqual([]);
    }
  });

  test("filed by hand gets no second issue, and the model is told how long it has been quiet", async () => {
    const { play, clock, tracker, model } = await scene();
    await tracker.createIssue({ title: "Disk", body: "", labels: await tracker.labels(["prediction/backlog"]) });
    clock.advance(6 * DAY);
    expect(await play([], RULES)).toMatchObject({ filed: [], rejected: [] });
    await play([plan()]);
    expect(model.requests[0]?.briefing).toMatch(/#1 \[watching; no news since/);
  });
});
