import { readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { parse, stringify } from "smol-toml";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { snapshotSchema } from "../../functions/features/protocol/step.ts";
import { run } from "../../functions/host/local/run.ts";
import { startVault, type VaultChain } from "../support/chain.ts";
import { fakeClock } from "../support/clock.ts";
import { ROOT } from "../support/command.ts";
import { tempFolder } from "../support/files.ts";
import { readKept } from "../support/script.ts";
import { serve } from "../support/server.ts";

const KEY = "k3yk3yk3yk3yk3yk3y";
const manual = /```toml\n([\s\S]*?)```/.exec(readFileSync(join(ROOT, "docs/protocol.md"), "utf8"))?.[1] ?? "";
const EXAMPLE = Object(parse(manual)).projects.pool.formulas["run-protocol"].with.snapshot;

type Call = { id: number; method: string; params: [{ fromBlock: string; toBlock: string }, string] };

let chain: VaultChain;
let provider: Awaited<ReturnType<typeof serve>>;
let trips: Call[][];
/** Lets a test answer in Anvil's place: with an error's message, or an HTTP status. */
let meddle: (call: Call) => Promise<unknown> | string | number | undefined;

beforeAll(async () => {
  chain = await startVault();
  provider = await serve(async (request, response) => {
    const body = JSON.parse(await text(request));
    const calls: Call[] = [body].flat();
    trips.push(calls);
    const answers = [];
    for (const call of calls) {
      const said = await meddle(call);
      if (typeof said === "number") return void response.writeHead(said).end(`No ${request.url}`);
      const post = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(call) };
      const error = { code: -32005, message: `${said} for ${request.url}` };
      answers.unshift(typeof said === "string" ? { id: call.id, error } : await (await fetch(chain.url, post)).json());
    }
    response.end(JSON.stringify(Array.isArray(body) ? answers : answers[0]));
  });
});
afterAll(() => Promise.all([chain.stop(), provider.stop()]));
beforeEach(async () => {
  [trips, meddle] = [[], () => undefined];
  await chain.localChain.reset();
});

const buy = (value: string, from: "attacker" | "attacker2" = "attacker") =>
  chain.localChain.play({ op: "send", from, to: "Pool", fn: "buy()", value });
const FEES = {
  name: "fees",
  to: "Pool",
  event: "Swap(address indexed buyer, uint256 paid, uint256 fee)",
  sum: "fee",
  from_block: 0,
};

function project(changes: object = {}) {
  const snapshot = { ...EXAMPLE, ...changes };
  const projects = { pool: { formulas: { "run-protocol": { with: { snapshot } } } } };
  const cwd = tempFolder({ "goblin.toml": stringify({ version: 1, projects }) });
  return async (url = `${provider.url}/v2/${KEY}?token=${KEY}x`) => {
    const lines: string[] = [];
    const log = { info: (line: string) => lines.push(line), warn: (line: string) => lines.push(line) };
    const result = await run({ formula: "run-protocol", cwd, env: { POOL_RPC_URL: url }, log, clock: fakeClock() });
    const { kept } = readKept(join(cwd, ".goblin"), result);
    expect(JSON.stringify([result, kept, lines])).not.toContain(KEY);
    const metrics = snapshotSchema.safeParse(kept?.data).data?.metrics ?? [];
    return { ...result, kept, values: Object.fromEntries(metrics.map(({ name, value }) => [name, value])) };
  };
}

test("the manual's example reads exact values, then their change, and counts only the new blocks", async () => {
  const snapshot = project();
  await buy("1000000000000000001");
  await chain.localChain.play({ op: "send", to: "Pool", fn: "rebalance()" });
  const first = await snapshot();
  expect(first.outcome, first.reason).toBe("passed");
  expect(first.values).toEqual({
    tvl: "11.000000000000000001",
    reserve: "11.000000000000000001",
    positions: "1",
    fees: "0.003",
    rebalances: "1",
  });

  await buy("20 ether", "attacker2");
  trips = [];
  const second = await snapshot();
  expect([second.outcome, second.reason]).toEqual([
    "failed",
    "Block 6 of chain 31337: 1 of 5 metrics past a threshold: tvl.",
  ]);
  expect(second.kept?.checks[0]?.measured).toBe(true);
  expect(second.kept?.checks[0]?.detail).toBe("31.000000000000000001 ETH, up 20 (181.81%). Rose by more than 100%.");
  expect(second.values.fees).toBe("0.063");
  expect(trips.flat().find(({ method }) => method === "eth_getLogs")?.params[0]).toMatchObject({ fromBlock: "0x6" });
});

test("a total is counted afresh when the last snapshot's block has been replaced", async () => {
  const snapshot = project({ metrics: [FEES] });
  await buy("1000");
  expect((await snapshot()).values).toEqual({ fees: "3" });
  await chain.localChain.reset();
  await buy("2000");
  await buy("2000");
  expect((await snapshot()).values).toEqual({ fees: "12" });
});

test("every value is of the pinned block, though the chain moves on", async () => {
  meddle = ({ method }) => (method === "eth_getBalance" ? buy("1 ether") : undefined);
  expect((await project()()).values).toEqual({ tvl: "10", reserve: "10", positions: "0", fees: "0", rebalances: "0" });
});

test("log ranges are split to fit the provider, and no event is lost or counted twice", async () => {
  for (let nth = 1; nth <= 12; nth++) await buy(`${nth}000`, nth % 2 ? "attacker" : "attacker2");
  meddle = ({ method, params: [range] = [] }) =>
    method === "eth_getLogs" && Number(range?.toBlock) - Number(range?.fromBlock) > 2 ? "range too large" : undefined;
  const where = { buyer: chain.localChain.book.address("attacker2") };
  const recent = { ...FEES, name: "recent", sum: undefined, from_block: undefined, last_blocks: 5 };
  const { values } = await project({ metrics: [FEES, { ...FEES, name: "theirs", where }, recent] })();
  expect(values).toEqual({ fees: "234", theirs: "126", recent: "5" });
});

test("50 views take at most 5 round trips", async () => {
  const metrics = Array.from({ length: 50 }, (_, nth) => ({ name: `m${nth}`, to: "Pool", fn: "positions()" }));
  expect(Object.keys((await project({ metrics })()).values)).toHaveLength(50);
  expect(trips.length).toBeLessThanOrEqual(5);
});

const NOWHERE = `0x${"1".repeat(40)}`;
test.each([
  ["a wrong chain id", { chain_id: 1 }, undefined, /is on chain 31337, and chain_id is 1/],
  ["a provider that is down", {}, 503, /POOL_RPC_URL could not be reached \(HTTP 503\)/],
  ["a key that is refused", {}, 401, /answered HTTP 401/],
  ["an error that quotes the address", {}, "no plan", /no plan for \/v2\/\[redacted\]/],
  ["a view with no contract", { metrics: [{ name: "a", to: NOWHERE, fn: "f()" }] }, undefined, /Metric "a": no value/],
  ["a view that reverts", { metrics: [{ name: "a", to: "Pool", fn: "f()" }] }, undefined, /Metric "a": .*revert/],
  ["events of no contract", { metrics: [{ ...FEES, to: NOWHERE }] }, undefined, /no contract at its address/],
  [
    "an event without its indexed",
    { metrics: [{ ...FEES, event: FEES.event.replace("indexed ", "") }] },
    undefined,
    /has 1 indexed/,
  ],
])("%s is an error, never zeros", async (_what, changes, answer, message) => {
  await buy("1000");
  meddle = () => answer;
  const { outcome, reason, evidence } = await project(changes)();
  expect([outcome, reason, evidence]).toEqual(["error", expect.stringMatching(message), []]);
});

test("a node that cannot be reached is an error", async () => {
  const gone = await serve(() => {});
  await gone.stop();
  const { outcome, reason } = await project()(`${gone.url.replace("//", `//user:${KEY}@`)}/${KEY}`);
  expect([outcome, reason]).toEqual(["error", "The node in POOL_RPC_URL could not be reached (ECONNREFUSED)."]);
});
