import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { tempFolder } from "../support/files.ts";
import { PACKAGE } from "../support/installed.ts";
import { readAssembly } from "../support/synth.ts";

const APP = "dist/infra/app.js";

/** Runs the installed app as the CDK's command does, in a folder with no configuration. */
function runApp(context = {}) {
  const folder = tempFolder();
  const env = { CDK_OUTDIR: join(folder, "out"), CDK_CONTEXT_JSON: JSON.stringify(context) };
  return promisify(execFile)(process.execPath, [join(PACKAGE, APP)], { cwd: folder, env }).then(() => env.CDK_OUTDIR);
}

test("with no configuration and no other program, the app synthesises the predictor and says what is missing", async () => {
  const outdir = await runApp();
  const assembly = readAssembly(outdir);

  expect(JSON.parse(readFileSync("cdk.json", "utf8")).app).toContain(`node ${APP}`);
  expect(assembly.machines.map(({ name }) => name)).toEqual(["goblin--run-predictor"]);
  expect(assembly.all("AWS::Scheduler::Schedule")).toEqual([]);
  expect(readFileSync(join(outdir, "Goblin.metadata.json"), "utf8")).toContain("No project is configured");
});

test("a configuration that cannot be read is one line and exit code 2", async () => {
  await expect(runApp({ config: "missing.toml" })).rejects.toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/^.*missing\.toml.*\n$/),
  });
});

test("the guide's own app and configuration deploy the secrets and the machine that its commands name", async () => {
  const guide = readFileSync("docs/deploying.md", "utf8");
  const example = (language: string) => guide.match(new RegExp(`\`{3}${language}\n([^\`]+)`))?.[1] ?? "";
  const folder = tempFolder({ "goblin.toml": example("toml"), "app.mjs": example("ts") });
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(PACKAGE, join(folder, "node_modules/goblin-predictor"), "junction");
  symlinkSync(resolve("node_modules/aws-cdk-lib"), join(folder, "node_modules/aws-cdk-lib"), "junction");
  await promisify(execFile)(process.execPath, ["app.mjs"], { cwd: folder, env: { CDK_OUTDIR: "out" } });
  const assembly = readAssembly(join(folder, "out"));

  const named = guide.match(/(?<=--secret-id )goblin\/\S+/g) ?? [];
  expect(
    assembly
      .all("AWS::SecretsManager::Secret")
      .map(({ Name }) => Name)
      .sort(),
  ).toEqual(named.sort());
  expect(assembly.machines.map(({ name }) => name)).toEqual(guide.match(/(?<=the state machine `)[\w-]+/g));
});
