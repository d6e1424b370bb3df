import { expect, test } from "vitest";
import { silentLog } from "../../functions/base/log.ts";
import { newAttempt, runJob, stopJob } from "../../functions/jobs/job.ts";

const START = Date.parse("2026-12-25T00:00:00Z");

/** A job whose result is a number and no verdict: how many bytes it left. */
function rig() {
  const calls: string[] = [];
  const world = { now: START, hasEnded: false, saved: undefined as string | undefined };
  const inbox = { ending: "", read: async () => new Uint8Array() };
  const sandbox = {
    start: async () => "handle",
    progress: async () => (world.hasEnded ? { status: "ended", inbox } : { status: "running", blocks: false }),
    stop: async () => calls.push("stop") && inbox,
    discard: async () => void calls.push("discard"),
  };
  const checkpoint = {
    load: async () => world.saved && JSON.parse(world.saved),
    async save(attempt) {
      world.saved = JSON.stringify(attempt);
    },
  };
  const handler = {
    noun: "job",
    checkpoint,
    sandbox: async () => sandbox,
    record: async (_attempt, left) => calls.push("record") && (await left.read()).length,
    onStopped: async ({ conclusion }) => void calls.push(`stopped with ${conclusion}`),
  };
  const context = (redrives = 0) => ({
    redrives,
    deadline: new Date(world.now + 600_000),
    clock: { now: () => new Date(world.now) },
    log: silentLog,
    signal: new AbortController().signal,
  });
  const invoke = (redrives = 0) =>
    runJob(context(redrives), handler, async () => {
      calls.push("start");
      const attempt = { ...newAttempt(context(redrives)), handle: await sandbox.start() };
      await checkpoint.save(attempt);
      return attempt;
    });
  return { calls, world, checkpoint, context, invoke, stop: () => stopJob(context(), handler) };
}

test("a job is started once and recorded once, and its result is handed back as it is", async () => {
  const { calls, world, invoke } = rig();
  expect(await invoke()).toEqual({ status: "wait", seconds: 2 });
  world.now += 100_000;
  expect(await invoke()).toEqual({ status: "wait", seconds: 25 });
  world.hasEnded = true;
  expect(await invoke()).toEqual({ status: "ended", result: 0 });
  expect(await invoke()).toEqual({ status: "ended", result: 0 });
  expect(calls).toEqual(["start", "record", "discard", "discard"]);
});

test("a redrive stops the earlier job and keeps what it left, before it starts another", async () => {
  const { calls, invoke } = rig();
  await invoke();
  await invoke(1);
  expect(calls).toEqual(["start", "stop", "record", "stopped with 0", "discard", "start"]);
});

test("a job that an invocation died in starting is stopped, and leaves no result", async () => {
  const { calls, checkpoint, context, invoke } = rig();
  await checkpoint.save(newAttempt(context()));
  await invoke();
  expect(calls).toEqual(["stop", "stopped with undefined", "discard", "start"]);
});

test("stopping does nothing when there is no job", async () => {
  const { calls, stop } = rig();
  await stop();
  expect(calls).toEqual([]);
});
