import { expect, test } from "vitest";
import { DAY, MINUTE } from "../../functions/base/clock.ts";
import { readMarker } from "../../functions/issues/marker.ts";
import { exploit } from "../support/experiments.ts";
import { finding } from "../support/plans.ts";
import type { Call, Fault } from "./process.ts";
import { stage } from "./story.ts";
import { dice as diceOf } from "./time.ts";
import { fairWeather } from "./weather.ts";

const PREDICTOR = "run-predictor";
const RECORD = "shop/runs/shop-action-2.json";

/** One prediction, #1, with its action, #2. `fault` is asked at every call. */
function scene(fault: (call: Call) => Fault | undefined = () => undefined) {
  const dice = diceOf(0);
  const plan = { findings: [exploit(0)], code: 1, minutes: 1 };
  const set = stage({
    dice,
    weather: { ...fairWeather(dice), faultFor: fault },
    analyst: { reads: 0, outputTokens: 500, findings: () => plan.findings },
    script: () => ({ code: plan.code, milliseconds: plan.minutes * MINUTE }),
  });
  const { world, cloud } = set;
  const forge = world.forges.shop;
  const markersOn = (number: number) =>
    forge.comments.filter((it) => it.issue === number).map((it) => readMarker(it.body));
  return {
    ...set,
    ...world,
    plan,
    forge,
    typesOn: (number: number) => markersOn(number).map((marker) => marker?.type),
    verdictsOn: (number: number) => markersOn(number).map((marker) => marker?.verdict),
    states: () => forge.issues.map(({ state }) => state),
    async predict(input = {}) {
      cloud.start(PREDICTOR, input);
      await cloud.rest();
    },
    async until(holds: () => boolean) {
      while (!holds()) await world.time.sleep(10);
    },
  };
}

function times(count: number, fault: Fault, matches: (call: Call) => boolean) {
  let left = count;
  return (call: Call) => (matches(call) && left-- > 0 ? fault : undefined);
}

test("a broken experiment's record has its verdict, and a redrive then posts the real one", async () => {
  const { time, plan, predict, cloud, store, verdictsOn } = scene();
  await time.play(async () => {
    plan.code = 127;
    await predict();
    expect(store.json(RECORD)).toMatchObject({ outcome: "error", settled: [{ number: 1, verdict: "inconclusive" }] });
    plan.code = 1;
    await time.sleep(7 * DAY);
    cloud.redrive(cloud.flights[1]);
    await cloud.rest();
  });
  expect(verdictsOn(1)).toEqual(["inconclusive", "confirmed"]);
});

test("the evidence of an aborted script is in the run's record", async () => {
  const { time, cloud, store, sandbox, until } = scene();
  await time.play(async () => {
    cloud.start(PREDICTOR, {});
    await until(() => sandbox.builds.size > 0);
    await time.sleep(MINUTE / 2);
    cloud.abort(cloud.flights[1]);
    await cloud.rest();
  });
  expect(store.json(RECORD)).toMatchObject({ outcome: "error", evidence: ["evidence/check/2026-12-01.json"] });
});

test("a second attempt does not repeat the verdict that the first posted before it died", async () => {
  const isResultOnAction = ({ method, args }: Call) =>
    method === "createComment" && args[0] === 2 && readMarker(String(args[1]))?.type === "result";
  const { time, predict, poll, typesOn, verdictsOn } = scene(times(4, "crash before", isResultOnAction));
  await time.play(async () => {
    await predict();
    await time.sleep(10 * MINUTE);
    await poll();
  });
  expect([verdictsOn(1), typesOn(2)]).toEqual([["confirmed"], ["started", "started", "result"]]);
});

test("an action that the poller had to close runs again when it is reopened", async () => {
  const { time, predict, poll, forge, typesOn, states } = scene(
    times(4, "crash before", ({ method }) => method === "closeIssue"),
  );
  await time.play(async () => {
    await predict();
    await time.sleep(10 * MINUTE);
    await poll();
    expect([states(), typesOn(2)]).toEqual([
      ["open", "closed"],
      ["started", "result"],
    ]);
    forge.change(2, { state: "open" });
    await poll();
  });
  expect(typesOn(2)).toEqual(["started", "result", "started", "result"]);
});

test("a broken action that is reopened within a minute of its result runs again", async () => {
  const { time, plan, predict, poll, forge, typesOn, verdictsOn } = scene();
  await time.play(async () => {
    plan.code = 127;
    await predict();
    plan.code = 1;
    forge.change(2, { state: "open" });
    const [result, reopened] = [forge.comments.at(-1)?.createdAt ?? "", forge.issues[1].updatedAt];
    expect(Date.parse(reopened) - Date.parse(result)).toBeLessThan(MINUTE);
    await time.sleep(10 * MINUTE);
    await poll();
  });
  expect(typesOn(2)).toEqual(["started", "result", "started", "result"]);
  expect(verdictsOn(1)).toEqual(["inconclusive", "confirmed"]);
});

test("a poll that sees an action just before the predictor claims it does not start it again", async () => {
  const { time, cloud, forge, weather, plan, until, scheduled, typesOn } = scene();
  const { travel } = weather;
  let hasLooked = false;
  weather.travel = async (call, sleep) => {
    // The predictor is slow to claim, and the poller is slower still to read the history.
    if (call.method === "put" && String(call.args[0]).includes("/claims/") && !hasLooked) await sleep(MINUTE);
    if (call.method === "isPublic" && forge.issues.length === 2 && !hasLooked) {
      hasLooked = true;
      await sleep(2 * MINUTE);
    }
    await travel(call, sleep);
  };
  plan.minutes = 10;
  await time.play(async () => {
    scheduled(PREDICTOR);
    await until(() => forge.issues.length === 2);
    scheduled("run-actions");
    await cloud.rest();
  });
  expect([hasLooked, typesOn(2)]).toEqual([true, ["started", "result"]]);
});

test("an action that lands again after it has been run is not run, and is closed though nothing else has changed", async () => {
  const { time, predict, poll, forge, typesOn, states } = scene();
  await time.play(async () => {
    await predict();
    forge.open({ ...forge.issues[1], labels: [{ id: "", name: "action" }] });
    await poll();
    await predict({ scheduledTime: time.iso() });
  });
  expect([states(), typesOn(3)]).toEqual([["open", "closed", "closed"], ["twin"]]);
});

test("a run whose store is deleted between two steps breaks, and does not pass a gate that failed", async () => {
  const { time, cloud, store, weather, predict } = scene();
  const { travel } = weather;
  weather.travel = (call, sleep) => {
    if (store.json("_work/shop/shop-action-2/state.json")?.steps[0].outcome) store.objects.clear();
    return travel(call, sleep);
  };
  await time.play(predict);
  expect(cloud.flights[1].ending).toEqual({
    status: "failed",
    cause: expect.stringContaining("no longer in the store"),
  });
});

test("a schedule that is delivered again after the store is deleted files nothing, though the model renames the cause", async () => {
  const { time, plan, predict, store, forge } = scene();
  await time.play(async () => {
    const input = { scheduledTime: time.iso() };
    plan.findings = [finding(1)];
    await predict(input);
    store.objects.clear();
    plan.findings = [finding(1, { key: "last-page" })];
    await predict(input);
  });
  expect(forge.issues).toHaveLength(1);
});

test("the result marks what is sensitive, whatever it was rejected for", async () => {
  const { time, plan, predict, cloud } = scene();
  plan.findings = [
    finding(2, { sensitive: true }),
    finding(2, { key: "sessions" }),
    finding(3, { sensitive: true, citations: [] }),
    finding(4, { citations: [] }),
  ];
  await time.play(predict);
  expect(cloud.flights[0].result?.rejected.map(({ sensitive }) => sensitive)).toEqual([true, true, true, undefined]);
});

test("a run that ends after its abort and is then redriven is recorded by the next, though no finish event comes", async () => {
  const { time, plan, cloud, store, weather, until, predict } = scene();
  plan.findings = [];
  weather.finishEvents = () => 0;
  await time.play(async () => {
    const flight = cloud.start(PREDICTOR, { scheduledTime: time.iso() });
    await until(() => flight.at === 1);
    cloud.abort(flight);
    await cloud.rest();
    cloud.redrive(flight);
    await cloud.rest();
    await predict();
  });
  expect(store.json("shop/runs/20261201T060000Z-run-predictor.json")).toMatchObject({ outcome: "passed" });
});

test("a redrive files no action for a prediction that was closed in the meantime", async () => {
  const isAction = ({ method, args }: Call) => method === "createIssue" && /"title":"action/.test(JSON.stringify(args));
  const { time, predict, cloud, forge, states } = scene(times(1, "403", isAction));
  await time.play(async () => {
    await predict();
    await time.sleep(DAY);
    forge.api.closeIssue(1);
    await time.sleep(6 * DAY);
    cloud.redrive(cloud.flights[0]);
    await cloud.rest();
  });
  expect([states(), cloud.flights.at(-1)?.result?.outcome]).toEqual([["closed"], "passed"]);
});
