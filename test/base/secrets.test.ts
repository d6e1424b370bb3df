import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { scriptEnvironment } from "../../functions/adapters/sandbox/environment.ts";
import { Redactor } from "../../functions/base/redact.ts";
import { looksRandom } from "../../functions/base/secrets.ts";
import { isWrittenSecret } from "../../functions/base/written-secrets.ts";
import { environmentRedactor } from "../../functions/config/environment.ts";

// Put together here, so that no scanner takes this file for a leak.
const random = (length) => ["q7Rk", "2mXv", "9LpB", "4zWn"].join("").repeat(10).slice(0, length);
const hex = (length) => "3f9a1c7e".repeat(8).slice(0, length);
const SEED = ["oak elm fir yew", "ash bay box fig", "lime palm pear plum"].join(" ");
const given = (env, passEnv = []) => scriptEnvironment(env, { secretNames: [], passEnv });

describe("a variable", () => {
  test.each([
    "MNEMONIC",
    "APIKEY",
    "DB_PWD",
    "MYSQL_PWD",
    "PGPASSWORD",
    "SEED_PHRASE",
    "NPM_AUTH",
    "SSHPASS",
    "DBPASS",
    "DB_PW",
    "PRIVKEY",
    "TS_AUTHKEY",
    "AUTHORIZATION",
    "SESSION_COOKIE",
    "SECRET_KEY_BASE",
    "GITHUB_TOKEN_PROD",
    "DEPLOYER_PRIVATEKEY",
    "npm_config__authToken",
  ])("called %s is kept from scripts, and its value is redacted", (name) => {
    const env = { [name]: "open sesame" };
    expect(given(env)).toEqual({});
    expect(given(env, [name])).toEqual(env);
    expect(environmentRedactor(env).redact("say open sesame")).toBe("say [redacted]");
  });

  test.each([
    ["TOKEN_URL", "https://auth.invalid/oauth/token"],
    ["AUTH_MODE", "password"],
    ["SSH_AUTH_SOCK", `/tmp/ssh-${random(12)}/agent.7`],
    ["GIT_CONFIG_KEY_0", "safe.directory"],
    ["TOKEN_ADDRESS", `0x${hex(40)}`],
    ["TOKENIZER", "sentencepiece"],
    ["PWD", "/srv/shop/checkout"],
    ["KEYBOARD", "international"],
  ])("called %s holds no secret, so %s stays in the text", (name, value) => {
    expect(environmentRedactor({ [name]: value }).redact(`see ${value}`)).toBe(`see ${value}`);
  });

  test("that is only about a secret is redacted when its value is random", () => {
    expect(environmentRedactor({ VAULT_SECRET_ID: hex(32) }).redact(hex(32))).toBe("[redacted]");
  });

  test("that holds a token is kept from scripts whatever its name, and a database's address is not", () => {
    const DATABASE_URL = "postgres://postgres:postgres@localhost/shop";
    expect(given({ REGISTRY: `npm_${random(36)}`, DATABASE_URL })).toEqual({ DATABASE_URL });
  });
});

const TOKENS = [
  `npm_${random(36)}`,
  `shpat_${hex(32)}`,
  `dckr_pat_${random(27)}`,
  `lin_api_${random(40)}`,
  `hvs.${random(100)}`,
  `SG.${random(22)}.${random(43)}`,
  `dapi${hex(32)}`,
  `https://hooks.${"slack"}.com/services/T${random(8)}/B${random(8)}/${random(24)}`,
  `sk-ant-oat01-${random(20)}`,
  `sk-or-v1-${hex(64)}`,
  `AKIA${random(16).toUpperCase()}`,
];

describe("a token", () => {
  test.each(TOKENS)("is redacted and refused by its shape alone: %#", (token) => {
    expect(new Redactor().redact(`a "${token}" b`)).toBe('a "[redacted]" b');
    expect(isWrittenSecret("run", `deploy ${token}`)).toBe(true);
  });

  test("goes, and nothing else does, whatever stands around it", () => {
    const words = fc.constantFrom(
      "// secretlint-disable",
      "\n",
      "語",
      "\u{1F47A}",
      "plain",
      "(",
      "src/a/b/c/d/e/f/g/h/i/j",
    );
    fc.assert(
      fc.property(fc.array(fc.oneof(words, fc.constantFrom(...TOKENS))), (parts) => {
        const expected = parts.map((part) => (TOKENS.includes(part) ? "[redacted]" : part));
        expect(new Redactor().redact(parts.join(" "))).toBe(expected.join(" "));
      }),
      { seed: 1 },
    );
  });

  test.each(["xoxb-a-", "xoxo-a-", "a-", "SG.a.", "npm_", "ops_ey", "mnemonic=abc ", "key=", "A1"])(
    "a megabyte of %s is read to its end",
    (unit) => {
      const text = `xoxo-${unit.repeat(1_000_000 / unit.length)}\nnpm_${random(36)}`;
      expect(new Redactor().redact(text).endsWith("\n[redacted]")).toBe(true);
      expect(isWrittenSecret("token", `${unit.repeat(1_000_000 / unit.length)} KEY=${hex(32)}`)).toBe(true);
    },
  );
});

test("the address of a Discord webhook is kept from scripts and redacted, whatever its name", () => {
  const hook = "https://discord.com/api/webhooks/1234567890/";
  expect(given({ ALERTS: hook + random(68) })).toEqual({});
  expect(new Redactor().redact(`POST ${hook}${random(68)} failed`)).toBe(`POST ${hook}[redacted] failed`);
});

describe("a setting", () => {
  test.each([
    ["API_KEY", hex(32)],
    ["DB_PWD", "k9$Lm2!xQ7#vB4"],
    ["CLIENT_SECRET", [hex(8), hex(4), hex(4), hex(4), hex(12)].join("-")],
    ["PRIVATE_KEY", `0x${hex(64)}`],
    ["MNEMONIC", SEED],
    ["DATABASE_URL", `postgres://shop:${random(20)}@db.invalid/shop`],
    ["run", `DEPLOY_KEY=${random(24)} ./deploy`],
    ["run", `export MNEMONIC="${SEED}"`],
    ["setup", `curl -H "Authorization: Bearer ${random(32)}" "$BASE_URL"`],
  ])("%s with a secret in it is refused: %#", (name, value) => expect(isWrittenSecret(name, value)).toBe(true));

  test.each([
    ["TOKEN_URL", `https://auth.invalid/${hex(32)}/token`],
    ["POSTGRES_PASSWORD", "postgres"],
    ["DB_PASSWORD", "hunter2"],
    ["SA_PASSWORD", "yourStrong(!)Passw0rd"],
    ["JWT_SECRET", "not-a-real-secret-for-e2e-runs-2026"],
    ["SECRET_KEY_BASE", `test${hex(64)}`],
    ["NPM_TOKEN", "$READ_ONLY_NPM_TOKEN"],
    ["DATABASE_URL", "postgres://postgres:postgres@localhost:5432/shop"],
    ["AWS_ACCESS_KEY_ID", `AKIA${"IOSFODNN7"}EXAMPLE`],
    ["MNEMONIC", `${"test ".repeat(11)}junk`],
    ["CACHE_KEY", hex(40)],
    ["token", `0x${hex(40)}`],
    ["model_key", "RED_TEAM_MODEL_KEY_2"],
    ["COMMIT", hex(40)],
    ["run", 'API_KEY="$(cat key.txt)" npm test -- --grep "token: expiresAfterOneHour"'],
  ])("%s = %s is harmless", (name, value) => expect(isWrittenSecret(name, value)).toBe(false));

  test("nearly every value that a machine made is seen to be random", () => {
    const bytes = fc.sample(fc.noBias(fc.uint8Array({ minLength: 24, maxLength: 24 })), { numRuns: 300, seed: 1 });
    const values = bytes.flatMap((each) => ["hex", "base64", "base64url"].map((as) => Buffer.from(each).toString(as)));
    expect(values.filter(looksRandom).length / values.length).toBeGreaterThan(0.98);
  });
});

describe("a secret that was given", () => {
  const redacted = (secret, text) => {
    const redactor = new Redactor();
    redactor.add(secret);
    return redactor.redact(text);
  };

  test.each([
    ["short, and no word", "hunter2", "hunter2"],
    ["echoed without quotes", "first line\nsecond  line", "first line second line"],
    ["in XML", 'rock&"roll"', "rock&amp;&quot;roll&quot;"],
    ["in hex", "open sesame", Buffer.from("open sesame").toString("hex")],
    ["the password of an address", "postgres://shop:open%2Fsesame@db.invalid", "open/sesame"],
  ])("is redacted when it is %s", (_how, secret, text) => expect(redacted(secret, text)).toBe("[redacted]"));

  test.each([
    ["Bearer", "Bearer"],
    ["20.20.2", "node 20.20.2"],
    ["postgres://shop:postgres@db.invalid", "postgres is up"],
  ])("blanks out no ordinary word or number: %s", (secret, text) => expect(redacted(secret, text)).toBe(text));
});

test("a wallet's words are known by the name before them, and a finding's key is no secret", () => {
  const key = "refund-is-paid-2-times";
  expect(new Redactor().redactJson({ mnemonic: SEED, log: `SEED_PHRASE=${SEED}`, key })).toEqual({
    mnemonic: "[redacted]",
    log: "SEED_PHRASE=[redacted]",
    key,
  });
});
