import { toAwsCron } from "../functions/base/cron.ts";
import { InputError, messageOf } from "../functions/base/errors.ts";
import { type Deployment, POLLER, usersOf } from "../functions/config/config.ts";
import type { Timing } from "../functions/engine/site.ts";
import { timingsOf } from "../functions/host/timings.ts";
import { MAX_WINDOW_MINUTES, spreadStarts } from "./starts.ts";

/** One deploy may touch 2,500 resources in all its nested stacks together. */
export const MAX_SCHEDULES = 2000;

function checkCrons(starts: readonly Timing[]): void {
  for (const { project, formula, cron } of new Map(starts.toReversed().map((it) => [it.cron, it])).values()) {
    try {
      toAwsCron(cron);
    } catch (error) {
      throw new InputError(`The project ${project}, formula ${formula}: ${messageOf(error)}`);
    }
  }
}

/** One start for each project and each of its formulas that has a time. */
export function timetableOf(deployment: Deployment, windowMinutes: number | undefined): Timing[] {
  if (
    windowMinutes !== undefined &&
    !(Number.isInteger(windowMinutes) && windowMinutes >= 1 && windowMinutes <= MAX_WINDOW_MINUTES)
  ) {
    throw new InputError(`startWindowMinutes must be a whole number from 1 (all at once) to ${MAX_WINDOW_MINUTES}.`);
  }
  const starts = timingsOf(deployment);
  if (starts.length > MAX_SCHEDULES) {
    throw new InputError(
      `There are ${starts.length} schedules, and a deployment takes ${MAX_SCHEDULES}. Split the projects between two, each with its own name.`,
    );
  }
  checkCrons(starts);
  const poller = deployment.formulas.find(({ name }) => name === POLLER);
  const polled = poller ? usersOf(poller, deployment).length : 0;
  return spreadStarts(starts, { polled, windowMinutes });
}
