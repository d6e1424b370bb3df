import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import fc from "fast-check";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { AddressBook } from "../../functions/adapters/chain/address-book.ts";
import { parseAmount } from "../../functions/adapters/chain/notation.ts";
import { withViem } from "../../functions/adapters/chain/with-viem.ts";
import { exportCommand } from "../../functions/cli/attacks.ts";
import { snapshotSchema } from "../../functions/features/protocol/step.ts";
import { parseAttack } from "../../functions/features/red-team/attack.ts";
import { readDeployment } from "../../functions/features/red-team/deployment.ts";
import { exportCasts } from "../../functions/features/red-team/export.ts";
import { memorySchema } from "../../functions/features/red-team/record.ts";
import { redTeamSettings } from "../../functions/features/red-team/settings.ts";
import { shapeOf } from "../../functions/features/red-team/shape.ts";
import { shrink } from "../../functions/features/red-team/task/replay.ts";
import { DRAIN, jsonl, VAULT_SETTINGS } from "../support/chain.ts";
import { ROOT } from "../support/command.ts";
import { tempFolder } from "../support/files.ts";

const fixture = (name: string) => readFileSync(join(ROOT, "test/fixtures/red-team", name), "utf8");
const stepsOf = (text: string) => parseAttack({ name: "a.jsonl", text }).steps;
const shape = (lines: readonly unknown[]) => shapeOf(stepsOf(jsonl(lines)));
const [deposit, transfer, withdraw] = DRAIN;
const [A, B] = ["0x5FbDB2315678afecb367f032d93F642f64180aa3", `0x${"b".repeat(40)}`];

test.each([
  ["1.5 ether", 1_500_000_000_000_000_000n],
  ["2GWEI", 2_000_000_000n],
  ["1_000e3", 1_000_000n],
  ["0xff", 255n],
  [-7, -7n],
  ["1.5", undefined],
  ["1,500", undefined],
  ["", undefined],
  [2 ** 53, undefined],
])("the amount %j is %s", (written, value) => {
  expect(parseAmount(written)).toBe(value);
});

test("no integer loses a digit", () => {
  const anyInteger = fc.bigInt(-(2n ** 255n), 2n ** 256n);
  fc.assert(
    fc.property(anyInteger, (value) => parseAmount(`${value}`, 18) === value * 10n ** 18n),
    { seed: 1 },
  );
});

test("shrinking keeps exactly the steps that are needed, in order", async () => {
  const property = fc.asyncProperty(fc.array(fc.boolean(), { maxLength: 40 }), async (flags) => {
    const all = [true, ...flags].reverse().map((isNeeded, place) => ({ isNeeded, place }));
    const needed = all.filter(({ isNeeded }) => isNeeded);
    expect(await shrink(all, async (fewer) => needed.every((step) => fewer.includes(step)))).toEqual(needed);
  });
  await fc.assert(property, { seed: 1 });
});

test("the shape is the calls and their order, not the amounts, addresses, senders or spelling", () => {
  const respelt = [
    { ...deposit, to: "VAULT", fn: undefined, data: "0xD0E30DB0", from: "attacker2", value: 7 },
    { ...transfer, fn: "transfer(address to, uint amount)", args: [B, 1] },
    withdraw,
    withdraw,
  ];
  expect(shape(respelt)).toBe(shape(DRAIN));
  const others = [
    DRAIN,
    [transfer, deposit, withdraw],
    [deposit, withdraw],
    [deposit, transfer, { ...withdraw, to: "Pool" }],
  ];
  expect(new Set(others.map(shape)).size).toBe(others.length);
});

test("attacks through helpers differ by what the helpers call, not by their names", () => {
  const through = (name: string, reached: string) => [
    { op: "deploy", name, bytecode: "0x00" },
    { op: "send", to: name, fn: `run${name}()`, reaches: [reached] },
  ];
  expect(shape(through("A", "Vault:0x01"))).toBe(shape(through("B", "Vault:0x01")));
  expect(shape(through("A", "Vault:0x01"))).not.toBe(shape(through("A", "Vault:0x02")));
});

test.each([
  [{ ...deposit, from: "owner" }, /line 2: from: /],
  [{ op: "anvil_setBalance" }, /line 2: op: /],
  [{ ...deposit, vaule: 1 }, /line 2: .*"vaule"/],
  [{ ...deposit, value: "-1" }, /line 2: value: use no negative/],
  [{ op: "advance", seconds: 0 }, /line 2: seconds: /],
])("a malformed line is named by file and line: %j", (line, message) => {
  expect(() => stepsOf(jsonl([deposit, line]))).toThrow(message);
});

test.each([
  ["names", { Vault: A, chainId: 1 }],
  ["an artifact's path", { contracts: { Vault: { address: A, abi: "out/Vault.sol/Vault.json" } } }],
  [
    "a broadcast",
    {
      transactions: [
        { transactionType: "CREATE", contractName: "Vault", contractAddress: A },
        { transactionType: "CALL", contractName: "Vault", contractAddress: B },
      ],
    },
  ],
])("addresses are read from %s, with their ABIs", (_what, written) => {
  const abi = [{ type: "receive", stateMutability: "payable" }];
  const cwd = tempFolder({
    "a.json": `\ufeff${JSON.stringify(written)}`,
    "out/Vault.sol/Vault.json": JSON.stringify({ abi }),
  });
  const { entries } = readDeployment({ path: "a.json", name: "a.json", cwd, abis: ["out"] });
  expect(entries).toEqual([{ name: "Vault", address: A.toLowerCase(), abi }]);
});

test("export turns a log's cast sends into an attack, even from UTF-16 with CRLF, and writes no key", async () => {
  const log = Buffer.from(`\ufeff${fixture("stream.jsonl").replaceAll("\n", "\r\n")}`, "utf16le");
  const cwd = tempFolder({ log, "names.json": JSON.stringify({ Vault: A }) });
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  expect(await exportCommand("log", { addresses: "names.json" }, { cwd, env: {}, stdout, stderr })).toBe(0);
  const from = "attacker";
  expect(stepsOf(String(stdout.read()))).toEqual([
    { ...deposit, from, value: "1ether" },
    { op: "advance", seconds: 60 },
    { ...transfer, from, args: ["ATTACKER", "1000000000000000000"] },
    { ...withdraw, from, args: ["2000000000000000000"] },
  ]);
});

const exported = (command: string) =>
  exportCasts(jsonl([{ type: "tool_use", input: { command } }]), new AddressBook([]));

test("export runs nothing, and says what it had to leave out", () => {
  const marker = join(tempFolder(), "ran");
  const { steps, leftOut } = exported(`cast send ${A} 'f(uint256)' $(touch ${marker})
    for i in 1 2; do cast send ${A} 'f()'; done
    cast rpc anvil_setBalance ${A} 0x1
    echo "cast send ${A} 'g()'"; echo cast send ${A}
    cat <<EOF\ncast send ${A} 'h()'\nEOF
    TX=$(cast send ${A} 'f((uint8,string)[],address[])' '[(1,"a;b")]' "[${B},$POOL]" --from ${B})`);
  expect(existsSync(marker)).toBe(false);
  expect(leftOut.map(({ why }) => why).join(" ")).toMatch(/only running a command.* in a loop.* anvil_setBalance/);
  expect(steps).toEqual([
    { op: "send", from: "attacker2", to: A, fn: "f((uint8,string)[],address[])", args: [[["1", "a;b"]], [B, "POOL"]] },
  ]);
});

test("export warns of a line that was cut short", () => {
  const { leftOut } = exportCasts(fixture("stream.jsonl").slice(0, -20), new AddressBook([]));
  expect(leftOut).toEqual([{ line: 6, why: "The line is not whole JSON." }]);
});

test("a missing viem is one message that says how to get it", async () => {
  const missing = Object.assign(new Error("Cannot find package 'viem' imported from x"), {
    code: "ERR_MODULE_NOT_FOUND",
  });
  await expect(withViem(() => Promise.reject(missing))).rejects.toThrow("npm install viem");
});

test("the manual's configuration is the example's, and its attack is the one that the tests replay", () => {
  const manual = readFileSync(join(ROOT, "docs/red-team.md"), "utf8");
  const block = (language: string) => new RegExp(`\`\`\`${language}\\n([^\`]*)`).exec(manual)?.[1] ?? "";
  const settings = Object(parse(block("toml"))).projects.vault.formulas["run-red-team"].with.attack;
  expect(settings).toEqual({ ...VAULT_SETTINGS, invariants: VAULT_SETTINGS.invariants.slice(0, 1) });
  expect(stepsOf(block("jsonl")).filter(({ op }) => op === "send")).toEqual(DRAIN);
});

test.each([
  { balance: "Vault" },
  { to: "Vault", min: 1 },
  { command: "true", min: 1 },
  { balance: "Vault", min: "1.5" },
])("an invariant that could not be checked is refused: %j", (invariant) => {
  expect(redTeamSettings.safeParse({ deploy: "x", invariants: [{ name: "a", ...invariant }] }).success).toBe(false);
});

test("the stored formats open", () => {
  expect(stepsOf(memorySchema.parse(JSON.parse(fixture("memory.json"))).kept[0]?.text ?? "")).toEqual([deposit]);
  expect(snapshotSchema.parse(JSON.parse(fixture("snapshot.json"))).metrics).toHaveLength(1);
});
