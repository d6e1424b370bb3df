import { chmodSync, cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { run } from "../../functions/host/local/run.ts";
import { findChromium } from "../support/chromium.ts";
import { ROOT } from "../support/command.ts";
import { commitFiles, tempFolder, writeFiles } from "../support/files.ts";
import { readKept } from "../support/script.ts";
import { serve } from "../support/server.ts";

const EXAMPLE = `${ROOT}docs/examples/webshop`;

/** Notes its calls, but for `ps`, which lists what is up. `compose up` starts the checkout's server, unless it is to fail. */
const DOCKER = `#!/bin/sh
if [ "$1" = ps ]; then grep "^\${5##*=}: compose up" "$CALLS"; exit 0; fi
echo "$COMPOSE_PROJECT_NAME: $*" >> "$CALLS"
case "$*" in "compose up"*) [ -z "$BROKEN" ] || { echo "no such image"; exit 1; }; node server.mjs & ;; esac
`;

async function holdout({
  settings,
  repo = copyOfExample(),
  env = {},
}: {
  settings?: string;
  repo?: string;
  env?: object;
}) {
  const [bin, state] = [tempFolder({ docker: DOCKER, calls: "" }), tempFolder()];
  chmodSync(join(bin, "docker"), 0o755);
  const config = `version = 1\n[projects.webshop.formulas.run-holdout.with.holdout]\n${settings}`;
  const result = await run({
    formula: "run-holdout",
    repo,
    state,
    config: "goblin.toml",
    cwd: settings === undefined ? EXAMPLE : tempFolder({ "goblin.toml": config }),
    env: {
      PATH: `${bin}:${ROOT}node_modules/.bin:${process.env.PATH}`,
      NODE_PATH: `${ROOT}node_modules`,
      HOME: tempFolder(),
      CHROMIUM: findChromium(),
      CALLS: join(bin, "calls"),
      ...env,
    },
  });
  const calls = readFileSync(join(bin, "calls"), "utf8").split("\n").filter(Boolean);
  return { ...result, ...readKept(state, result), calls, read: (key = "") => readFileSync(join(state, key), "latin1") };
}

function copyOfExample() {
  const repo = tempFolder();
  cpSync(EXAMPLE, repo, { recursive: true });
  return repo;
}

test("the example's scenarios pass in Chromium, with a plain start command and no Docker", async () => {
  const { outcome, reason, log, calls } = await holdout({});

  expect([outcome, reason, calls], log).toEqual(["passed", "3 checks passed.", []]);
}, 120_000);

test("a hidden scenario that fails is 1, with its screenshot and trace, under a Compose project of the run's own", async () => {
  const [repo, hidden] = [copyOfExample(), tempFolder()];
  cpSync(`${EXAMPLE}/scenarios`, hidden, { recursive: true });
  rmSync(join(hidden, "playwright.config.js"));
  commitFiles(hidden, { "playwright.config.mjs": "export default { grep: /free/, expect: { timeout: 500 } };" });
  rmSync(join(repo, "scenarios"), { recursive: true });
  writeFiles(repo, { "server.mjs": readFileSync(`${EXAMPLE}/server.mjs`, "utf8").replace("goods >=", "goods >") });
  const { outcome, kept, attachments, read, calls, log } = await holdout({
    repo,
    settings: `scenarios_repo = "${hidden}"`,
  });

  expect([outcome, kept?.data], log).toMatchObject(["failed", { hidden: true }]);
  expect(kept?.checks).toEqual([
    { name: "checkout.spec.js › shipping is free from €24", passed: false, detail: expect.stringContaining("€29.00") },
  ]);
  expect(read(attachments.find((key) => key.endsWith(".png")))).toMatch(/^.PNG/);
  expect(read(attachments.find((key) => key.endsWith("trace.zip")))).toMatch(/^PK/);
  const name = calls[0]?.match(/^goblin-[0-9a-f]{12}/)?.[0];
  expect([calls[0], calls.at(-1)]).toEqual([
    `${name}: compose up --detach --build --wait`,
    `${name}: compose --project-name ${name} down --volumes --remove-orphans --rmi local`,
  ]);
}, 120_000);

test.each([
  ["", ""],
  [" from a script", 'start = "sh up.sh"'],
])("a Compose stack that never comes up%s is 2, and is taken down", async (_, settings) => {
  const repo = copyOfExample();
  writeFiles(repo, { "up.sh": "docker compose up" });
  const { outcome, reason, calls } = await holdout({ repo, settings, env: { BROKEN: "1" } });

  expect([outcome, reason]).toEqual(["error", "The stack never came up: start exited 1. Its last line: no such image"]);
  expect(calls.at(-1)).toContain(" down ");
});

test("a server that never gets healthy is 2", async () => {
  const { outcome, reason } = await holdout({
    settings: 'start = "node server.mjs"\nhealth = "/nope"\nstart_seconds = 0.5',
  });

  expect([outcome, reason]).toEqual([
    "error",
    expect.stringMatching(/never came up: after 0.5 s, .*\/nope still gave/),
  ]);
});

test("another server at the stack's address is never tested in its place", async () => {
  const other = await serve((_, response) => response.end());
  onTestFinished(other.stop);

  expect((await holdout({ settings: `start = "true"\nurl = "${other.url}"` })).reason).toContain(
    "Something else already answers",
  );
});

test("a browser that cannot start is 2, not a failed scenario", async () => {
  const repo = copyOfExample();
  writeFiles(repo, { "scenarios/playwright.config.js": "module.exports = { grep: /free/ };" });
  const { outcome, reason } = await holdout({ repo, env: { CHROMIUM: "/no/such/chromium" } });

  expect([outcome, reason]).toEqual(["error", expect.stringContaining("could not start a browser")]);
}, 120_000);
