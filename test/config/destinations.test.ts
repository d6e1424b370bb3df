import fc from "fast-check";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { inTheClear } from "../../functions/config/destinations.ts";
import { loadAwsDeployment } from "../../functions/host/aws/deployment.ts";
import { localClients } from "../../functions/host/local/clients.ts";
import { loadLocalDeployment } from "../support/deployment.ts";
import { tempFolder } from "../support/files.ts";
import { command } from "../support/in-process.ts";
import { OFFLINE } from "../support/predictor.ts";

// Every request is caught here, so that even a check that failed would contact nothing.
const request = vi.fn(async () => new Response("", { status: 401 }));
beforeEach(() => void vi.stubGlobal("fetch", request.mockClear()));
afterEach(() => void vi.unstubAllGlobals());

const PLAIN = "http://service.invalid:3000";
const KEY = { ANTHROPIC_API_KEY: "a-model-key-for-this-test", ANTHROPIC_BASE_URL: "http://127.0.0.1:9" };
const FORGE = { FORGE_REPO: "acme/shop", FORGE_API: "http://127.0.0.1:9", FORGE_TOKEN: "a-forge-token-for-this-test" };
const MATRIX = { MATRIX_HOMESERVER: PLAIN, MATRIX_ROOM_ID: "!a:b", MATRIX_TOKEN: "a-matrix-token" };
const QUEUE = `[defaults.formulas.run-resources]\nwith.snapshot.woodpecker_url = "${PLAIN}"\n`;
const CHAIN = `[defaults.formulas.run-protocol.with.snapshot]\nchain_id = 1\nmetrics = [{ name = "a", balance = "0x${"1".repeat(40)}" }]\n`;

async function said(line: string, env: object, toml?: string) {
  const cwd = tempFolder(toml ? { "goblin.toml": toml } : {});
  const { code, stdout, stderr } = await command(line.split(" "), { cwd, env: { ...OFFLINE, ...env } });
  return { code, text: stdout + stderr, requests: request.mock.calls.length };
}

test.each([
  ["run --no-model", { ...FORGE, FORGE_API: PLAIN }],
  ["score", { ...FORGE, FORGE_API: PLAIN }],
  ["doctor --no-model", { ...FORGE, FORGE_API: PLAIN }],
  [`init --org acme --url ${PLAIN}`, { GITEA_TOKEN: "a-forge-token" }],
  ["run", { ...KEY, ANTHROPIC_BASE_URL: PLAIN }],
  ["doctor", { ...KEY, ANTHROPIC_BASE_URL: PLAIN }],
  ["eval", { ...KEY, ANTHROPIC_BASE_URL: PLAIN }],
  ["predict -m sonnet -q Rain?", { ...KEY, ANTHROPIC_BASE_URL: PLAIN }],
  ["run", { ...KEY, GOBLIN_RESEARCH_URL: PLAIN, EXA_API_KEY: "a-research-key" }],
  ["run", MATRIX],
  ["run run-resources", { ...FORGE, WOODPECKER_TOKEN: "a-queue-token" }, QUEUE],
  ["run run-protocol", { RPC_URL: `${PLAIN}/v2/a-provider-key` }, CHAIN],
])("%s sends no secret in the clear: %j", async (line, env, toml = undefined) => {
  const text = expect.stringContaining("GOBLIN_ALLOW_HTTP");
  expect(await said(line, env, toml)).toEqual({ code: 2, text, requests: 0 });
});

test("a host that is named is allowed, and no other", async () => {
  const cwd = tempFolder();
  async function hostWith(GOBLIN_ALLOW_HTTP: string) {
    const env = { ...FORGE, FORGE_API: PLAIN, GOBLIN_ALLOW_HTTP };
    return localClients({ loaded: await loadLocalDeployment({ cwd, env }), stateFolder: cwd, useModel: false, env });
  }
  for (const hosts of ["service.invalid", "a.invalid, Service.Invalid:3000"]) {
    expect(await (await hostWith(hosts)).secret("FORGE_TOKEN")).toBe(FORGE.FORGE_TOKEN);
  }
  for (const hosts of ["*", "1", "invalid", "service.invalid:80"]) await expect(hostWith(hosts)).rejects.toThrow(PLAIN);
});

test("only this machine counts as loopback, however another's name starts", () => {
  for (const host of ["localhost", "127.0.0.1:3000", "127.9.9.9", "[::1]:80", "LOCALHOST"]) {
    expect(inTheClear(`http://${host}/api`)).toBeUndefined();
  }
  const starts = fc.constantFrom("", "localhost.", "127.0.0.1.", "localhost@", "127.0.0.1:80@");
  const holds = fc.property(starts, fc.domain(), (start, domain) => {
    expect(inTheClear(`HTTP://${start}${domain}`)).toBeDefined();
    expect(inTheClear(`https://${start}${domain}`)).toBeUndefined();
  });
  fc.assert(holds, { seed: 1 });
});

test("a deployment is refused at synthesis, or carries the hosts that are allowed", () => {
  const config = `${tempFolder({ "goblin.toml": "version = 1\n" })}/goblin.toml`;
  for (const env of [{ FORGE_REPO: "acme/shop", FORGE_API: PLAIN }, { ANTHROPIC_BASE_URL: PLAIN }, MATRIX]) {
    expect(() => loadAwsDeployment(config, env)).toThrow("GOBLIN_ALLOW_HTTP=service.invalid");
    const allowed = { GOBLIN_ALLOW_HTTP: "service.invalid" };
    expect(loadAwsDeployment(config, { ...env, ...allowed }).endpoints).toMatchObject(allowed);
  }
});

const withToken = (name: string) =>
  `[projects.shop]\nrepo = "acme/shop"\nurl = "http://127.0.0.1:9"\ntoken = "${name}"\n`;

test.each([
  ["is for the model", withToken("ANTHROPIC_API_KEY"), KEY],
  ["is for the model", withToken("anthropic_api_key"), KEY],
  ["is for Matrix", withToken("MATRIX_TOKEN"), {}],
  ["is for AWS", withToken("AWS_SECRET_ACCESS_KEY"), {}],
  ["is for the model", `${withToken("MINE")}${CHAIN}rpc = "ANTHROPIC_API_KEY"\n`, KEY],
  [
    "is for a forge",
    `${withToken("MINE")}[defaults.formulas.run-red-team]\nwith.attack.model_key = "GITHUB_TOKEN"\n`,
    {},
  ],
  ["named for another service", `${withToken("MINE")}${CHAIN}rpc = "MINE"\n`, { MINE: "a-forge-token" }],
  ["same secret as ANTHROPIC_API_KEY", withToken("MINE"), { ...KEY, MINE: KEY.ANTHROPIC_API_KEY }],
  ["same secret as EXA_API_KEY", withToken("MINE"), { EXA_API_KEY: "a-research-key", MINE: "a-research-key" }],
  ["holds a model key", withToken("MINE"), { MINE: "sk-ant-x" }],
])("a secret goes only to its own service, even from an accepted file: %s", async (words, toml, env) => {
  const { text, requests } = await said("doctor --no-model --config goblin.toml", env, toml);
  expect([text.replace(/\s+/g, " "), requests]).toEqual([expect.stringContaining(words), 0]);
});
