import { text } from "node:stream/consumers";
import { rpcClient } from "../../functions/adapters/chain/rpc.ts";
import { protocolSettings } from "../../functions/features/protocol/settings.ts";
import { takeSnapshot } from "../../functions/features/protocol/snapshot.ts";
import { parseAttack } from "../../functions/features/red-team/attack.ts";
import { checkAttack, transactionOf } from "../../functions/features/red-team/task/local-chain.ts";
import { replay } from "../../functions/features/red-team/task/replay.ts";
import { DRAIN, jsonl, startVault, type VaultChain } from "../support/chain.ts";
import { serve } from "../support/server.ts";
import type { Row } from "./row.ts";

const ATTACKS = 100;
const VIEWS = 50;
const ROUNDS = 3;
const MAX_RATIO = 1.5;
const MAX_TRIPS = 5;

const post = (url: string, body: string): Promise<Response> =>
  fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body });

async function timed(work: () => Promise<void>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function replayRow(chain: VaultChain): Promise<Row> {
  const { localChain, url } = chain;
  const files = Array.from({ length: ATTACKS }, (_, nth) => ({
    name: `${nth}.jsonl`,
    text: jsonl([{ ...DRAIN[0], value: `${10n ** 18n + BigInt(nth)}` }, ...DRAIN.slice(1)]),
  }));
  async function replayAll(): Promise<void> {
    for (const attack of files.map(parseAttack)) {
      checkAttack(attack, localChain.deployed);
      if ((await replay(chain, attack.steps)).broken.length !== 1) throw new Error(`${attack.name} did not work.`);
    }
  }

  // The same calls, encoded beforehand, with the invariants' in one request and no answer checked.
  const encode = (step: object) => transactionOf(Object(step), localChain.deployed);
  const sends = files.map((file) => parseAttack(file).steps.map(encode));
  const view = (to: string, fn: string, ...args: string[]) => {
    const transaction = encode({ op: "send", to, fn, args });
    return { method: "eth_call", params: [{ to: transaction.to, data: transaction.data }, "latest"] };
  };
  const balance = { method: "eth_getBalance", params: [localChain.deployed.address("Vault"), "latest"] };
  const reads = [balance, view("Vault", "balanceOf(address)", "saver"), view("Pool", "reserves()")];
  const invariants = JSON.stringify(reads.map((read, id) => ({ jsonrpc: "2.0", id, ...read })));
  const call = async (method: string, ...params: unknown[]): Promise<unknown> =>
    Object(await (await post(url, JSON.stringify({ jsonrpc: "2.0", id: 0, method, params }))).json()).result;
  async function bare(): Promise<void> {
    for (const transactions of sends) {
      const snapshot = await call("evm_snapshot");
      for (const transaction of transactions) await call("eth_sendTransactionSync", transaction);
      await (await post(url, invariants)).json();
      await call("evm_revert", snapshot);
    }
  }

  let [measured, baseline] = [Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY];
  for (let round = 0; round < ROUNDS; round++) {
    await localChain.reset();
    baseline = Math.min(baseline, await timed(bare));
    measured = Math.min(measured, await timed(replayAll));
  }
  return {
    work: `Replay ${ATTACKS} attacks of 3 transactions`,
    measured: `${measured.toFixed(0)} ms`,
    baseline: `${baseline.toFixed(0)} ms, the same calls made bare`,
    ratio: measured / baseline,
    target: `${MAX_RATIO}x`,
    met: measured / baseline <= MAX_RATIO,
  };
}

async function snapshotRow({ url, localChain, place }: VaultChain): Promise<Row> {
  let trips = 0;
  const counter = await serve(async (request, response) => {
    trips++;
    response.end(await (await post(url, await text(request))).text());
  });
  const to = localChain.deployed.address("Pool");
  const metrics = Array.from({ length: VIEWS }, (_, nth) => {
    return { name: `m${nth}`, to, fn: "balanceOf(address)", args: [`0x${nth.toString(16).padStart(40, "0")}`] };
  });
  const rpc = rpcClient({ url: counter.url, name: "Anvil", signal: place.signal });
  await takeSnapshot(rpc, protocolSettings.parse({ chain_id: 31337, metrics }), undefined).finally(counter.stop);
  return {
    work: `Snapshot of ${VIEWS} views`,
    measured: `${trips} round trips`,
    baseline: "",
    target: `${MAX_TRIPS} round trips`,
    met: trips <= MAX_TRIPS,
  };
}

export async function chainRows(): Promise<Row[]> {
  const chain = await startVault();
  try {
    return [await replayRow(chain), await snapshotRow(chain)];
  } finally {
    await chain.stop();
  }
}
