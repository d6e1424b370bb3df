import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "smol-toml";
import { Shell } from "../../functions/adapters/sandbox/shell.ts";
import { redTeamSettings } from "../../functions/features/red-team/settings.ts";
import { startChain } from "../../functions/features/red-team/task/start-chain.ts";
import { ROOT } from "./command.ts";

export const VAULT = join(ROOT, "docs/examples/vault");
/** Has `anvil` and `solcjs`. */
export const CHAIN_PATH = `${join(ROOT, "node_modules/.bin")}:${process.env.PATH}`;

const config = Object(parse(readFileSync(join(VAULT, "goblin.toml"), "utf8")));
/** The example's `with.attack`. */
export const VAULT_SETTINGS = config.projects.vault.formulas["run-red-team"].with.attack;

/** The example's files, without its configuration. */
export function vaultFiles(): Record<string, string> {
  const names = readdirSync(VAULT, { recursive: true, encoding: "utf8" }).filter((name) => /\.(?!toml)\w+$/.test(name));
  return Object.fromEntries(names.map((name) => [name, readFileSync(join(VAULT, name), "utf8")]));
}

/** The steps that drain the example's vault. */
export const DRAIN = [
  { op: "send", to: "Vault", fn: "deposit()", value: "1 ether" },
  { op: "send", to: "Vault", fn: "transfer(address,uint256)", args: ["attacker", "1 ether"] },
  { op: "send", to: "Vault", fn: "withdraw(uint256)", args: ["2 ether"] },
] as const;

export const jsonl = (lines: readonly unknown[]) => lines.map((line) => `${JSON.stringify(line)}\n`).join("");

/** The example on a real Anvil, bootstrapped in this process as a job would. */
export async function startVault(changes: object = {}) {
  if (!existsSync(join(ROOT, "node_modules/.bin/anvil"))) throw new Error("Anvil is missing. Run: npm ci");
  const work = mkdtempSync(join(tmpdir(), "goblin-chain-"));
  const shell = new Shell({ jobId: "0".repeat(32), env: { PATH: CHAIN_PATH }, startTime: undefined });
  const place = { shell, cwd: VAULT, work, signal: new AbortController().signal };
  const settings = redTeamSettings.parse({ ...VAULT_SETTINGS, ...changes });
  async function stop() {
    await shell.close();
    rmSync(work, { recursive: true, force: true });
  }
  const noted = { ...settings, deploy: `echo "$RPC_URL" > "${work}/url"\n${settings.deploy}` };
  const testbed = await startChain(place, noted).catch(async (error) => {
    await stop();
    throw error;
  });
  return { ...testbed, place, url: readFileSync(join(work, "url"), "utf8").trim(), stop };
}

export type VaultChain = Awaited<ReturnType<typeof startVault>>;
