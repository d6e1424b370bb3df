import { describe, expect, test } from "vitest";
import { findLeads } from "../../functions/features/leads/index.ts";
import { LookupsSpentError } from "../../functions/features/leads/lead.ts";
import { commitFiles, git, tempFolder } from "../support/files.ts";
import { inputOf, leadsOf, titlesOf } from "./project.ts";

/** A repository where `removed` once existed. */
function after(removed: string[], files: Record<string, string>) {
  const folder = tempFolder();
  commitFiles(folder, { "lib/main.js": "main", ...Object.fromEntries(removed.map((path) => [path, path])) });
  commitFiles(folder, { ...Object.fromEntries(removed.map((path) => [path, null])), ...files }, { message: "Tidy up" });
  return folder;
}

function shallowCopy(folder: string) {
  const copy = tempFolder();
  git(copy, ["clone", "-q", "--depth", "1", `file://${folder}`, "."]);
  return copy;
}

describe("removed paths", () => {
  test("paths and links that are gone are one finding, but a shallow history proves nothing", async () => {
    const folder = after(["lib/queue.js", "docs/setup.md"], {
      "AGENTS.md": "Jobs live in `lib/queue.js`.\nRetries live in `lib/ghost.js`.",
      "docs/index.md": "See [setup](setup.md#linux).",
    });
    const findings = await leadsOf(folder);
    expect(findings.map(({ title }) => title)).toEqual([
      "The docs point to lib/queue.js and 1 other path that are gone",
    ]);
    expect(findings[0].citations[0]).toEqual({
      source: "file",
      ref: "AGENTS.md",
      quote: "Jobs live in `lib/queue.js`.",
    });
    expect(await leadsOf(shallowCopy(folder))).toEqual([]);
  });

  test("every doc that names a removed path is named and cited, and past the limit they are counted", async () => {
    const line = "Jobs live in `lib/queue.js`.";
    const [two] = await leadsOf(after(["lib/queue.js"], { "AGENTS.md": `${line}\n\n${line}`, "README.md": line }));
    expect(two.title).toBe("The docs point to lib/queue.js, which is gone");
    expect(two.observation).toMatch(/^`AGENTS.md` and `README.md` name `lib\/queue.js`, which was removed/);
    expect(two.suggestedAction).toContain("`AGENTS.md` and `README.md`");
    expect(two.citations.map(({ source }) => source)).toEqual(["file", "file", "absent", "commit"]);

    const docs = Object.fromEntries(Array.from({ length: 9 }, (_, nth) => [`docs/page${nth}.md`, line]));
    const [many] = await leadsOf(after(["lib/queue.js"], docs));
    expect(many.observation).toContain("`docs/page5.md` and 3 more name");
    expect(many.citations.map(({ source }) => source)).toEqual([...Array(6).fill("file"), "absent", "commit"]);
  });

  test.each([
    [false, "Add it to\n`vault/policy.toml` (in ops repo, seeded at the start)."],
    [false, "The ops repository holds\n`vault/policy.toml`."],
    [false, "`vault/policy.toml` lives in the `acme/infra` repository."],
    [false, "`vault/policy.toml` lives in a separate repo."],
    [false, "`vault/policy.toml` is in the repository acme/infra."],
    [false, "See `vault/policy.toml` in [infra](https://codeberg.org/acme/infra)."],
    [false, "The **ops** repo holds:\n\n- `RESOURCES.md`\n- `vault/policy.toml`"],
    [false, "# Shop\n## The ops repository\nTiers are in `vault/policy.toml`."],
    [true, "Tiers are in `vault/policy.toml` in this repository."],
    [true, "From the repo root, open `vault/policy.toml`."],
    [true, "# The shop repository\n## Repository layout\nTiers are in `vault/policy.toml`."],
    [true, "Plans are in the ops repo.\nTiers are in `vault/policy.toml`."],
    [true, "- Plans: the ops repo\n- Tiers: `vault/policy.toml`"],
    [true, "The ops repo has [a policy](vault/policy.toml)."],
  ])("a path in another repository is no lead (lead: %s): %j", async (isLead, text) => {
    expect(await leadsOf(after(["vault/policy.toml"], { "AGENTS.md": text }))).toHaveLength(Number(isLead));
  });

  test("a heading says that its section is history, however long it is", async () => {
    const under = (heading: string) =>
      leadsOf(after(["lib/queue.js"], { "AGENTS.md": `## ${"![a](b) ".repeat(40)}${heading}\nSee \`lib/queue.js\`.` }));
    expect([(await under("Legacy jobs")).length, (await under("Jobs")).length]).toEqual([0, 1]);
  });

  test("a link broken by a change of letter case is shown by its commit, not called absent", async () => {
    const folder = after(["Guide.md"], { "README.md": "[Setup](Guide.md)" });
    commitFiles(folder, { "guide.md": "Steps" });
    expect(await leadsOf(folder)).toMatchObject([{ citations: [{ source: "file" }, { source: "commit" }] }]);
  });

  test("home, build and placeholder paths, history, working notes and records of a move are no lead", async () => {
    const names = "See `lib/queue.js`.";
    const folder = after(["lib/queue.js", "dist/out.js", "lib/local.json", "lib/util.js"], {
      "README.md": [
        "Settings are in `~/.config/tool.json`, the bundle in `dist/out.js`; pass `path/to/file`.",
        "`lib/queue.js` was removed in 2.0.",
        "Keys are in `lib/local.json`.",
        "| `lib/util.js` | `shared/util.js` |",
      ].join("\n"),
      ".gitignore": "local.json",
      "shared/util.js": "util",
      "CHANGELOG.md": names,
      "docs/adr/0001-queue.md": names,
      "docs/staged-for-removal/list.md": names,
      "docs/queue.md": `This page is superseded.\n${names}`,
      "tracker/item-5/outcome.md": names,
      "examples/app/README.md": names,
    });
    expect(await leadsOf(folder)).toEqual([]);
  });

  test("look-ups are capped, a spent allowance costs only that rule, and other errors are not hidden", async () => {
    const many = Array.from({ length: 100 }, (_, index) => `See \`lib/part${index}.js\`.`).join("\n");
    const input = await inputOf({ "AGENTS.md": many, ".nvmrc": "16" });
    let lookups = 0;
    const withList = (list) => findLeads({ ...input, log: { list, get: async () => undefined } });
    await withList(async () => {
      lookups++;
      return [];
    });
    expect(lookups).toBe(25);
    expect(await withList(() => Promise.reject(new LookupsSpentError()))).toMatchObject([{ kind: "risk" }]);
    await expect(withList(() => Promise.reject(new Error("forge is down")))).rejects.toThrow("forge is down");
  });
});

describe("package scripts", () => {
  const manifest = { "package.json": '{"scripts": {"test": "node --test"}}' };

  test("a script that no package defines is a lead", async () => {
    expect(await titlesOf({ ...manifest, "CONTRIBUTING.md": "```\nnpm test\nnpm run build\n```" })).toEqual([
      "CONTRIBUTING.md says to run the script build, which does not exist",
    ]);
  });

  test.each([
    ["a workspace's script", { "AGENTS.md": "`npm run dev`", "web/package.json": '{"scripts": {"dev": "vite"}}' }],
    ["a dependency's program", { "AGENTS.md": "`yarn run tsc` and `pnpm eslint`" }],
    ["a placeholder", { "AGENTS.md": "`npm run <name>`, `npm run test:*`, `npm run script-name`" }],
    ["one of several examples", { "docs/loop.md": "It calls the checker (`npm run coverage`, etc.)" }],
    ["the reader's own project", { "README.md": "## Usage\n`npm run dev`" }],
    ["a script that the guide adds", { "docs/setup.md": '`"gen:types": "tool"`\n`npm run gen:types`' }],
    ["a changelog", { "CHANGELOG.md": "`npm run db:seed`" }],
  ])("%s is no lead", async (_, files) => expect(await titlesOf({ ...manifest, ...files })).toEqual([]));

  test("however many scripts and docs there are, each script that is named is cited, and so is the search", async () => {
    const lines = [..."abcdefghijklm"].map((letter) => `Run \`npm run job-${letter}\`.\n`).join("");
    const [found] = await leadsOf({ ...manifest, "AGENTS.md": lines, "CONTRIBUTING.md": lines });
    expect(found?.observation).toContain("`AGENTS.md` and `CONTRIBUTING.md` give the command `npm run job-f`.");
    expect(found?.citations.map(({ ref }) => ref)).toEqual([...Array(6).fill("AGENTS.md"), "**/package.json"]);
  });

  test("a line with two faults is cited by one lead only", async () => {
    const findings = await leadsOf(
      after(["lib/seed.js"], { ...manifest, "AGENTS.md": "`npm run seed` runs `lib/seed.js`." }),
    );
    expect(findings.map(({ citations }) => citations.filter(({ source }) => source === "file").length)).toEqual([1, 0]);
  });
});

test("a review is far behind after 20 other changes to its own folder, and only with the history to show it", async () => {
  const folder = tempFolder();
  const stamp = `<!-- last-reviewed: ${commitFiles(folder, { "api/a.js": "0", "web/a.js": "0" })} -->`;
  commitFiles(folder, { "api/AGENTS.md": stamp, "web/AGENTS.md": stamp });
  for (let change = 1; change < 20; change++) commitFiles(folder, { "api/a.js": `${change}` });
  expect(await titlesOf(folder)).toEqual([]);
  commitFiles(folder, { "api/a.js": "20" });
  expect(await titlesOf(folder)).toEqual(["The last review of api/AGENTS.md is far behind the code"]);
  expect(await titlesOf(shallowCopy(folder))).toEqual([]);
});
