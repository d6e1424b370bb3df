import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import * as z from "zod";
import { AddressBook } from "../../../adapters/chain/address-book.ts";
import { hexSchema, quantity, type Rpc, type RpcCall, rpcClient } from "../../../adapters/chain/rpc.ts";
import type { Command } from "../../../adapters/sandbox/shell.ts";
import { runAside, type Workplace } from "../../../adapters/sandbox/task.ts";
import { SECOND } from "../../../base/clock.ts";
import { PermanentError } from "../../../base/errors.ts";
import { quote } from "../../../base/problem.ts";
import { ATTACKERS } from "../attack.ts";
import { readDeployment } from "../deployment.ts";
import type { RedTeamSettings } from "../settings.ts";
import { LocalChain } from "./local-chain.ts";
import { invariantChecker, type Testbed } from "./replay.ts";

const ANVIL_START_SECONDS = 120;
export const ATTACKER_ETHER = 1000n;
const POLL_MS = 20;
const NOT_FOUND = 127;

interface Anvil {
  rpc: Rpc;
  attackers: AddressBook;
  /** For the project's commands. */
  env: Record<string, string>;
}

function startFault(code: number | null, printed: string, port: number | undefined): PermanentError {
  if (/address (?:already )?in use/i.test(printed)) {
    return new PermanentError(`Port ${port} is busy. Stop what listens there, or remove the step's port setting.`);
  }
  if (code !== NOT_FOUND) return new PermanentError(`Anvil ${code === null ? "was killed" : `exited ${code}`}.`);
  return new PermanentError(
    'Anvil is not installed. Install Foundry, or add @foundry-rs/anvil to the project and set anvil = "npx anvil".',
  );
}

/** The port comes from the process itself, so that no other node is ever taken for this one. */
async function listening(anvil: Command, { port }: RedTeamSettings, signal: AbortSignal): Promise<string> {
  let exit: number | null | undefined;
  void anvil.exited.then(async (code) => {
    await Promise.race([anvil.drained, setTimeout(SECOND)]);
    exit = code;
  });
  for (const giveUpAt = performance.now() + ANVIL_START_SECONDS * SECOND; performance.now() < giveUpAt; ) {
    const printed = anvil.output.bytes().toString();
    if (/^Listening on 127\.0\.0\.1:\d+\r?\n/m.test(printed)) return printed;
    if (/^Listening on .*\n/m.test(printed))
      throw new PermanentError("Anvil may listen only on 127.0.0.1. Drop --host.");
    if (exit !== undefined) throw startFault(exit, printed, port);
    await setTimeout(POLL_MS);
    signal.throwIfAborted();
  }
  throw new PermanentError(`Anvil did not say where it listens within ${ANVIL_START_SECONDS} s. Drop any --quiet.`);
}

/** Starts a throw-away chain, which ends with the job. */
async function startAnvil({ shell, cwd, signal }: Workplace, settings: RedTeamSettings): Promise<Anvil> {
  const flags = `--host 127.0.0.1 --port ${settings.port ?? 0} --base-fee 0 --gas-price 0`;
  const anvil = shell.start("start", `${settings.anvil.trim()} ${flags}`, { cwd, env: { NO_COLOR: "1" } });
  const printed = await listening(anvil, settings, signal);
  const url = `http://${/^Listening on (\S+)/m.exec(printed)?.[1]}`;
  const rpc = rpcClient({ url, name: "Anvil", signal });
  await rpc.call(z.unknown(), "anvil_setLoggingEnabled", false);

  // Not Anvil's own accounts, which a deploy command may make owners. Nobody has the keys of these.
  const attackers = new AddressBook(
    ATTACKERS.map((name, nth) => ({ name, address: `0x${"a77ac".repeat(7)}0000${nth + 1}` })),
  );
  for (const { address } of attackers.entries) {
    await rpc.call(z.unknown(), "anvil_impersonateAccount", address);
    await rpc.call(z.unknown(), "anvil_setBalance", address, quantity(ATTACKER_ETHER * 10n ** 18n));
  }
  const first = (digits: number): string => new RegExp(`^\\(0\\) (0x\\w{${digits}})\\b`, "m").exec(printed)?.[1] ?? "";
  const env = {
    RPC_URL: url,
    ETH_RPC_URL: url,
    DEPLOYER: first(40),
    DEPLOYER_KEY: first(64),
    ATTACKERS: attackers.entries.map(({ address }) => address).join(","),
  };
  return { rpc, attackers, env };
}

/** Starts the chain, deploys the project, takes the snapshot, and makes sure that every invariant holds there. */
export async function startChain(place: Workplace, settings: RedTeamSettings): Promise<Testbed> {
  const { shell, cwd, work, signal } = place;
  const { rpc, attackers, env: chainEnv } = await startAnvil(place, settings);
  const env = { ...chainEnv, ADDRESSES_FILE: join(work, "addresses.json") };
  const code = await shell.run("deploy", settings.deploy, { cwd, env, signal });
  if (code !== 0) throw new PermanentError(`The deploy command ${code === null ? "was killed" : `exited ${code}`}.`);

  const { addresses, abis } = settings;
  const name = addresses ?? "$ADDRESSES_FILE";
  const contracts = readDeployment({ path: addresses ?? env.ADDRESSES_FILE, name, cwd, abis });
  const codes = await rpc.batch(
    hexSchema,
    contracts.entries.map(({ address }): RpcCall => ["eth_getCode", address, "latest"]),
  );
  if (codes.every((each) => each === "0x")) {
    throw new PermanentError(`No address in ${name} has a contract. The deploy command must deploy to $RPC_URL.`);
  }
  const named = Object.fromEntries(contracts.entries.map((entry) => [entry.name, entry.address]));
  writeFileSync(env.ADDRESSES_FILE, JSON.stringify(named));

  const localChain = await LocalChain.open(rpc, attackers.with(...contracts.entries));
  const checkInvariants = invariantChecker(settings.invariants, localChain, (what, script) =>
    runAside(place, { what, script, env }),
  );
  const broken = (await checkInvariants()).find(({ passed }) => !passed);
  if (broken) {
    throw new PermanentError(
      `Invariant ${quote(broken.name)} is broken before any attack. ${broken.detail} Correct it, or the deployment.`,
    );
  }
  return { localChain, checkInvariants };
}
