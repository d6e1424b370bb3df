import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { vi } from "vitest";
import { evidenceSchema } from "../../functions/engine/evidence.ts";
import { type RunOptions, run } from "../../functions/host/local/run.ts";
import { commitFiles, type Files, tempFolder, writeFiles } from "./files.ts";

export interface ScriptSeed {
  /** Committed to the project's repository. */
  files?: Files;
  /** Top-level keys of the formula. */
  formula?: object;
  /** Added to goblin.toml. */
  config?: string;
}

/** A project `shop` whose formula `run-trial` is one script step. Scripts find a folder that outlives them in $OUT. */
export function scriptProject(settings: object, { files = { "a.txt": "a\n" }, formula, config = "" }: ScriptSeed = {}) {
  const [cwd, repo, out, scratch] = [tempFolder(), tempFolder(), tempFolder(), tempFolder()];
  const commit = commitFiles(repo, files);
  const steps = [{ id: "trial", uses: "script", with: settings }];
  writeFiles(cwd, {
    "goblin.toml": `version = 1\nformulas = ["formulas"]\n[projects.shop]\n${config}`,
    "formulas/run-trial.toml": stringify({ name: "run-trial", ...formula, steps }),
  });
  const env = { PATH: process.env.PATH ?? "", OUT: out, TMPDIR: scratch };
  const state = join(cwd, ".goblin");
  const note = (name: string) => (existsSync(join(out, name)) ? readFileSync(join(out, name), "utf8").trim() : "");
  return {
    cwd,
    repo,
    out,
    scratch,
    commit,
    env,
    state,
    note,
    args: ["run", "run-trial", "--project", "shop", "--repo", repo, "--json"],
    /** Waits until the script has written `$OUT/name`. */
    noted: (name: string) => vi.waitUntil(() => note(name), { timeout: 30_000, interval: 20 }),
    evidenceFiles: () => readdirSync(join(state, "shop/evidence/trial")).filter((name) => name.endsWith(".json")),
    async run(options: RunOptions = {}) {
      const all = { formula: "run-trial", project: "shop", cwd, repo, ...options, env: { ...env, ...options.env } };
      const result = await run(all);
      return { ...result, ...readKept(state, result) };
    },
  };
}

/** A local run's evidence, and its log. */
export function readKept(state: string, { project, evidence }: { project: string; evidence: string[] }) {
  const read = (key: string) => readFileSync(join(state, key), "utf8");
  const kept = evidence[0] ? evidenceSchema.parse(JSON.parse(read(`${project}/${evidence[0]}`))) : undefined;
  const attachments: string[] = Object(kept?.data).attachments ?? [];
  return { kept, attachments, log: attachments[0] ? read(attachments[0]) : "" };
}

/** A process that has ended but was not collected by its parent is not alive. */
export function isAlive(pid: string) {
  if (!/^\d+$/.test(pid)) throw new Error(`"${pid}" is not a process id.`);
  try {
    process.kill(Number(pid), 0);
    return !existsSync("/proc") || !/\) [ZX] /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}
