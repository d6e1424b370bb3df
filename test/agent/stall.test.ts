import { setImmediate } from "node:timers/promises";
import { afterEach, beforeAll, beforeEach, expect, it, vi } from "vitest";
import { MINUTE, SECOND, systemClock } from "../../functions/base/clock.ts";
import { PermanentError, RetryableError } from "../../functions/base/errors.ts";
import { hang, httpError, text, toolCall } from "../support/messages.ts";
import { memoryCheckpoint, useAgent } from "./harness.ts";

const { run, requests } = useAgent();
const STEP = 30 * SECOND;
const PING = { type: "ping" };
const clock = { ...systemClock, sleep: async () => {} };
let start: number;
// The first fetch of a process compiles its parser in another thread, which no turn of this one would wait for.
beforeAll(() => run([text("ok")]));
beforeEach(() => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
  start = Date.now();
});
afterEach(() => vi.useRealTimers());

/** Moves the clock on, and lets what was sent arrive before each move. */
async function pass(milliseconds, meanwhile = () => {}) {
  for (let passed = 0; passed < milliseconds; passed += STEP) {
    meanwhile();
    for (let turn = 0; turn < 50; turn++) await setImmediate();
    vi.advanceTimersByTime(STEP);
  }
}
const never = () => new Promise(() => {});
/** The stand-in's second event is a ping. */
const pausing = (after, wait) => ({ ...text("ok"), wire: { pauses: { after, for: wait } } });
const silent = (after) => pausing(after, () => pass(90 * SECOND).then(never));
const minutesPassed = () => (Date.now() - start) / MINUTE;

it.each([
  ["falls silent", silent(3), 3],
  ["only pings", pausing(3, (send) => pass(5 * MINUTE, () => send(PING)).then(never)), 10],
])("a stream that %s is asked for once more, and then the step is not retried", async (_how, reply, minutes) => {
  const ended = await run(() => reply, { clock }).catch((error) => error);
  expect(ended).toBeInstanceOf(PermanentError);
  expect(ended.message).toMatch(/stalled 2 times in a row.*timed out/);
  expect([requests().length, minutesPassed()]).toEqual([2, minutes]);
});

it("a model that thinks for minutes behind pings is waited for, for as long as the reply grows", async () => {
  const thinking = async (send) => {
    await pass(4 * MINUTE, () => send(PING));
    send({ type: "content_block_delta", index: 0, delta: { type: "thinking_delta", thinking: "So" } });
    await pass(4 * MINUTE, () => send(PING));
  };
  expect(await run([pausing(3, thinking)], { clock })).toMatchObject({ text: "ok" });
});

it.each([
  ["before", () => pass(90 * SECOND).then(hang)],
  ["after", () => silent(1)],
])(
  "a gateway that sends no pings, and is silent %s its first event, gets longer the second time",
  async (_when, first) => {
    const script = () => (requests().length === 1 ? first() : pausing(1, () => pass(4 * MINUTE)));
    expect(await run(script, { clock })).toMatchObject({ text: "ok" });
    expect(requests()).toHaveLength(2);
  },
);

it("stalls with a reply between them do not add up", async () => {
  expect(await run([silent(3), toolCall("echo"), silent(3), text("ok")], { clock })).toMatchObject({ text: "ok" });
});

it("the count outlasts a retry of the step, takes in a proxy's time-outs, and starts afresh with a new try", async () => {
  const checkpoint = memoryCheckpoint();
  const slowProxy = () => pass(MINUTE).then(() => httpError(504));
  const late = () => run(slowProxy, { clock, checkpoint, deadline: new Date(Date.now() + 4 * MINUTE) });
  await expect(late()).rejects.toThrow(RetryableError);
  await expect(late()).rejects.toThrow(PermanentError);
  expect(await run([silent(3), text("ok")], { clock, checkpoint })).toMatchObject({ text: "ok" });
});
