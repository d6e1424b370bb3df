import { tmpdir } from "node:os";
import type { Redactor } from "../../base/redact.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Environment } from "../deployment/env.ts";
import { type Configured, namedSecrets } from "../named-secrets.ts";
import { runnerPath } from "../runner-path.ts";

/** A sandbox that withholds every secret that goblin.toml names, for any project and any formula. */
export async function openLocalSandbox(
  env: Environment,
  { loaded, redactor }: { loaded: Configured; redactor: Redactor },
): Promise<Sandbox> {
  const { goblins, projects } = namedSecrets(loaded);
  const { localSandbox } = await import("../../sandbox/local.ts");
  return localSandbox({
    runner: runnerPath(),
    scratchFolder: tmpdir(),
    env,
    redactor,
    secretNames: goblins,
    projectSecrets: projects,
  });
}
