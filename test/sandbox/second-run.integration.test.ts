import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { executeJob } from "../../functions/adapters/sandbox/execute.ts";
import { fileName } from "../../functions/adapters/sandbox/job.ts";
import { tempFolder } from "../support/files.ts";

/** The first run fails, and the second does `then`. */
async function twice(then: string, { first = 1, timeoutSeconds = 600 } = {}) {
  const workspace = { work: tempFolder(), project: tempFolder(), outbox: tempFolder() };
  const run = `if [ -f ran ]; then ${then}; else touch ran; echo first | tee junit.xml >> "$EVIDENCE_FILE"; exit ${first}; fi`;
  const job = { id: "a".repeat(32), run, againOn: [1], timeoutSeconds, env: {}, reports: ["junit.xml"], artifacts: [] };
  const env = { PATH: process.env.PATH ?? "" };
  const { fault, commands, files } = await executeJob({ job, workspace, env, signal: new AbortController().signal });
  const read = (index: number) => readFileSync(join(workspace.outbox, fileName(index)), "utf8").trim();
  return { fault, ran: commands.map(({ name }) => name), files: files.map(({ role }, nth) => `${role}: ${read(nth)}`) };
}

const FIRST = ["report: first", "report: first"];

test("a second run brings back only what it wrote itself, beside the first's reports", async () => {
  expect(await twice('false; echo second >> "$EVIDENCE_FILE"')).toEqual({
    ran: ["run", "run_again"],
    files: [...FIRST, "second-report: second"],
  });
});

test("the first result stands when the second run is out of time", async () => {
  expect(await twice("sleep 600", { timeoutSeconds: 3 })).toEqual({ ran: ["run", "run_again"], files: FIRST });
});

test.each([0, 127])("there is no second run after exit %d", async (first) => {
  expect((await twice("true", { first })).ran).toEqual(["run"]);
});
