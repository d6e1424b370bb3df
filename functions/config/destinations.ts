import { InputError } from "../base/errors.ts";
import { configuredSteps, type Deployment, type ForgeSettings } from "./config.ts";
import type { Environment } from "./environment.ts";
import type { KindSpec } from "./formula/formula.ts";
import {
  MATRIX_TOKEN,
  MODEL_KEY,
  type NamedSecrets,
  namedSecrets,
  OWNERS,
  otherOwner,
  RESEARCH_KEYS,
  WOODPECKER_TOKEN,
} from "./secrets.ts";

// Where secrets may go: each to the service that it is for, and never in the clear.

/** Only the environment can allow a host, so that no file of a repository can. */
export const ALLOW_HTTP = "GOBLIN_ALLOW_HTTP";

const LOOPBACK = /^(?:localhost|127(?:\.\d+){3}|\[::1\])$/;
/** A shorter value is a placeholder, as for a gateway that asks for no key. */
const MIN_SECRET_LENGTH = 8;

/** An address, and the secrets that are sent there. */
interface SecretRoute {
  what: string;
  address: string | undefined;
  secrets: readonly string[];
}

/** The address, if it is http:// to another machine that `allowed`, a list of hosts, does not name. */
export function inTheClear(address: string | undefined, allowed = ""): URL | undefined {
  const url = address && URL.canParse(address.trim()) ? new URL(address.trim()) : undefined;
  if (url?.protocol !== "http:" || LOOPBACK.test(url.hostname)) return undefined;
  const hosts = allowed.toLowerCase().split(/[\s,]+/);
  return hosts.includes(url.hostname) || hosts.includes(url.host) ? undefined : url;
}

export function forgeRoutes({ url, apiUrl, token }: Omit<ForgeSettings, "repo">): SecretRoute[] {
  return [{ what: "The forge", address: apiUrl ?? url, secrets: [token] }];
}

export function modelRoutes(env: Environment, keys: readonly string[] = [MODEL_KEY]): SecretRoute[] {
  return [
    { what: "ANTHROPIC_BASE_URL", address: env.ANTHROPIC_BASE_URL, secrets: keys },
    { what: "GOBLIN_RESEARCH_URL", address: env.GOBLIN_RESEARCH_URL, secrets: keys.length > 0 ? RESEARCH_KEYS : [] },
  ];
}

/** The forges, the CI servers and the chat. A node's address is itself a secret, and is checked when it is read. */
export function serviceRoutes(deployment: Deployment, env: Environment): SecretRoute[] {
  const queues = configuredSteps(deployment)
    .map((step) => step.with.woodpecker_url)
    .filter((address) => typeof address === "string");
  return [
    ...deployment.config.projects.flatMap(({ forge }) => (forge ? forgeRoutes(forge) : [])),
    ...queues.map((address) => ({ what: "woodpecker_url", address, secrets: [WOODPECKER_TOKEN] })),
    { what: "MATRIX_HOMESERVER", address: env.MATRIX_HOMESERVER, secrets: [MATRIX_TOKEN] },
  ];
}

/** Contacts nothing. `has` says whether a secret has a value: by default, whether `env` gives it one. */
export function checkRoutes(
  routes: readonly SecretRoute[],
  env: Environment,
  has = (secret: string): boolean => Boolean(env[secret]?.trim()),
): void {
  for (const { what, address, secrets } of routes) {
    const [url, secret] = [inTheClear(address, env[ALLOW_HTTP]), secrets.find(has)];
    if (!url || !secret) continue;
    throw new InputError(
      `${what} is at ${url.origin}, so ${secret} would cross the network unencrypted. ` +
        `Use https://, or if you trust that network, set ${ALLOW_HTTP}=${url.hostname}`,
    );
  }
}

/** Refuses a forge token or a model key that is another service's secret too, by its name or, in `env`, by its value. */
export function checkOwners(chosen: Partial<NamedSecrets>, env: Environment): void {
  const secretIn = (name: string): string | undefined => {
    const value = env[name]?.trim() ?? "";
    return value.length >= MIN_SECRET_LENGTH ? value : undefined;
  };
  const uses = ["forge", "model", "node"] as const;
  for (const use of ["forge", "model"] as const) {
    const others = [
      ...uses.flatMap((other) => (other === use ? [] : (chosen[other] ?? []))),
      ...Object.keys(env).filter((name) => otherOwner(name, use)),
    ];
    for (const name of chosen[use] ?? []) {
      const duplicate = others.find(
        (other) => other === name || (secretIn(name) && secretIn(other) === secretIn(name)),
      );
      if (duplicate === undefined) continue;
      const cause = duplicate === name ? "is named for another service too" : `holds the same secret as ${duplicate}`;
      throw new InputError(`${name} ${cause}, so it is not sent to ${OWNERS[use]}. Give each service its own secret.`);
    }
  }
}

/** Before a deploy. Any secret can be given a value afterwards, so each counts as set. */
export function checkDeployedSecrets(deployment: Deployment, env: Environment, kinds: readonly KindSpec[]): void {
  checkOwners(namedSecrets(deployment, kinds), {});
  checkRoutes([...serviceRoutes(deployment, env), ...modelRoutes(env)], env, () => true);
}
