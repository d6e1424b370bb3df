import { describe, expect, test, vi } from "vitest";
import { DAY, MINUTE } from "../../functions/base/clock.ts";
import { PermanentError } from "../../functions/base/errors.ts";
import type { StepContext } from "../../functions/engine/step.ts";
import { done, engineWith } from "./harness.ts";

const skipped = (words: string) => ({
  status: "end",
  result: { outcome: "skipped", reason: expect.stringContaining(words) },
});
const SIX = { scheduledTime: "2026-12-25T06:00:00Z" };

describe("while one run holds the lease", () => {
  test("a second manual run skips, and its finish frees nothing", async () => {
    const { step, execution, finish, store } = engineWith({ a: done, b: done });
    const [first, second] = [execution(), execution()];
    await step(first, "a");
    expect(await step(second, "a")).toMatchObject(skipped("Another run is in progress"));
    expect((await finish(second, { status: "succeeded" }))?.outcome).toBe("skipped");
    expect(store.json("shop/leases/job.json").holder.execution.id).toBe(first.id);
    expect(await step(first, "b")).toMatchObject({ result: { outcome: "passed" } });
  });

  test("of ten that start at once, one runs", async () => {
    const run = vi.fn(done);
    const { step, execution } = engineWith({ a: run, b: done });
    await Promise.all(Array.from({ length: 10 }, () => step(execution(), "a")));
    expect(run).toHaveBeenCalledOnce();
  });

  test("another formula runs, unless they share an exclusive group: then it waits, backing off to a minute", async () => {
    const free = engineWith({ a: done, b: done });
    await free.step(free.execution(), "a");
    expect(await free.step(free.execution({ formula: "other" }), "a")).toEqual({ status: "done" });

    const { step, execution } = engineWith({ a: done, b: done }, { formula: { exclusive: "heavy" } });
    const [first, second] = [execution(), execution({ formula: "other" })];
    await step(first, "a");
    const waits = [];
    for (let tries = 0; tries < 8; tries++) waits.push(await step(second, "a"));
    expect(waits).toEqual([1, 2, 4, 8, 16, 32, 60, 60].map((seconds) => ({ status: "wait", seconds })));
    await step(first, "b");
    expect(await step(second, "a")).toEqual({ status: "done" });
  });

  test("a dispatched run waits its turn", async () => {
    const { step, execution } = engineWith({ a: done, b: done });
    await step(execution(), "a");
    expect(await step(execution({ input: { action: 7 } }), "a")).toMatchObject({ status: "wait" });
  });
});

test("a repeated schedule delivery skips, during the run and after it, and leaves the record alone", async () => {
  const { step, execution, finish, drive, store } = engineWith({ a: done, b: done });
  const [first, during] = [execution({ input: SIX }), execution({ input: SIX })];
  await step(first, "a");
  expect(await step(during, "a")).toMatchObject(skipped("already started"));
  expect(await finish(during, { status: "succeeded" })).toBeUndefined();
  await step(first, "b");
  await finish(first, { status: "succeeded" });
  expect((await drive(execution({ input: { scheduledTime: "2026-12-25T07:00:00+01:00" } }))).outcome).toBe("skipped");
  expect(store.json("shop/runs/20261225T060000Z-job.json").outcome).toBe("passed");
});

describe("a run whose finish never came", () => {
  test("keeps nobody waiting once it has ended, and is recorded by the next", async () => {
    const { step, execution, drive, store } = engineWith({ a: done });
    await step(execution({ input: SIX }), "a");
    expect((await drive()).outcome).toBe("passed");
    expect(store.json("shop/runs/20261225T060000Z-job.json").outcome).toBe("passed");
  });

  test("is cleaned up when its lease runs out, and writes nothing if it wakes", async () => {
    const contexts: StepContext[] = [];
    const cleanup = vi.fn(async (_context: StepContext) => {});
    const run = async (context: StepContext) => {
      contexts.push(context);
      return { status: "again" as const };
    };
    const { step, execution, clock, store } = engineWith({ a: { run, cleanup } });
    const sleeper = execution({ input: SIX });
    await step(sleeper, "a");
    clock.advance(17 * MINUTE);
    expect(await step(execution(), "a")).toMatchObject(skipped("Another run"));
    clock.advance(2 * MINUTE);
    expect(await step(execution(), "a")).toEqual({ status: "again" });

    expect(cleanup.mock.calls.map(([context]) => context.runId)).toEqual(["20261225T060000Z-job"]);
    expect(store.json("shop/runs/20261225T060000Z-job.json")).toMatchObject({ outcome: "error" });
    await expect(contexts[0]?.holdLease()).rejects.toThrow("another run took over");
    await expect(step(sleeper, "a")).rejects.toThrow("another run took over");
  });

  test("is taken over at once when its process on this machine is gone", async () => {
    const machine = { freeMemoryMb: () => 8000, hasEnded: (id: string) => id === "killed" };
    const { step, execution, drive } = engineWith({ a: done, b: done }, { runtime: { machine } });
    await step(execution({ id: "killed" }), "a");
    expect((await drive()).outcome).toBe("passed");
  });
});

describe("a redrive", () => {
  function broken() {
    const first = vi.fn(done);
    const second = vi.fn(done).mockRejectedValueOnce(new PermanentError("The key was refused."));
    return { first, ...engineWith({ a: first, b: second, c: done }) };
  }

  test("a week later resumes at the broken step, and replaces the record", async () => {
    const { drive, execution, clock, first, store } = broken();
    const failed = execution({ input: SIX });
    expect((await drive(failed)).outcome).toBe("error");
    clock.advance(7 * DAY);
    expect((await drive({ ...failed, redrives: 1 })).outcome).toBe("passed");
    expect(first).toHaveBeenCalledOnce();
    expect(store.json("shop/runs/20261225T060000Z-job.json").outcome).toBe("passed");
  });

  test("is not disturbed by the late finish of the attempt before it", async () => {
    const { step, execution, finish, store } = broken();
    const failed = execution();
    await step(failed, "a");
    await expect(step(failed, "b")).rejects.toThrow("refused");
    const redriven = { ...failed, redrives: 1 };
    await step(redriven, "b");
    expect(await finish(failed, { status: "failed" })).toBeUndefined();
    expect(store.json("shop/leases/job.json").holder.execution.redrives).toBe(1);
    expect(await step(redriven, "c")).toMatchObject({ result: { outcome: "passed" } });
  });

  test("resumes a run that broke before its first step began", async () => {
    const { drive, execution, finish } = engineWith({ a: done });
    const throttled = execution();
    expect(await finish(throttled, { status: "failed", cause: "Throttled." })).toMatchObject({ reason: "Throttled." });
    expect((await drive({ ...throttled, redrives: 1 })).outcome).toBe("passed");
  });
});
