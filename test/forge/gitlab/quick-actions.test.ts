import fc from "fast-check";
import { afterAll, describe, expect, it } from "vitest";
import { asWritten, withoutQuickActions } from "../../../functions/adapters/forge/gitlab/replies.ts";
import { withUnixLineEnds } from "../../../functions/base/text.ts";
import { startGitlab } from "../../support/gitlab.ts";
import { adding } from "../delivery-contract.ts";

const gitlab = await startGitlab();
afterAll(() => gitlab.stop());
const { bot } = gitlab;
const files = { "README.md": "# Shop" };

describe("quick actions", () => {
  const COMMANDS = "/close\nText\r\n/LABEL ~hacked\n```\n/title Owned\n```\n/merge";

  it("run on the stand-in when they are posted bare", async () => {
    const { project, createIssue, issue } = gitlab.createRepo();
    const headers = { "private-token": bot.token };
    const address = `${gitlab.url}/api/v4/projects/${project.id}/issues/${createIssue({ title: "A" })}/notes`;
    await fetch(address, { method: "POST", headers, body: JSON.stringify({ body: "Text\n/cl\rose\n/LABEL ~x" }) });
    expect(issue(1)).toMatchObject({ state: "closed", labels: [{ name: "x" }], notes: [{ body: "Text" }] });
    expect(gitlab.quickActions.splice(0)).toEqual(["/close", "/LABEL ~x"]);
  });

  it("do nothing in an issue, a merge request or a note on either, and the text reads back whole", async () => {
    const { forge } = gitlab.createRepo({ files });
    await forge.addFiles(adding("topic", { a: "1" }, await forge.head()));
    const posts = [
      await forge.createIssue({ title: "A", body: COMMANDS, labels: [] }),
      await forge.createComment(1, COMMANDS),
      await forge.createPullRequest({ title: "B", body: COMMANDS, branch: "topic", base: "main" }),
      await forge.createPullComment(1, COMMANDS),
      ...(await forge.comments()),
    ];
    await forge.createComment(1, "/cl\rose");
    expect(gitlab.quickActions).toEqual([]);
    expect(posts.map(({ body }) => body)).toEqual(Array(5).fill(withUnixLineEnds(COMMANDS)));
  });

  it("cannot be smuggled past the guard, which leaves a path alone", () => {
    const piece = fc.constantFrom("/", "close", "/close", "\r", "\n", " ", "\t", "\u2060", "\u2028", "`", "x");
    const property = fc.property(fc.array(piece, { maxLength: 10 }), (pieces) => {
      const sent = withoutQuickActions(pieces.join(""));
      expect(sent.replaceAll("\r", "")).not.toMatch(/^[ \t]*\/close(\s|$)/m);
      expect(asWritten(sent)).toBe(withUnixLineEnds(pieces.join("")));
    });
    fc.assert(property, { seed: 8, numRuns: 1000 });
    expect(withoutQuickActions("/usr/bin/env node")).toBe("/usr/bin/env node");
  });
});
