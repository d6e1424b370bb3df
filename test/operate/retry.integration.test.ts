import { readdirSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { tempFolder, writeFiles } from "../support/files.ts";
import { forgetAwsAccount, terminalIn } from "./terminal.ts";

forgetAwsAccount();

test("retry reads the folder that the run read, and uses no model if it did not", async () => {
  const [cwd, repo] = [tempFolder({ "goblin.toml": "[projects.shop]\n" }), tempFolder()];
  const goblin = terminalIn(cwd, { ANTHROPIC_API_KEY: "a-model-key-for-this-test" });
  rmSync(repo, { recursive: true });
  expect(await goblin(`run --repo ${repo} --no-model`)).toMatchObject({ code: 2 });
  expect(await goblin("retry")).toMatchObject({ code: 2, stderr: expect.stringContaining(`${repo} does not exist`) });
  writeFiles(repo, { "README.md": "# Shop\n" });
  expect((await goblin("retry --json")).json).toMatchObject({ outcome: "passed", analyst: "rules" });
});

test("doctor's trial of an issue file leaves nothing behind", async () => {
  const cwd = tempFolder();
  expect(await terminalIn(cwd)("doctor --no-model")).toMatchObject({ code: 0 });
  expect(readdirSync(cwd)).toEqual([]);
});
