import { expect, onTestFinished, test } from "vitest";
import { plan } from "../support/plans.ts";
import { openCrowded } from "./crowded.ts";

test("the first request stays under 40 KB with every tool, long documents and any number of predictions", async () => {
  const { requestsOf, close } = await openCrowded();
  onTestFinished(close);
  for (const predictions of [50, 5000]) {
    const [first] = await requestsOf(predictions, [plan()]);
    expect(Buffer.byteLength(first.raw)).toBeLessThan(40_000);
    const tools = first.body.tools?.map(({ name }) => name);
    expect(tools).toEqual(
      expect.arrayContaining(["read_commit", "read_log", "exa_search", "x_search", "open_private_sources"]),
    );
    for (const part of [
      "## AGENTS.md",
      "[Cut. The rest: read_file",
      "## Predictions: dismissed",
      "## Leads",
      "Kind gap",
    ]) {
      expect(first.raw).toContain(part);
    }
  }
});
