import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { type RunOptions, run } from "../../functions/host/local/run.ts";
import { CHAIN_PATH, DRAIN, VAULT_SETTINGS, vaultFiles } from "./chain.ts";
import { type Files, tempFolder, writeFiles } from "./files.ts";
import { json, type MessageReply, toolCalls } from "./messages.ts";
import { readKept } from "./script.ts";

/** Notes the id of the shell that becomes Anvil's launcher, and where the chain listens. */
export const WATCHED = {
  anvil: 'echo $$ > "$OUT/pid"; exec anvil',
  deploy: 'echo "$RPC_URL" > "$OUT/url"; env > "$OUT/env"; node deploy.mjs',
  teardown: 'echo down > "$OUT/teardown"',
};

/** A model that drains the vault in a roundabout way. */
export function draining(): MessageReply[] {
  const [deposit, transfer, withdraw] = DRAIN.map(({ op: _op, ...call }) => call);
  return [
    toolCalls(
      ["read_source", { path: "contracts/Vault.sol" }],
      ["send", { to: "Pool", fn: "buy", value: "1 ether" }],
      ["send", deposit],
      ["advance_time", { seconds: 60 }],
      ["send", { ...transfer, fn: "transfer", args: [`0x${"A77AC".repeat(7)}00001`, "1 ether"] }],
      ["send", withdraw],
      ["check_invariants"],
    ),
    json({ tried: [{ idea: "Re-enter withdraw", why: "The balance is debited first." }] }),
  ];
}

/** A project `vault`. Without `project.repo`, its code is a folder with the example's files and `files`. */
export function vaultProject(
  settings: object = {},
  { files = {}, project = {} }: { files?: Files; project?: object } = {},
) {
  const [cwd, out, scratch] = [tempFolder(), tempFolder(), tempFolder()];
  const repo = "repo" in project ? undefined : tempFolder({ ...vaultFiles(), ...files });
  function configure(changes: object) {
    const formulas = { "run-red-team": { with: { attack: { ...VAULT_SETTINGS, ...WATCHED, ...changes } } } };
    writeFiles(cwd, { "goblin.toml": stringify({ version: 1, projects: { vault: { ...project, formulas } } }) });
  }
  configure(settings);
  const env = { PATH: CHAIN_PATH, OUT: out, TMPDIR: scratch };
  const state = join(cwd, ".goblin");
  const note = (name: string) => readFileSync(join(out, name), "utf8").trim();
  return {
    cwd,
    repo: repo ?? "",
    out,
    env,
    state,
    configure,
    note,
    stored: (key: string) => readFileSync(join(state, key), "utf8"),
    spend() {
      const folder = join(state, "vault/spend");
      return JSON.parse(readFileSync(join(folder, `${readdirSync(folder)[0]}`), "utf8"));
    },
    /** Whether the chain of the last run still answers. */
    isUp: () => fetch(note("url"), { method: "POST" }).then(Boolean, () => false),
    async run(options: RunOptions = {}) {
      const result = await run({ formula: "run-red-team", cwd, repo, ...options, env: { ...env, ...options.env } });
      return { ...result, ...readKept(state, result) };
    },
  };
}
