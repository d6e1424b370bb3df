import { expect, test } from "vitest";
import { writeJson } from "../../functions/adapters/store/json.ts";
import { silentLog } from "../../functions/base/log.ts";
import { FLEET, keys } from "../../functions/engine/keys.ts";
import { run as poll } from "../../functions/features/actions/dispatch-step.ts";
import { done, engineWith } from "../engine/harness.ts";
import { memoryStore } from "../support/memory-store.ts";

const pause = (store, scope) =>
  writeJson(store, keys.pause(scope), { schemaVersion: 1, scope, reason: "Holidays", since: "2026-12-24T18:00:00Z" });
const SCHEDULED = { input: { scheduledTime: "2026-12-25T06:00:00Z" } };

test.each([
  ["shop", SCHEDULED, "skipped"],
  [FLEET, SCHEDULED, "skipped"],
  ["billing", SCHEDULED, "passed"],
  ["shop", {}, "passed"],
  ["shop", { ...SCHEDULED, redrives: 1 }, "passed"],
])("with %s paused, the execution %j of shop is %s", async (scope, changes, outcome) => {
  const { store, drive, execution } = engineWith({ work: done });
  await pause(store, scope);
  const result = await drive(execution(changes));
  expect([result.outcome, result.reason.endsWith("UTC: Holidays")]).toEqual([outcome, outcome === "skipped"]);
});

test("a pause lets a run that has begun go on", async () => {
  const { drive, execution } = engineWith({ first: ({ store }) => pause(store, FLEET).then(done), second: done });
  expect((await drive(execution(SCHEDULED))).steps.map(({ outcome }) => outcome)).toEqual(["passed", "passed"]);
});

test.each([
  [FLEET, []],
  ["shop", ["billing"]],
])("with %s paused, the poller looks at %j", async (scope, expected) => {
  const store = memoryStore();
  await pause(store, scope);
  const looked: string[] = [];
  const member = (name) => ({ project: { name }, ports: { tracker: () => Promise.reject(looked.push(name)) } });
  const context = {
    store,
    project: { name: FLEET },
    log: silentLog,
    signal: new AbortController().signal,
    report: done,
  };
  const outcome = await poll(context, { launcher: done, fleet: async () => ["shop", "billing"].map(member) }).catch(
    () => {},
  );
  expect(looked).toEqual(expected);
  if (scope === FLEET) expect(outcome).toMatchObject({ status: "skip", idle: true });
});
