import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { localSource } from "../../functions/adapters/repo/local.ts";
import { runAside } from "../../functions/adapters/sandbox/task.ts";
import { formatAttack, parseAttack } from "../../functions/features/red-team/attack.ts";
import { type SearchCheckpoint, searchCheckpointSchema } from "../../functions/features/red-team/job.ts";
import { redTeamSettings } from "../../functions/features/red-team/settings.ts";
import { checkAttack } from "../../functions/features/red-team/task/local-chain.ts";
import { cutDown, invariantChecker, replay } from "../../functions/features/red-team/task/replay.ts";
import { searchForAttacks } from "../../functions/features/red-team/task/search.ts";
import { Session } from "../../functions/features/red-team/task/session.ts";
import { chainTools, solidityCompiler } from "../../functions/features/red-team/task/tools.ts";
import { DRAIN, jsonl, startVault, VAULT, VAULT_SETTINGS, type VaultChain } from "../support/chain.ts";
import { tempFolder } from "../support/files.ts";
import { httpError, json, startMessages, toolCalls } from "../support/messages.ts";

let chain: VaultChain;
beforeAll(async () => {
  chain = await startVault();
});
afterAll(() => chain.stop());

const stepsOf = (lines: readonly unknown[]) => parseAttack({ name: "a.jsonl", text: jsonl(lines) }).steps;

async function agent() {
  const session = await Session.open(chain);
  const tools = chainTools(session, chain.localChain, solidityCompiler(chain.place, "solcjs"));
  async function use(name: string, input: object = {}) {
    const tool = tools.find((each) => each.name === name);
    return tool?.run(tool.input.parse(input), chain.place);
  }
  return { session, tools, use };
}

function refereeFor(...invariants: object[]) {
  const settings = redTeamSettings.parse({
    deploy: "true",
    invariants: invariants.map((each, nth) => ({ name: `n${nth}`, ...each })),
  });
  const env = { RPC_URL: chain.url };
  return invariantChecker(settings.invariants, chain.localChain, (what, script) =>
    runAside(chain.place, { what, script, env }),
  );
}

test("the example's artifacts are what its sources compile to", () => {
  const out = tempFolder();
  execFileSync(process.execPath, ["compile.mjs", out], { cwd: VAULT });
  const contentOf = (folder: string) =>
    readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "utf8")]);
  expect(contentOf(join(VAULT, "artifacts"))).toEqual(contentOf(out));
});

test("each attack starts from the snapshot, with the same clock", async () => {
  const time = async () =>
    Object(await chain.localChain.rpc.call(z.unknown(), "eth_getBlockByNumber", "latest", false)).timestamp;
  expect((await replay(chain, stepsOf(DRAIN))).broken).toHaveLength(1);
  const fresh = await replay(chain, stepsOf([DRAIN[2]]));
  expect(fresh).toEqual({ played: [{ ok: false, why: "reverted" }], broken: [] });
  const before = Number(await time());
  await replay(chain, stepsOf([{ op: "advance", seconds: 1000 }, DRAIN[2]]));
  expect(Number(await time()) - before).toBe(1000);
});

test("a recorded sequence that does not replay is no attack", async () => {
  const { session, use } = await agent();
  // A fault of the chain that the sequence did not cause.
  await chain.localChain.rpc.batch(z.unknown(), [["anvil_setBalance", chain.localChain.book.address("Vault"), "0x0"]]);
  await use("advance_time", { seconds: 5 });
  expect(await use("check_invariants")).toContain("savings are covered: BROKEN");
  expect(session.recording.suspects).toHaveLength(1);
  expect(await cutDown(chain, session.recording.suspects[0] ?? [])).toEqual([]);
});

test("an attack through a compiled helper is recorded without being checked, and replays with no compiler", async () => {
  const { session, use } = await agent();
  const source = `interface V { function deposit() external payable; function transfer(address, uint) external; function withdraw(uint) external; }
    contract Thief { V v; constructor(V vault) { v = vault; } receive() external payable {}
    function go() external payable { v.deposit{value: msg.value}(); v.transfer(address(this), msg.value); v.withdraw(2 * msg.value); } }`;
  await use("deploy", { name: "Thief", source, args: [chain.localChain.book.address("Vault")] });
  await use("send", { to: "Pool", fn: "rebalance" });
  await use("send", { to: "Thief", fn: "go", value: "1 ether" });
  expect(await use("call", { to: "vault", fn: "balanceOf", args: ["saver"] })).toBe('["10000000000000000000"]');
  expect(await use("balance", { of: "Thief" })).toBe("2000000000000000000");
  await use("revert");

  const [attack] = await cutDown(chain, session.recording.suspects[0] ?? []);
  const steps = parseAttack({ name: "a.jsonl", text: formatAttack(attack?.steps ?? []) }).steps;
  expect(steps).toMatchObject([
    { op: "deploy", types: "(address)", args: ["Vault"], source },
    { to: "Thief", fn: "go()", reaches: ["Vault:0xd0e30db0", "Vault:0xa9059cbb", "Vault:0x2e1a7d4d"] },
  ]);
  expect((await replay(chain, steps)).broken).toHaveLength(1);
});

test("a search that broke goes on from its checkpoint, with the chain as it left it", async () => {
  const [deposit, transfer, withdraw] = DRAIN.map(({ op: _op, ...call }): [string, unknown] => ["send", call]);
  const model = await startMessages({ script: [toolCalls(Object(deposit), Object(transfer)), httpError(400, "No.")] });
  onTestFinished(model.close);
  const source = await localSource({ folder: tempFolder({ "a.sol": "a" }), scratchFolder: tempFolder() });
  const repo = await source.open(await source.pin());
  onTestFinished(() => repo.close());
  let resume: SearchCheckpoint | undefined;
  async function keep(_name: string, content: string) {
    resume = searchCheckpointSchema.parse(JSON.parse(content));
  }
  const search = () =>
    searchForAttacks({
      testbed: chain,
      repo,
      known: [],
      settings: redTeamSettings.parse(VAULT_SETTINGS),
      place: { ...chain.place, order: undefined, keep, secret: async () => model.apiKey },
      order: {
        model: { name: "sonnet", baseUrl: model.url, prices: {}, secret: "KEY" },
        usd: 2,
        task: "Go.",
        tried: [],
        resume,
      },
    });

  expect(await search()).toMatchObject({ ending: { fault: expect.stringContaining("400: No") }, suspects: [] });
  model.play([toolCalls(Object(withdraw)), json({ tried: [] })]);
  const { ending, suspects } = await search();
  expect([ending.fault, suspects, model.requests[0]?.turn]).toEqual([undefined, [DRAIN], 1]);
});

test("the agent acts only as its own accounts, is told why a call reverts, and cannot have a file compiled", async () => {
  const { session, tools, use } = await agent();
  expect(tools.map(({ name }) => name)).toEqual([
    "call",
    "balance",
    "send",
    "deploy",
    "advance_time",
    "check_invariants",
    "revert",
  ]);
  for (const from of ["saver", chain.localChain.book.address("saver")]) {
    await expect(use("send", { from, to: "attacker", value: "1" })).rejects.toThrow(/attacker2/);
  }
  await expect(use("send", { to: "Vault", fn: "withdraw", args: [1] })).rejects.toThrow('NotEnough ["0"]');
  await expect(use("deploy", { name: "X", source: 'import "contracts/Vault.sol";' })).rejects.toThrow(
    /"import" is refused/,
  );
  await expect(use("deploy", { name: "vault", bytecode: "0x00" })).rejects.toThrow('The name "Vault" is taken');
  expect(session.recording.steps).toEqual([]);
});

test("Foundry's cheat code address does nothing for the agent", async () => {
  const { use } = await agent();
  const to = "0x7109709ECfa91a80626fF3989D68f67F5b1DD12D";
  await use("send", { to, fn: "deal(address,uint256)", args: ["Vault", 0] });
  await use("send", { to, fn: "startPrank(address)", args: ["saver"] });
  expect(await use("balance", { of: "Vault" })).toBe("10000000000000000000");
  await expect(use("send", { to: "Vault", fn: "withdraw", args: [1] })).rejects.toThrow("NotEnough");
});

test.each([
  [{ op: "send", to: "Valut", fn: "deposit()" }, /line 2: Nothing is called "Valut". Did you mean "Vault"/],
  [{ op: "send", to: "Vault", fn: "withdraw(uint256)" }, /line 2: \(uint256\) takes 1 arguments, and 0/],
  [
    { op: "send", to: "Vault", fn: "withdraw(uint256)", args: [1e21] },
    /line 2: "1e\+21" is no uint256: write an exact/,
  ],
  [{ op: "send", to: "Vault", fn: "withdraw(uint8)", args: [256] }, /line 2: .*256/],
  [{ op: "send", to: "Vault", fn: "deposit" }, /line 2: "deposit" is not the signature/],
])("a line that could only fail is an error, and not a defence: %j", (line, message) => {
  const attack = parseAttack({ name: "a.jsonl", text: jsonl([DRAIN[0], line]) });
  expect(() => checkAttack(attack, chain.localChain.deployed)).toThrow(message);
});

test("bounds are exact and inclusive, and a view that cannot be read is broken", async () => {
  await chain.localChain.reset();
  const checks = await refereeFor(
    { balance: "Vault", min: "10 ether", max: "10e18" },
    { balance: "Vault", min: "10000000000000000001" },
    { balance: "Pool", token: "Pool", max: "999999999999999999999999" },
    { to: "Pool", fn: "positions()", equals: false },
    { to: "saver", fn: "positions()", equals: 0 },
  )();
  expect(checks.map(({ passed }) => passed)).toEqual([true, false, false, true, false]);
});

test("a command holds with 0, is broken with 1, is an error otherwise, and cannot change the chain", async () => {
  await chain.localChain.reset();
  const call = {
    jsonrpc: "2.0",
    id: 1,
    method: "anvil_setBalance",
    params: [chain.localChain.book.address("Vault"), "0x0"],
  };
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(call) };
  const meddle = `node -e 'fetch(process.env.RPC_URL, ${JSON.stringify(request)})'`;
  expect(await refereeFor({ command: meddle }, { command: "echo short by 1; exit 1" })()).toMatchObject([
    { passed: true },
    { passed: false, detail: "short by 1" },
  ]);
  expect((await chain.checkInvariants()).every(({ passed }) => passed)).toBe(true);
  await expect(refereeFor({ command: "exit 3" })()).rejects.toThrow(/"n0" exited 3/);
});

test("an invariant that is broken as deployed is an error", async () => {
  const invariants = [{ name: "rich", balance: "Vault", min: "11 ether" }];
  await expect(startVault({ invariants })).rejects.toThrow(/Invariant "rich" is broken before any attack/);
});
