import * as z from "zod";
import type { Forge } from "../../adapters/forge/forge.ts";
import { ANTHROPIC_URL, accessTo } from "../../agent/access.ts";
import { BEDROCK_ID, unpricedError } from "../../agent/catalog.ts";
import { SECOND } from "../../base/clock.ts";
import { messageOf, PermanentError } from "../../base/errors.ts";
import { oneLine } from "../../base/text.ts";
import type { Config, Project } from "../../config/config.ts";
import { FLEET } from "../../engine/keys.ts";
import { describePause, pausedScopes, readPause } from "../../engine/pause.ts";
import type { Site } from "../../engine/site.ts";
import { MODEL_KEY } from "../../host/clients.ts";
import { findLabel, NEEDED_LABELS } from "../../issues/labels.ts";

export interface Diagnosis {
  check: string;
  project?: string;
  /** A fault stops runs. A warning does not. */
  status: "ok" | "warning" | "fault";
  /** What was found and, unless all is well, the fix. */
  detail: string;
}

export type CheckResult = Pick<Diagnosis, "status" | "detail">;

export const warning = (detail: string): CheckResult => ({ status: "warning", detail });

/** `look` returns what it found, and throws a fault. Goblin's errors carry their own fixes. */
export async function examine(
  subject: Pick<Diagnosis, "check" | "project">,
  look: () => Promise<string | CheckResult>,
): Promise<Diagnosis> {
  try {
    const found = await look();
    return { ...subject, ...(typeof found === "string" ? { status: "ok", detail: found } : found) };
  } catch (error) {
    return { ...subject, status: "fault", detail: oneLine(messageOf(error)) };
  }
}

async function rights(forge: Forge, { dryRun }: Project): Promise<string | CheckResult> {
  try {
    await forge.checkWriteAccess();
    return "The token may file, label and close issues.";
  } catch (error) {
    if (dryRun) return warning(`${messageOf(error)} A dry run does not need that.`);
    throw error;
  }
}

async function labels(forge: Forge): Promise<string> {
  const wanted = NEEDED_LABELS.map(({ name }) => name);
  const found = await forge.labels(wanted);
  const missing = wanted.filter((name) => !findLabel(found, name));
  return missing.length === 0 ? "All are there." : `Goblin will create ${missing.join(", ")} when it needs them.`;
}

/** Reads, and makes the one request that the forge refuses as invalid only to a token that may write. */
export async function examineForge(
  project: Project,
  connect: (repo: string) => Promise<Forge>,
  repos: { main: string; ops: string | undefined },
): Promise<Diagnosis[]> {
  const about = (check: string): Pick<Diagnosis, "check" | "project"> => ({ check, project: project.name });
  const connecting = connect(repos.main);
  const code = await examine(about("repository"), async () => {
    const head = await (await connecting).head(project.branch);
    return `${repos.main} is at ${head.slice(0, 10)}.`;
  });
  if (code.status === "fault") return [code];
  const forge = await connecting;
  const found = [
    code,
    await examine(about("token rights"), () => rights(forge, project)),
    await examine(about("labels"), () => labels(forge)),
  ];
  const { ops } = repos;
  if (ops === undefined) return found;
  const opsRepo = await examine(
    about("ops_repo"),
    async () => `${ops} is at ${(await (await connect(ops)).head()).slice(0, 10)}.`,
  );
  return [...found, opsRepo];
}

export async function examinePauses({ store, projects, flags }: Site): Promise<Diagnosis[]> {
  const scopes = (await pausedScopes(store)).filter((scope) => scope === FLEET || projects.includes(scope));
  const look = async (scope: string): Promise<CheckResult | string> => {
    const pause = await readPause(store, scope);
    const fix = `goblin resume${scope === FLEET ? "" : ` --project ${scope}`}${flags}`;
    return pause ? warning(`${describePause(pause).replace(/\.?$/, ".")} To end it: ${fix}`) : "It has ended.";
  };
  return Promise.all(scopes.map((scope) => examine({ check: "pause" }, () => look(scope))));
}

const API_VERSION = "2026-10-21";
const TIMEOUT_MS = 20 * SECOND;

const notFoundSchema = z.object({ error: z.object({ message: z.string().startsWith("model") }) });

/** Asks for the model's description, which is free. */
export async function examineModel(
  name: string,
  { key: apiKey, baseUrl, prices }: { key: string; baseUrl: string | undefined; prices: Config["prices"] },
): Promise<string | CheckResult> {
  const { address: root, spec, key } = accessTo({ name, apiKey, baseUrl, prices });
  const [{ host }, { id, price }] = [new URL(root), spec];
  if (!price) throw unpricedError(id);
  if (BEDROCK_ID.test(id)) return warning("A key for Bedrock is not tried. A run with --dry-run will tell.");
  const reply = await fetch(`${root}/v1/models/${encodeURIComponent(id)}`, {
    headers: { "x-api-key": key, "anthropic-version": API_VERSION },
    // A redirect would carry the key to another host.
    redirect: "manual",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch((error: unknown) => {
    const cause = messageOf(error instanceof Error && error.cause ? error.cause : error);
    throw new PermanentError(`${host} cannot be reached (${cause}). Check the network, and ANTHROPIC_BASE_URL.`);
  });
  const body: unknown = await reply.json().catch(() => undefined);
  if (reply.ok) return `${host} accepts the key, and has ${id}.`;
  if ([401, 403].includes(reply.status)) {
    throw new PermanentError(`${host} rejected ${MODEL_KEY} (${reply.status}). Set a key that may use ${id}.`);
  }
  if (reply.status === 404 && (root === ANTHROPIC_URL || notFoundSchema.safeParse(body).success)) {
    throw new PermanentError(`${host} does not know the model ${id}. Correct "model" in goblin.toml.`);
  }
  return warning(`${host} did not say whether the key works (${reply.status}). A run with --dry-run will tell.`);
}
