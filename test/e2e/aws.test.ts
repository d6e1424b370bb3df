import { StopExecutionCommand } from "@aws-sdk/client-sfn";
import { afterAll, beforeAll, beforeEach, expect, test, vi } from "vitest";
import { z } from "zod";
import { readJson } from "../../functions/adapters/store/json.ts";
import { keys } from "../../functions/engine/keys.ts";
import { runResultSchema } from "../../functions/engine/result.ts";
import { type Deployed, deploy } from "../support/deployed.ts";
import { type GiteaRepo, startGitea } from "../support/gitea.ts";
import { hang, json, type MessagesServer, startMessages, toolCall } from "../support/messages.ts";
import { startProxy, type TestProxy } from "../support/proxy.ts";
import { synthesise } from "../support/synth.ts";

// The life of one deployment, so the tests run in order.

const PREDICTOR = "run-predictor";
const LEASE = keys.lease("shop", PREDICTOR);

const FILES = {
  "README.md": "# Shop\n\nSells things.\n",
  "src/pay.js": "export function pay(order) {\n  try { charge(order); } catch { return 'paid'; }\n}\n",
  "src/stock.js": "export function take(item) {\n  item.count = item.count - 1; // may go below zero\n}\n",
  "src/backup.js": "export function backup(db) {\n  writeFile('/tmp/nightly.sql', dump(db));\n}\n",
};

function finding(ref: keyof typeof FILES, title: string, theory: string) {
  const citations = [{ source: "file", ref, quote: FILES[ref].split("\n")[1]?.trim() }];
  const advice = { observation: `See ${ref}. ${theory}`, suggestedAction: `Correct ${ref}.` };
  return { key: ref.replace(/\W/g, "-"), kind: "risk", title, theory, probability: 0.5, citations, ...advice };
}

const PAY = finding("src/pay.js", "A declined charge is reported as paid", "Goods ship without payment.");
const STOCK = finding("src/stock.js", "Stock can go below zero", "Two buyers get the last item.");
const BACKUP = finding("src/backup.js", "Backups are written to a temporary folder", "A restart loses every dump.");

const stops: (() => unknown)[] = [];
let aws: Deployed;
let repo: GiteaRepo;
let forgeProxy: TestProxy;
let model: MessagesServer;

beforeAll(async () => {
  const gitea = await startGitea();
  stops.push(gitea.stop);
  repo = await gitea.createRepo({ name: "shop", files: FILES });
  forgeProxy = await startProxy(gitea.url);
  model = await startMessages({ script: [] });
  stops.push(forgeProxy.stop, model.close);

  const variables = { CODEBERG_REPO: repo.repo, CODEBERG_API: `${forgeProxy.url}/api/v1`, GOBLIN_OSV_URL: model.url };
  const assembly = synthesise({ variables: { ...variables, ...model.env } });
  stops.push(assembly.remove);
  aws = await deploy(assembly);
  stops.push(aws.stop);
});
beforeEach(() => forgeProxy.reset());
afterAll(async () => {
  for (const stop of stops.reverse()) await stop();
});

/** The model reads a file, then answers. */
function modelFinds(...findings: object[]) {
  model.play(({ turn }) =>
    turn === 0 ? toolCall("read_file", { path: "src/pay.js" }) : json({ summary: "Read.", findings }),
  );
}

async function issueTitles(): Promise<string[]> {
  return (await repo.api("GET", "/issues?state=all")).map((issue: { title: string }) => issue.title).reverse();
}

const recordOf = (runId = "") => readJson(aws.store, keys.record("shop", runId), runResultSchema);

test("before the secrets are set, a run fails at its first step with the command that sets one", async () => {
  const { status, message } = await aws.run(PREDICTOR);

  expect(status).toBe("FAILED");
  expect(message).toContain("put-secret-value --region us-east-1 --secret-id goblin/forge/CODEBERG_TOKEN");
  expect(aws.lambda.invocations.map(({ name }) => name)).toEqual([
    "goblin--run-predictor--preflight",
    "goblin--finish",
  ]);
  const [record] = await aws.store.list(keys.runs("shop"));
  expect(await readJson(aws.store, record?.key ?? "", runResultSchema)).toMatchObject({
    outcome: "error",
    reason: message,
  });
});

test("a manual execution with {} files issues and keeps evidence, and finish records it and releases the lease", async () => {
  await aws.setSecret("goblin/forge/CODEBERG_TOKEN", `${repo.token}\n`);
  await aws.setSecret("goblin/ANTHROPIC_API_KEY", model.apiKey);
  modelFinds(PAY);
  const arn = await aws.start(PREDICTOR, {});
  const { result, message } = await aws.ended(arn);

  expect(result, message).toMatchObject({
    project: "shop",
    outcome: "passed",
    commit: repo.head,
    filed: [{ number: 1 }],
  });
  expect(await issueTitles()).toEqual([expect.stringContaining(PAY.title)]);
  expect(model.requests[1]?.toolResults[0]?.text).toContain("charge(order)");
  expect(await readJson(aws.store, `shop/${result?.evidence[0]}`, z.unknown())).toMatchObject({
    category: "predictor",
    runId: result?.runId,
    verdict: "passed",
  });

  expect(await aws.store.get(LEASE)).toBeDefined();
  await aws.finish(arn);
  expect(await aws.store.get(LEASE)).toBeUndefined();
  expect(await recordOf(result?.runId)).toEqual(result);
});

test("a scheduled run that finds the same files nothing, and a second delivery of it skips", async () => {
  modelFinds(PAY);
  // With nothing changed, a scheduled run would not ask the model at all.
  await repo.commit({ "NOTES.md": "Opening hours.\n" });
  const first = await aws.fire("shop--run-predictor", "2026-12-26T06:00:00Z");
  await aws.finish(first, { input: null });
  const { result } = await aws.ended(first);
  expect(result).toMatchObject({ outcome: "passed", filed: [], rejected: [{ title: PAY.title }] });

  model.play([]);
  const second = await aws.fire("shop--run-predictor", "2026-12-26T06:00:00Z");
  await aws.finish(second);

  expect((await aws.ended(second)).result).toMatchObject({ outcome: "skipped", runId: result?.runId });
  expect(model.requests).toEqual([]);
  expect(await recordOf(result?.runId)).toEqual(result);
  expect(await issueTitles()).toHaveLength(1);
  expect(await aws.store.list(keys.evidence("shop"))).toHaveLength(2);
});

test("a step that is killed as the forge stores an issue resumes with no duplicate and no second model call", async () => {
  modelFinds(STOCK, BACKUP);
  forgeProxy.rule({ method: "POST", path: "/issues", afterForward: aws.lambda.kill, lose: "drop" });
  const { result, message } = await aws.run(PREDICTOR);

  expect(aws.lambda.invocations.map(({ payload }) => payload)).toContainEqual(
    expect.objectContaining({ errorType: "Runtime.ExitError" }),
  );
  expect(result, message).toMatchObject({ outcome: "passed", filed: [{ number: 2 }, { number: 3 }] });
  expect(await issueTitles()).toEqual([PAY, STOCK, BACKUP].map(({ title }) => expect.stringContaining(title)));
  expect(model.requests).toHaveLength(2);
});

test("while one run works a second skips, and when the first is aborted finish frees the project", async () => {
  model.play([hang()]);
  const first = await aws.start(PREDICTOR);
  await vi.waitUntil(() => model.requests.length > 0, { timeout: 40_000 });
  const second = await aws.run(PREDICTOR);
  expect(second.result).toMatchObject({
    outcome: "skipped",
    reason: expect.stringMatching(/Another run is in progress/),
  });
  expect(await aws.store.get(LEASE)).toBeDefined();

  await aws.sfn.send(new StopExecutionCommand({ executionArn: first }));
  // moto cannot abandon an invocation in flight: the execution ends only when that does, and with its error.
  await aws.lambda.kill();
  await aws.finish(first, { status: "ABORTED", error: null, cause: null });

  expect(await aws.store.get(LEASE)).toBeUndefined();
  const runId = second.result?.reason.match(/: (\S+)\.$/)?.[1];
  expect(await recordOf(runId)).toMatchObject({ outcome: "error", reason: "The run was stopped." });
});

test("a run for an action waits its turn, where a manual one would skip", async () => {
  const hasWaited = () => aws.lambda.invocations.some(({ payload }) => Object(payload).status === "wait");
  model.play(async () => {
    await vi.waitUntil(hasWaited, { timeout: 40_000 });
    return json({ summary: "Nothing.", findings: [] });
  });
  const first = await aws.start(PREDICTOR);
  await vi.waitUntil(() => model.requests.length > 0, { timeout: 40_000 });
  const queued = await aws.start(PREDICTOR, { action: 7 });

  expect((await aws.ended(queued)).result).toMatchObject({ outcome: "passed", runId: "shop-action-7" });
  // No status event was delivered for the first, so the second recorded it.
  const { result } = await aws.ended(first);
  expect(await recordOf(result?.runId)).toMatchObject({ outcome: "passed" });
});

test("the topic heard of what was filed or broke, once each, and of nothing else", () => {
  expect(aws.published().map(({ Subject }) => Subject.replace("Goblin: shop: run-predictor ", ""))).toEqual([
    "broke",
    "filed 1 issue",
    "filed 2 issues",
    "broke",
  ]);
  expect(aws.published()[1]?.Message).toContain(PAY.title);
});

test("the upkeep puts the page in the bucket", async () => {
  const { failed, payload } = await aws.lambda.invoke("goblin--upkeep", {});
  expect(failed, JSON.stringify(payload)).toBeUndefined();
  expect(Buffer.from((await aws.store.get(keys.report("_fleet")))?.body ?? "").toString()).toContain(PAY.title);
});

test("every call that a function made is one that its role allows", () => {
  const calls = aws.calls();
  expect(calls.filter(({ allowed }) => !allowed)).toEqual([]);
  expect(calls.map(({ action }) => action)).toEqual(
    expect.arrayContaining(["s3:DeleteObject", "secretsmanager:GetSecretValue", "states:DescribeExecution"]),
  );
});

test("every log line has its run's id, and no secret is in a log, a reply or the store", () => {
  const lines = aws.lambda.invocations
    .filter(({ name }) => name !== "goblin--upkeep")
    .flatMap(({ output }) => output.split("\n").filter((line) => line.startsWith("{")));
  const stored = aws.proxy.requests.map(({ body }) => body);

  expect(lines.length).toBeGreaterThan(10);
  expect(lines.filter((line) => !JSON.parse(line).runId)).toEqual([]);
  for (const secret of [repo.token, model.apiKey]) {
    expect(JSON.stringify([aws.lambda.invocations, stored])).not.toContain(secret);
  }
});
