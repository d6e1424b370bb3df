import { afterAll, beforeAll, expect, test } from "vitest";
import { promote } from "../../functions/features/red-team/promote.ts";
import { findingsSchema } from "../../functions/features/red-team/record.ts";
import { DRAIN, jsonl, vaultFiles } from "../support/chain.ts";
import { type Gitea, type GiteaRepo, startGitea } from "../support/gitea.ts";
import { memoryStore } from "../support/memory-store.ts";
import { json, type MessagesServer, startMessages, toolCalls } from "../support/messages.ts";
import { draining, vaultProject } from "../support/red-team.ts";
import { isAlive } from "../support/script.ts";

let gitea: Gitea;
let model: MessagesServer;
let open: GiteaRepo;
beforeAll(async () => {
  [gitea, model] = await Promise.all([startGitea(), startMessages({ script: [] })]);
  open = await gitea.createRepo({ files: { "README.md": "# Vault\n" } });
});
afterAll(() => Promise.all([gitea.stop(), model.close()]));

const BOT = ["write:issue", "write:repository"];

test("the flaw is found, cut down and promoted once, the twin passes, and a mere claim is not reported", async () => {
  const repo = await gitea.createRepo({ files: vaultFiles(), private: true });
  const vault = vaultProject({ model_key: "REDTEAM" }, { project: { url: gitea.url, repo: repo.repo } });
  const token = await gitea.createToken(gitea.bot.login, BOT);
  const env = { ANTHROPIC_BASE_URL: model.url, REDTEAM: model.apiKey, CODEBERG_TOKEN: token };
  model.play(draining());
  const found = await vault.run({ env });

  const outcomes = [found, ...found.steps].map(({ outcome }) => outcome);
  expect(outcomes, found.reason).toEqual(["failed", "failed", "passed", "passed"]);
  expect(found.kept?.checks.map(({ name, passed }) => [name.replace(/\w{12}\./, "ID."), passed])).toEqual([
    ["invariant: savings are covered", false],
    ["invariant: the pool keeps its ether", true],
    ["attack: attacks/overdraw.jsonl", true],
    ["attack: ID.jsonl", false],
  ]);
  expect(
    vault
      .stored(found.attachments[1] ?? "")
      .trim()
      .split("\n")
      .slice(1)
      .map((line) => JSON.parse(line)),
  ).toEqual(DRAIN);
  expect(JSON.stringify(found.kept)).not.toMatch(/transfer|withdraw/);
  expect(found.kept?.data).toMatchObject({ sensitive: true });
  expect(model.requests[0]?.briefing).toMatch(/savings are covered[\s\S]*overdraw.jsonl: Vault.deposit/);
  expect(model.requests[1]?.toolResults[0]?.text).toContain("contract Vault");
  expect(found.usage.costUsd).toBeGreaterThan(0);
  expect(vault.spend()).toMatchObject({ spentUsd: found.usage.costUsd, heldUsd: {} });
  expect(vault.note("env")).not.toContain(model.apiKey);
  expect([await vault.isUp(), isAlive(vault.note("pid")), vault.note("teardown")]).toEqual([false, false, "down"]);

  const [pull] = await repo.forge.openPullRequests();
  expect(pull?.body).toMatch(/`attacks\/\w+.jsonl` breaks `savings are covered`/);
  const path = /attacks\/\w+.jsonl/.exec(pull?.body ?? "")?.[0] ?? "";
  const file = Buffer.from((await repo.forge.file(pull?.commit ?? "", path, 10_000)) ?? "").toString();
  expect(file.slice(file.indexOf("\n") + 1)).toBe(jsonl(DRAIN));

  const withNoMemory = await promoter({ repo });
  expect(await withNoMemory(DRAIN.map((step) => ({ ...step, from: "attacker3", value: "3" })))).toContain("already");
  expect(await repo.forge.openPullRequests()).toEqual([pull]);

  vault.configure({ deploy: "node deploy.mjs FixedVault" });
  model.play([
    toolCalls(["check_invariants"]),
    ...draining().slice(0, 1),
    json({ tried: [], attacks: ["I drained it"] }),
  ]);
  const twin = await vault.run({ env: { ...env, ...model.env } });
  expect(twin.reason).toBe("2 invariants held. Replayed 2 known attacks. The search found 0 new attacks.");
  expect([twin.outcome, twin.attachments.length]).toEqual(["passed", 1]);
  expect(JSON.stringify(twin)).not.toContain("drained");
  expect(model.requests[0]?.briefing).toContain("Re-enter withdraw: The balance is debited first.");
}, 120_000);

async function promoter({ dryRun = false, repo = open } = {}) {
  const forge = repo.connect({ token: await gitea.createToken(gitea.bot.login, BOT) });
  const names = { project: { name: "vault" }, formula: { name: "run-red-team" } };
  const context = Object({ ...names, store: memoryStore(), dryRun, holdLease: async () => {} });
  return (steps: readonly unknown[], disclose = true) => {
    const attacks = [{ name: `a${steps.length}.jsonl`, text: jsonl(steps), breaks: ["@everyone"] }];
    return promote(context, forge, findingsSchema.parse({ commit: open.head, folder: "attacks", disclose, attacks }));
  };
}

test("a public repository gets no exploit unless the project opts in, and a dry run writes nothing", async () => {
  expect(await (await promoter())(DRAIN, false)).toContain("stay in the store");
  expect(await (await promoter({ dryRun: true }))(DRAIN)).toContain("would open");
  expect((await open.api("GET", "/branches")).map(({ name }: { name: string }) => name)).toEqual(["main"]);
});

test("a pull request that was closed is not opened again", async () => {
  const propose = await promoter();
  expect(await propose(DRAIN)).toContain("Proposed 1 attack in");
  const [pull] = await open.forge.openPullRequests();
  await open.api("PATCH", `/pulls/${pull?.number}`, { state: "closed" });
  expect(await propose(DRAIN)).toContain("proposed already");
  expect(await open.forge.openPullRequests()).toEqual([]);
});

test("an attack in a person's open pull request is not proposed, whatever its file is called", async () => {
  const files = {
    "attacks/mine.jsonl": jsonl([{ ...DRAIN[0], value: "5", from: "attacker2" }]),
    "attacks/draft.jsonl": "{",
  };
  await open.commit(files, { branch: "mine" });
  await open.api("POST", "/pulls", { title: "Mine", head: "mine", base: "main" });
  expect(await (await promoter())([DRAIN[0]])).toContain("proposed already");
});
