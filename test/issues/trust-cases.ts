import { expect, test } from "vitest";
import type { Forge } from "../../functions/adapters/forge/forge.ts";
import { systemClock } from "../../functions/base/clock.ts";
import { Redactor } from "../../functions/base/redact.ts";
import { readHistory } from "../../functions/issues/history.ts";
import { findLabel } from "../../functions/issues/labels.ts";
import { withMarker } from "../../functions/issues/marker.ts";
import { type Mirror, refreshMirror } from "../../functions/issues/mirror.ts";
import { newLabel } from "../forge/tracker-contract.ts";
import type { TestProxy } from "../support/proxy.ts";

/** `triager` may label and close any issue, and cannot write. `leaver` can write until they leave. */
export type Who = "maintainer" | "triager" | "leaver";

export interface TrustScene {
  /** The bot's, through the proxy. */
  connect(): Forge;
  open(seed: { title: string; body?: string; labels?: string[] }, who: Who): Promise<number> | number;
  setLabels(issue: number, names: string[], who: Who): unknown;
  close(issue: number, who: Who): unknown;
  reopen(issue: number, who: Who): unknown;
  /** The maintainer closes it with a commit or a merged pull request. Gives the commit. */
  fix(issue: number, how: "commit" | "merge"): Promise<string> | string;
  leave(): unknown;
}

export const marked = (key: string) => withMarker("A theory.", { type: "prediction", runId: "run", key });

/** Reads a forge as runs do: each time afresh, with the mirror of the last. */
export function reader(connect: () => Forge) {
  const state: { mirror?: Mirror } = {};
  async function read(trusted: string[] = []) {
    const source = { name: "shop", tracker: connect(), clock: systemClock, redactor: new Redactor(), trusted };
    state.mirror = await refreshMirror(source, state.mirror);
    const history = readHistory(state.mirror, trusted);
    return { ...history, statuses: history.predictions.map(({ status }) => status) };
  }
  async function file(label = "prediction/unreviewed") {
    const forge = connect();
    const labels = [findLabel(await forge.labels([]), label) ?? (await forge.createLabel(newLabel(label)))];
    return (await forge.createIssue({ title: "Filed", body: marked("filed"), labels })).number;
  }
  return { state, read, file };
}

/** Whose labels and closings count, on every forge. `asking` matches the requests that find that out. */
export function trustCases(fresh: () => Promise<TrustScene> | TrustScene, proxy: TestProxy, asking: RegExp) {
  async function scene() {
    const made = await fresh();
    return { ...made, ...reader(made.connect) };
  }
  const questions = () => proxy.requests.filter(({ path, body }) => asking.test(`${path} ${body}`)).length;

  test("the commit or merge that closed a prediction is asked for once, also by a mirror from before that was known", async () => {
    const { read, file, fix, close, reopen, state } = await scene();
    const pushed = await file();
    await read();
    const [merged, silent] = [await file(), await file()];
    proxy.reset();
    await read();
    expect(questions()).toBe(0);

    const commits = [await fix(pushed, "commit"), await fix(merged, "merge"), undefined];
    await close(silent, "maintainer");
    const closings = async () => (await read()).predictions.map(({ issue }) => [issue.closedBy, issue.closedByCommit]);
    const expected = commits.map((commit) => ["maintainer", commit]);
    expect(await closings()).toEqual(expected);
    expect(questions()).toBeGreaterThan(0);
    proxy.reset();
    expect([await closings(), questions()]).toEqual([expected, 0]);

    const { handled: _handled, seen: _seen, issues, ...rest } = state.mirror as Mirror;
    state.mirror = { ...rest, issues: issues.map(({ closedBy: _by, closedByCommit: _commit, ...issue }) => issue) };
    expect(await closings()).toEqual(expected);
    expect((await read()).statuses.slice(0, 2)).toEqual(["actioned", "actioned"]);

    await reopen(pushed, "maintainer");
    expect((await closings())[0]).toEqual([undefined, undefined]);
    await close(pushed, "maintainer");
    expect((await closings())[0]).toEqual(["maintainer", undefined]);
  });

  test("someone who may triage and not write changes no verdict, unless they are named in trusted", async () => {
    const { read, file, setLabels, close } = await scene();
    const [labelled, closed, unlabelled] = [await file(), await file(), await file()];
    await setLabels(labelled, ["prediction/dismissed"], "triager");
    await setLabels(closed, ["wontfix"], "triager");
    await close(closed, "triager");
    await setLabels(unlabelled, ["prediction/backlog"], "maintainer");
    await setLabels(unlabelled, [], "triager");
    const { statuses, predictions } = await read();
    expect(statuses).toEqual(["unreviewed", "closed", "watching"]);
    expect(predictions[1].closedByOutsider).toBe(true);
    expect((await read(["triager"])).statuses).toEqual(["dismissed", "dismissed", "unreviewed"]);
  });

  test("nor do they make a marker count, and they are named when they label or reopen an action", async () => {
    const { read, file, open, setLabels, close, reopen, connect } = await scene();
    const own = await open({ title: "Mine", body: marked("mine") }, "triager");
    await setLabels(own, ["prediction/dismissed"], "triager");
    const { predictions, entries } = await read();
    expect([predictions, entries.get(own)?.marker]).toEqual([[], undefined]);

    const asked = await open({ title: "An idea" }, "maintainer");
    await setLabels(asked, ["action"], "triager");
    expect((await connect().editors(asked)).known).toEqual(["triager"]);
    const run = await file("action");
    await close(run, "maintainer");
    await reopen(run, "triager");
    expect((await connect().editors(run)).known).toContain("triager");
    await close(run, "maintainer");
    await reopen(run, "maintainer");
    expect((await connect().editors(run)).known).not.toContain("triager");
  });

  test("what a former writer decided still counts, and with the state lost it still blocks a repeat", async () => {
    const { read, file, open, setLabels, close, leave, state } = await scene();
    const own = await open({ title: "Theirs", body: marked("theirs"), labels: ["prediction/dismissed"] }, "leaver");
    await close(own, "leaver");
    await setLabels(await file(), ["prediction/dismissed"], "leaver");
    expect((await read()).statuses).toEqual(["dismissed", "dismissed"]);
    await leave();
    expect((await read()).statuses).toEqual(["dismissed", "dismissed"]);

    state.mirror = undefined;
    const { statuses, entries } = await read();
    expect(statuses).toEqual(["unreviewed"]);
    expect(entries.get(own)).toMatchObject({ marker: undefined, doubtful: { marker: { key: "theirs" } } });
  });
}
