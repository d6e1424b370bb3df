import { withViem } from "../adapters/chain/with-viem.ts";
import type { Task } from "../adapters/sandbox/task.ts";

/** The one task that a job can name. A script's job never loads it. */
export const task: Task = async (place) =>
  (await withViem(() => import("../features/red-team/task/main.ts"))).redTeamTask(place);
