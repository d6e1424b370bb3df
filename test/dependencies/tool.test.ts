import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { localSource } from "../../functions/adapters/repo/local.ts";
import { osvDatabase } from "../../functions/agent/research/osv.ts";
import { MAX_ADVISORIES } from "../../functions/features/dependencies/exposures.ts";
import { MAX_LISTED_PACKAGES, vulnerabilityTool } from "../../functions/features/dependencies/index.ts";
import { fakeClock } from "../support/clock.ts";
import { type Files, tempFolder } from "../support/files.ts";
import { type FakeAdvisory, startOsv } from "../support/osv.ts";

async function setUp(files: Files, advisories: FakeAdvisory[] = []) {
  const osv = await startOsv(advisories);
  const source = await localSource({ folder: tempFolder(files), scratchFolder: tempFolder() });
  const repo = await source.open(await source.pin());
  onTestFinished(() => repo.close().then(osv.close));
  const tool = vulnerabilityTool({ repo, database: osvDatabase({ url: osv.url, clock: fakeClock() }) });
  const run = async (input = {}) => {
    const output = await tool.run(tool.input.parse(input), { signal: new AbortController().signal });
    return typeof output === "string" ? { text: output } : output;
  };
  return { osv, run };
}

const flaw = (id: string, name: string, more: Partial<FakeAdvisory> = {}): FakeAdvisory => ({
  id,
  ecosystem: "PyPI",
  name,
  versions: ["2.1"],
  ...more,
});

test("lists the worst first, each flaw once, with the fix of the locked line of releases, as the manual shows", async () => {
  const files = {
    "requirements.txt": Buffer.from("\ufeffsafe==1.0\r\nWeb_Kit==2.1\r\n", "utf16le"),
    "requirements-dev.txt": "linter==2.1\nweb-kit==2.1\n",
  };
  const { run } = await setUp(files, [
    flaw("EXAMPLE-1", "linter", { severity: "LOW" }),
    flaw("EXAMPLE-2", "web-kit", { record: { aliases: ["CVE-0000-0001"] } }),
    flaw("EXAMPLE-3", "web-kit", {
      severity: "HIGH",
      fixed: ["3.0.1", "1.9", "2.10"],
      record: { aliases: ["CVE-0000-0001"] },
    }),
    flaw("EXAMPLE-4", "web-kit", { severity: "CRITICAL", record: { withdrawn: "2026-01-01T00:00:00Z" } }),
  ]);
  const { text, urls } = await run();
  expect(text).toBe(/```text\n(Checked [^`]*)\n```/.exec(readFileSync("docs/repository.md", "utf8"))?.[1]);
  expect(urls).toEqual(["https://osv.dev/vulnerability/EXAMPLE-3", "https://osv.dev/vulnerability/EXAMPLE-1"]);
});

test("none found, nothing to check and an unreachable database are three different answers", async () => {
  const { osv, run } = await setUp({ "requirements.txt": "a==1.0", "web/yarn.lock": "=======" });
  expect((await run()).text).toMatch(/^Checked 1 locked package in 1 lock file: none .*\nIncomplete. web\/yarn.lock/);
  expect((await run({ under: "docs" })).text).toMatch(/^Nothing was checked/);
  osv.failWith(...Array(9).fill(503));
  await expect(run()).rejects.toThrow("nothing is known either way");
});

test("whatever was not checked is named, and then nothing is called free of vulnerabilities", async () => {
  const unread = ["bun.lockb", "app/mix.lock", "Package.resolved", "packages.lock.json", "gradle.lockfile", "uv.lock"];
  const { run } = await setUp({
    ...Object.fromEntries(unread.map((path) => [path, Buffer.from([0xe9])])),
    "vendor/a/mix.lock": "",
    "docs/requirements.txt": "a==1.0\n",
    "api/requirements.txt": "-r ../docs/requirements.txt\nweb-kit>=2\n",
  });
  const { text } = await run();
  const incomplete = text.match(/^Incomplete.*/gm)?.join();
  for (const path of [...unread, "api/requirements.txt"]) expect(incomplete).toContain(path);
  expect(text).not.toMatch(/none with known|vendor/);
  expect((await run({ under: "app" })).text).toMatch(/^Nothing was checked.*\n.*app\/mix.lock/);
  expect((await run({ under: "docs" })).text).toMatch(/none with known vulnerabilities.\n.*docs\/requirements.txt/);
});

test("a cut-off list says so, and still holds the worst", async () => {
  const names = Array.from({ length: MAX_LISTED_PACKAGES + 2 }, (_, index) => `p${index}`);
  const { run } = await setUp({ "requirements.txt": [...names, "last"].map((name) => `${name}==2.1`).join("\n") }, [
    ...names.map((name) => flaw(`A-${name}`, name)),
    ...Array.from({ length: MAX_ADVISORIES }, (_, index) => flaw(`B-${index}`, "p0")),
    flaw("Z", "last", { severity: "CRITICAL" }),
  ]);
  const { text } = await run();
  expect(text).toContain("Cut off: 3 more affected packages");
  expect(text).toContain("15 more advisories were not fetched");
  expect(text).toMatch(/- and \d+ more/);
  expect(text.split("\n\n")[1]).toMatch(/^last 2\.1/);
  expect(text.length).toBeLessThan(4000);
});
