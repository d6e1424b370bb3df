import { MINUTE, SECOND } from "../../functions/base/clock.ts";
import { messageOf, RetryableError } from "../../functions/base/errors.ts";
import type { Step } from "../../functions/config/formula/formula.ts";
import { finish } from "../../functions/engine/finish.ts";
import { invoke } from "../../functions/engine/invoke.ts";
import {
  DEFAULT_TIMEOUT_MINUTES,
  type Ending,
  type Execution,
  type ExecutionInput,
  RETRY,
} from "../../functions/engine/protocol.ts";
import type { RunResult } from "../../functions/engine/result.ts";
import type { Runtime } from "../../functions/engine/runtime.ts";
import type { Ports } from "../../functions/host/ports.ts";
import { Process } from "./process.ts";
import { type Launches, runtimeOf, timeoutOf } from "./runtime.ts";
import type { World } from "./world.ts";

const FINISH_TRIES = 3;
const FINISH_SECONDS = 360;
/** As the real launcher allows for `finish`. */
const FINISHING = 2 * MINUTE;

export interface Flight {
  execution: Execution;
  /** The step that it is at, where a redrive resumes. */
  at: number;
  ending?: Ending;
  endedAt?: number;
  result?: RunResult;
  /** A `finish` of its latest ending went through with no fault. */
  isFinished?: boolean;
}

/** Step Functions, Lambda and the status event, as infra/ sets them up. */
export function machines(world: World) {
  const { time, dice, seen, deployment } = world;
  const flights: Flight[] = [];
  let busy = 0;
  function background(work: () => Promise<void>) {
    busy++;
    void work().finally(() => busy--);
  }

  const launches: Launches = {
    start({ formula, runId, input }) {
      if (!flights.some(({ execution }) => execution.id === runId)) start(formula, input, runId);
    },
    stateOf(handle) {
      const flight = flights.find(({ execution }) => execution.id === handle);
      if (!flight) return "unstarted";
      return time.now() - (flight.endedAt ?? time.now()) < FINISHING ? "running" : "ended";
    },
  };

  function lambda<T>(name: string, seconds: number, work: (runtime: Runtime<Ports>) => Promise<T>): Promise<T> {
    return time.task(async (nap) => {
      const process = new Process(world, name, nap);
      time.after(seconds * SECOND, () => {
        process.isDead ||= !process.hasStalled;
      });
      const [ended] = await Promise.allSettled([work(runtimeOf(world, process, launches))]);
      const hasCrashed = process.isDead;
      // Lambda freezes whatever a handler leaves running.
      process.isDead = true;
      if (hasCrashed) throw new RetryableError("Runtime.ExitError");
      if (ended.status === "rejected") throw ended.reason;
      return ended.value;
    });
  }

  async function statusEvent(flight: Flight, execution: Execution, ending: Ending) {
    const events = world.weather.finishEvents();
    if (events !== 1) seen.fault(events === 0 ? "lost finish event" : "repeated finish event");
    for (let tries = 0, delivered = 0; delivered < events && tries < FINISH_TRIES; ) {
      await time.sleep(dice.between(200, 3000) + tries * MINUTE);
      const faults = JSON.stringify(seen.faults);
      try {
        await lambda(`finish ${execution.id}`, FINISH_SECONDS, (runtime) => finish(runtime, execution, ending));
        flight.isFinished = flight.execution === execution && faults === JSON.stringify(seen.faults);
        delivered++;
      } catch {
        tries++;
      }
    }
  }

  /** An invocation in flight is not stopped. */
  function end(flight: Flight, execution: Execution, ending: Ending) {
    if (flight.ending || flight.execution !== execution) return;
    Object.assign(flight, { ending, endedAt: time.now() });
    seen.note(`= ${execution.id} ${ending.status} ${ending.cause ?? flight.result?.reason ?? ""}`);
    background(() => statusEvent(flight, execution, ending));
  }

  async function drive(flight: Flight, steps: Step[]) {
    const { execution } = flight;
    const isGoing = () => flight.execution === execution && !flight.ending;
    for (let retries = 0; isGoing(); ) {
      const { id: stepId, uses } = steps[flight.at];
      const deadline = new Date(time.now() + timeoutOf(uses) * SECOND);
      try {
        const reply = await lambda(`${execution.id} ${stepId}`, timeoutOf(uses), (runtime) =>
          invoke(runtime, { execution, stepId, deadline }),
        );
        if (!isGoing()) return;
        retries = 0;
        if (reply.status === "wait") await time.sleep(reply.seconds * SECOND);
        if (reply.status === "done") flight.at++;
        if (reply.status === "end") flight.result = reply.result;
        if (reply.status === "end" || flight.at === steps.length) end(flight, execution, { status: "succeeded" });
      } catch (error) {
        if (!(error instanceof RetryableError) || retries === RETRY.attempts) {
          return end(flight, execution, { status: "failed", cause: messageOf(error) });
        }
        await time.sleep(dice.between(0, RETRY.firstDelaySeconds * RETRY.backoffRate ** retries++ * SECOND));
      }
    }
  }

  function fly(flight: Flight) {
    const { execution } = flight;
    const formula = deployment.formulas.find(({ name }) => name === execution.formula);
    const minutes = formula?.timeoutMinutes ?? DEFAULT_TIMEOUT_MINUTES;
    time.after(minutes * MINUTE, () => end(flight, execution, { status: "timed-out" }));
    background(() => time.sleep(dice.between(20, 400)).then(() => drive(flight, formula?.steps ?? [])));
  }

  function start(formula: string, input: ExecutionInput, id = `${formula}:${flights.length}`): Flight {
    const flight = { execution: { id, redrives: 0, formula, input, startedAt: time.iso() }, at: 0 };
    seen.note(`+ ${id} ${JSON.stringify(input)}`);
    flights.push(flight);
    fly(flight);
    return flight;
  }

  return {
    flights,
    start,
    abort: (flight: Flight) => end(flight, flight.execution, { status: "aborted" }),
    redrive(flight: Flight) {
      const execution = { ...flight.execution, redrives: flight.execution.redrives + 1 };
      fly(Object.assign(flight, { execution, ending: undefined, endedAt: undefined, isFinished: false }));
    },
    /** Until every execution has ended and every status event has been handled. */
    async rest() {
      while (busy > 0) await time.sleep(MINUTE);
    },
  };
}
export type Machines = ReturnType<typeof machines>;
