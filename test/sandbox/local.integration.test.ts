import { readdirSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { MINUTE } from "../../functions/base/clock.ts";
import { localClients } from "../../functions/host/local/clients.ts";
import { createEngine } from "../../functions/host/ports.ts";
import { startGoblin } from "../support/command.ts";
import { loadLocalDeployment } from "../support/deployment.ts";
import { writeFiles } from "../support/files.ts";
import { isAlive, scriptProject } from "../support/script.ts";

/** Hangs on its first run, and passes after that. */
const HANGS = {
  run: '[ -f "$OUT/child" ] && exit 0; echo working; sleep 300 & echo $! > "$OUT/child"; wait',
  // The parent of the group's leader.
  setup: `cut -d' ' -f4 "/proc/$(cut -d' ' -f5 /proc/$$/stat)/stat" > "$OUT/runner"`,
  teardown: 'echo down >> "$OUT/teardown"',
  evidence: "exit-code",
};

const eventually = (done: () => boolean) => vi.waitUntil(done, { timeout: 30_000, interval: 20 });
const jobFolders = (scratch: string) => readdirSync(scratch).filter((name) => name.startsWith("goblin-job-"));

test("Ctrl-C ends the script, tears down, and keeps the log, before Goblin exits 2", async () => {
  const project = scriptProject(HANGS);
  const { child, ended } = startGoblin(project.args, project);
  const pid = await project.noted("child");
  child.kill("SIGINT");

  expect((await ended).code).toBe(2);
  expect([isAlive(pid), project.note("teardown"), jobFolders(project.scratch)]).toEqual([false, "down", []]);
  expect(project.evidenceFiles()).toHaveLength(1);
});

test("after kill -9 of Goblin the script is ended and torn down at once, and not again by the next run", async () => {
  const project = scriptProject(HANGS);
  const { child, ended } = startGoblin(project.args, project);
  const pid = await project.noted("child");
  child.kill("SIGKILL");
  await ended;

  await project.noted("teardown");
  expect(isAlive(pid)).toBe(false);
  expect((await project.run()).outcome).toBe("passed");
  expect([project.note("teardown"), jobFolders(project.scratch)]).toEqual(["down\ndown", []]);
});

test("when its runner is killed too, the script still dies, and the next run does the teardown", async () => {
  const project = scriptProject(HANGS);
  const { child, ended } = startGoblin(project.args, project);
  const pid = await project.noted("child");
  child.kill("SIGSTOP");
  process.kill(Number(project.note("runner")), "SIGKILL");
  child.kill("SIGKILL");
  await ended;

  await eventually(() => !isAlive(pid));
  expect(project.note("teardown")).toBe("");
  expect((await project.run()).outcome).toBe("passed");
  expect([project.note("teardown"), jobFolders(project.scratch)]).toEqual(["down\ndown", []]);
});

test("the formula's own time-out tears down too", async () => {
  const project = scriptProject({ ...HANGS, setup: "", timeout_minutes: 5 }, { formula: { timeout_minutes: 0.02 } });

  expect((await project.run()).reason).toContain("timeout_minutes");
  expect(project.note("teardown")).toBe("down");
});

async function engineOf({ cwd, repo, env, state }: ReturnType<typeof scriptProject>) {
  const loaded = await loadLocalDeployment({ cwd, env, repoFolder: repo, formula: "run-trial" });
  const host = localClients({ loaded, stateFolder: state, useModel: false, env });
  const engine = createEngine(host);
  const execution = { id: "one", redrives: 0, formula: "run-trial", input: {}, startedAt: new Date().toISOString() };
  const invoke = ({ minutes = 15, redrives = 0 } = {}) =>
    engine.invoke({
      execution: { ...execution, redrives },
      stepId: "trial",
      deadline: new Date(Date.now() + minutes * MINUTE),
    });
  return { host, invoke, finish: () => engine.finish(execution, { status: "failed" }) };
}

test("a script that outlasts an invocation goes on in the next, and a retried step keeps one evidence file", async () => {
  const run = 'echo ran >> "$OUT/runs"; until [ -f "$OUT/go" ]; do sleep 0.02; done';
  const project = scriptProject({ run, evidence: "exit-code" });
  const { host, invoke } = await engineOf(project);

  expect(await invoke({ minutes: 2 })).toEqual({ status: "again" });
  writeFiles(project.out, { go: "" });
  const put = host.store.put.bind(host.store);
  const dies = vi.spyOn(host.store, "put").mockImplementation(async (key, ...rest) => {
    if (key.endsWith("attempt.json")) throw new Error("The disk is full.");
    return put(key, ...rest);
  });
  await expect(invoke()).rejects.toThrow("The disk is full.");
  dies.mockRestore();

  expect(await invoke()).toMatchObject({ status: "end", result: { outcome: "passed" } });
  expect([project.note("runs"), project.evidenceFiles().length]).toEqual(["ran", 1]);
});

test("a redrive after an infrastructure error runs the script again, and keeps both evidence files", async () => {
  const project = scriptProject({ run: '[ -f "$OUT/mended" ] || exit 2', evidence: "exit-code" });
  const { invoke, finish } = await engineOf(project);
  await expect(invoke()).rejects.toThrow("exited 2");
  await finish();
  writeFiles(project.out, { mended: "" });

  expect(await invoke({ redrives: 1 })).toMatchObject({
    result: { outcome: "passed", evidence: [expect.stringMatching(/-\d\d-2\.json$/)] },
  });
  expect(project.evidenceFiles()).toHaveLength(2);
});
