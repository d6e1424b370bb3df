import { cpSync, readdirSync, readFileSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { keptInstallationSchema } from "../../functions/adapters/forge/github/app.ts";
import { keptPageSchema } from "../../functions/adapters/forge/github/paging.ts";
import { evidenceSchema } from "../../functions/engine/evidence.ts";
import { leaseSchema } from "../../functions/engine/lease.ts";
import { runResultSchema } from "../../functions/engine/result.ts";
import { daySpendSchema } from "../../functions/engine/spending.ts";
import { runStateSchema } from "../../functions/engine/state.ts";
import { claimSchema } from "../../functions/issues/claims.ts";
import { mirrorSchema } from "../../functions/issues/mirror.ts";
import { goblin, ROOT } from "../support/command.ts";
import { BUGGY_FILES, checkConfig } from "../support/experiments.ts";
import { tempFolder } from "../support/files.ts";
import { startMessages } from "../support/messages.ts";
import { finding, plan } from "../support/plans.ts";
import { OFFLINE } from "../support/predictor.ts";

// A state folder as the first release left it: a prediction that an experiment confirmed, another, and a broken run.
// Never change it. When a format changes, add a folder beside it.
const STATE = `${ROOT}test/fixtures/state-v1`;

const model = await startMessages({ script: [] });
afterAll(model.close);

test.each([
  [/\/evidence\/.*\.json$/, evidenceSchema],
  [/\/runs\//, runResultSchema],
  [/\/claims\//, claimSchema],
  [/\/spend\//, daySpendSchema],
  [/\/leases\//, leaseSchema],
  [/\/cache\/history/, mirrorSchema],
  [/\/state\.json$/, runStateSchema],
])("%s opens whole", (pattern, schema) => {
  const paths = readdirSync(STATE, { recursive: true, encoding: "utf8" }).filter((path) => pattern.test(path));
  expect(paths).not.toEqual([]);
  for (const path of paths) {
    const stored = JSON.parse(readFileSync(`${STATE}/${path}`, "utf8"));
    expect(schema.parse(stored)).toMatchObject(stored);
  }
});

test.each([
  ["history", mirrorSchema],
  ["forge/installation", keptInstallationSchema],
  ["forge/labels", keptPageSchema],
  ["forge/none-open", keptPageSchema],
  ["forge/writers", keptPageSchema],
])("%s, as a project on GitHub caches it, opens whole", (name, schema) => {
  const stored = JSON.parse(readFileSync(`${ROOT}test/fixtures/github-cache-v1/${name}.json`, "utf8"));
  expect(schema.parse(stored)).toEqual(stored);
});

test("its broken run resumes, its markers still stop a repeat, and its verdict of the old rule is not scored", async () => {
  const cwd = tempFolder({ "goblin.toml": checkConfig() });
  cpSync(STATE, `${cwd}/.goblin`, { recursive: true });
  const env = { ...OFFLINE, ...model.env, PROJECT_REPO_ROOT: tempFolder(BUGGY_FILES) };
  const [broken = ""] = readdirSync(`${STATE}/_work/shop`);

  model.play([plan(finding(0, { key: "new", title: "Paid back more than once" }), finding(2))]);
  const retried = await goblin(["retry", broken, "--json"], { cwd, env });
  expect(JSON.parse(retried.stdout)).toMatchObject({
    runId: broken,
    outcome: "passed",
    filed: [{ number: 4 }],
    rejected: [{ reason: expect.stringContaining("#1, which is open and cites the same passage") }],
  });
  expect((await goblin(["score", "--json"], { cwd, env })).stdout).toMatch(/"truth": ?\{\s*"n": ?0\b/);
});
