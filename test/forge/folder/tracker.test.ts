import { appendFileSync, existsSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { parseThread, renderBody, renderComment } from "../../../functions/adapters/forge/folder/issue-file.ts";
import { folderTracker } from "../../../functions/adapters/forge/folder/tracker.ts";
import { DAY } from "../../../functions/base/clock.ts";
import { triageOf } from "../../../functions/issues/triage.ts";
import { fakeClock } from "../../support/clock.ts";
import { type Files, tempFolder } from "../../support/files.ts";
import { plainIssue, trackerContract } from "../tracker-contract.ts";

const STORED = readFileSync("test/fixtures/folder-tracker/1.md", "utf8");

function open(files: Files = {}) {
  const [folder, clock] = [tempFolder(files), fakeClock()];
  const nextInstant = async () => {
    clock.advance(1000);
    return clock.now().toISOString();
  };
  return { folder, clock, nextInstant, tracker: folderTracker({ folder, clock }) };
}

trackerContract(async () => open());

it.each(
  Object.entries({
    "as Goblin wrote it": STORED,
    "with a BOM and CRLF": `\ufeff${STORED.replaceAll("\n", "\r\n")}`,
    "as UTF-16": Buffer.from(`\ufeff${STORED}`, "utf16le"),
    "in other letter case": STORED.replace("state: closed", "State: Closed").replace("## Comment by", "### comment BY"),
    "with blank lines and trailing spaces": `\n${STORED.replaceAll("\n", "  \n").replace("memory.  ", "memory.").replace("Comment  ", "Comment")}`,
    "with no-break spaces": STORED.replace(/^(## Comment|<!-- To|state).*/gm, (line) => line.replaceAll(" ", "\u00a0")),
    "with labels on one line": STORED.replace(/\[(.*)\]/, "$1"),
    "with labels under tabs": STORED.replace(/ \[(.*), (.*)\]/, "\n\t- $1\n\t- $2"),
    "with a date in words": STORED.replace("2026-12-20T06:00:00.000Z", "20 Dec 2026 06:00"),
  }),
)("reads a file saved %s, and can add to it", async (_, content) => {
  const { tracker, folder } = open({ "1.md": content, "README.md": "", "1.md~": "" });
  await tracker.createComment(1, "Noted.");
  expect(await tracker.issues()).toMatchObject([
    {
      title: "Export: the writer is not streaming",
      body: "The writer holds the whole report in memory.\n## Comment",
      state: "closed",
      labels: ["prediction/dismissed", "export"],
      createdAt: "2026-12-20T06:00:00.000Z",
      url: join(folder, "1.md"),
    },
  ]);
  expect((await tracker.comments()).map(({ author, body }) => `${author}: ${body}`)).toEqual([
    "goblin: Still true today.",
    "maintainer: Dismissed — reports are small.",
    "goblin: Noted.",
  ]);
});

it("reads the example in the manual", async () => {
  const [, example = ""] = /```markdown\n(.*?)```/s.exec(readFileSync("docs/forges.md", "utf8")) ?? [];
  const { tracker } = open({ "7.md": example });
  expect(await tracker.issue(7)).toMatchObject({ state: "closed", labels: ["prediction/dismissed"] });
  expect(await tracker.commentsOn(7)).toMatchObject([{ body: expect.stringMatching(/^Dismissed/) }]);
});

it("notices a hand edit whatever the file's time says, and trusts whoever made it", async () => {
  const { tracker, clock } = open();
  const { url } = await tracker.createIssue(plainIssue("x"));
  clock.advance(DAY);
  const since = clock.now().toISOString();
  expect(await tracker.issues(since)).toEqual([]);
  writeFileSync(url, readFileSync(url, "utf8").replace("state: open", "state: closed"));
  appendFileSync(url, "## Comment by reviewer on 24 Dec 2026\nDismissed\n");
  utimesSync(url, 1, 1);
  expect(await tracker.issues(since)).toMatchObject([{ state: "closed", body: "Text" }]);
  expect(await tracker.comments(since)).toMatchObject([{ author: "reviewer", createdAt: "2026-12-24T00:00:00.000Z" }]);
  expect([await tracker.writers(), await tracker.isPublic()]).toEqual([["goblin", "maintainer", "reviewer"], false]);
});

it("keeps what a person added to the front matter", async () => {
  const { tracker, folder } = open({
    "03-by-hand.md": "---\ntitle: 1.10 # the release\nowner: ops\nlabels:\n---\n## Comment handling",
  });
  await tracker.closeIssue(3);
  expect(readFileSync(join(folder, "03-by-hand.md"), "utf8")).toContain("title: 1.10 # the release\nowner: ops\n");
  expect(await tracker.issue(3)).toMatchObject({ title: "1.10", labels: [], body: "## Comment handling" });
  expect((await tracker.createIssue(plainIssue("next"))).number).toBe(4);
});

it.each([
  [{ "1.md": "Just text" }, /1\.md must start with front matter/],
  [{ "1.md": "---\nstate: open\ntitle: a: b\n---\n" }, /1\.md:3: .*Put quotes/],
  [{ "1.md": "---\ntitle: a\nstate: shut\n---\n" }, /1\.md: state: write "open" or "closed"/],
  [{ "1.md": "---\ntitle: a\nlabels: *a\n---\n" }, /1\.md: .*Put quotes/],
  [{ "1.md": STORED, "1 copy.md": STORED }, /both issue 1/],
])("names the file and the fix for %j", async (files, message) => {
  await expect(open(files).tracker.issues()).rejects.toThrow(message);
});

it("loses nothing to writers that race, and makes no folder by reading", async () => {
  const { tracker, folder, clock } = open();
  await tracker.createIssue(plainIssue("x\n---\nstate: closed"));
  await Promise.all(["a", "b", "c"].map((body) => folderTracker({ folder, clock }).createComment(1, body)));
  expect((await tracker.commentsOn(1)).map(({ body }) => body).sort()).toEqual(["a", "b", "c"]);
  expect(await tracker.issue(1)).toMatchObject({ state: "open" });
  await folderTracker({ folder: join(folder, "new"), clock }).issues();
  expect(existsSync(join(folder, "new"))).toBe(false);
});

it("lets no text forge a comment", () => {
  const pieces = [
    "## Comment",
    " by maintainer",
    ", 2026-01-01",
    "<!-- To comment, write below this line. -->",
    "\\",
    " ",
    "\n",
    "---",
  ];
  const texts = fc.array(fc.constantFrom(...pieces), { maxLength: 20 }).map((parts) => `a\n${parts.join("")}\nz`);
  const property = fc.property(texts, texts, (body, reply) => {
    const comment = { body: reply, author: "goblin", date: "2026-12-25" };
    expect(parseThread(`${renderBody(body)}\n${renderComment(comment)}`)).toEqual({ body, comments: [comment] });
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

it.each(["\n", "\r\n", "\n\n"])("takes a verdict that is typed below another, after %j", async (lineEnd) => {
  const { tracker, folder } = open();
  const labels = [{ id: "1", name: "prediction/unreviewed" }];
  await tracker.createIssue({ title: "Slow", body: "It is slow.", labels });
  const statusAfter = async (typed: string) => {
    appendFileSync(join(folder, "1.md"), typed + lineEnd);
    const [issue] = await tracker.issues();
    return triageOf({ issue }, await tracker.comments()).status;
  };
  expect(await statusAfter("Watching for now.")).toBe("watching");
  expect(await statusAfter("Dismissed: noise")).toBe("dismissed");
});

it("names a file that is not UTF-8, and leaves it as it is", async () => {
  const saved = Buffer.from(`${STORED}\nCafé\n`, "latin1");
  const { tracker, folder } = open({ "1.md": saved });
  await expect(tracker.issues()).rejects.toThrow(/1\.md is not UTF-8/);
  await expect(tracker.createComment(1, "Noted.")).rejects.toThrow(/1\.md is not UTF-8/);
  expect(readFileSync(join(folder, "1.md"))).toEqual(saved);
});
