import { GetSecretValueCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { mockClient } from "aws-sdk-client-mock";
import { expect, test } from "vitest";
import { Redactor } from "../../../functions/base/redact.ts";
import { SECRET_CACHE_MS, secretsManager } from "../../../functions/host/aws/secrets.ts";
import { fakeClock } from "../../support/clock.ts";

function setUp() {
  const credentials = { accessKeyId: "test", secretAccessKey: "test" };
  const client = new SecretsManagerClient({ region: "eu-west-1", endpoint: "http://127.0.0.1:1", credentials });
  const service = mockClient(client).on(GetSecretValueCommand, { SecretId: "goblin/TOKEN" });
  const options = { client, region: "eu-west-1", clock: fakeClock(), redactor: new Redactor() };
  return { ...options, service, secret: secretsManager({ ...options, idOf: (name) => `goblin/${name}` }) };
}

test("a secret is read once a minute, so a rotation needs no deploy, and both values are redacted", async () => {
  const { service, secret, clock, redactor } = setUp();
  service.resolvesOnce({ SecretString: "first-value" }).resolves({ SecretString: "second-value" });

  expect(await secret("TOKEN")).toBe("first-value");
  clock.advance(SECRET_CACHE_MS - 1);
  expect(await secret("TOKEN")).toBe("first-value");
  clock.advance(1);
  expect(await secret("TOKEN")).toBe("second-value");
  expect(redactor.redact("first-value second-value")).toBe("[redacted] [redacted]");
});

test.each(["\ufeff12345678\r\n", "12345678", '{"TOKEN": "12345678", "note": "x"}', '{"token": " 12345678"}'])(
  "%j is read as the plain value",
  async (SecretString) => {
    const { service, secret } = setUp();
    service.resolves({ SecretString });
    expect(await secret("TOKEN")).toBe("12345678");
  },
);

test("a secret with no value is named with the command that sets it, and works as soon as it is set", async () => {
  const { service, secret } = setUp();
  service
    .rejectsOnce({ name: "ResourceNotFoundException" })
    .resolvesOnce({ SecretString: " \n" })
    .resolves({ SecretString: "now-it-is-set" });

  const fault = {
    name: "PermanentError",
    message:
      "The secret goblin/TOKEN has no value for TOKEN. Set it with: aws secretsmanager put-secret-value " +
      '--region eu-west-1 --secret-id goblin/TOKEN --secret-string "$TOKEN"',
  };
  await expect(secret("TOKEN")).rejects.toMatchObject(fault);
  await expect(secret("TOKEN")).rejects.toMatchObject(fault);
  expect(await secret("TOKEN")).toBe("now-it-is-set");
});

test.each([
  ["AccessDeniedException", "PermanentError"],
  ["ThrottlingException", "RetryableError"],
  ["TimeoutError", "RetryableError"],
])("%s is a %s that names the secret", async (fault, name) => {
  const { service, secret } = setUp();
  service.rejects({ name: fault, message: "No." });
  await expect(secret("TOKEN")).rejects.toMatchObject({ name, message: "Could not read the secret goblin/TOKEN: No." });
});
