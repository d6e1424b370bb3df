import type { Store } from "../adapters/store/store.ts";
import type { Clock } from "../base/clock.ts";
import type { Log } from "../base/log.ts";
import type { RunResult } from "./result.ts";
import type { RunState } from "./state.ts";

export interface Schedule {
  /** `_fleet` for the poller. */
  project: string;
  formula: string;
  /** Null when it will not fire again. */
  next: string | null;
  /** The latest time at which it should have fired a day ago or more. A run since then means that it works. */
  lastDue: string | null;
  /** The start may come this much later. */
  windowMinutes: number;
  enabled: boolean;
  once: boolean;
}

export interface StartRequest {
  /** Undefined for a formula that serves every project. */
  project: string | undefined;
  formula: string | undefined;
  vars: Record<string, string>;
  dryRun: boolean | undefined;
}

export interface Watcher {
  log: Log;
  /** Stops a local run. On AWS it only stops the watching. */
  signal?: AbortSignal | undefined;
  detach?: boolean | undefined;
}

/** A run that has ended, with the experiments that it led to on this machine. */
export type EndedRun = RunResult & { experiments?: RunResult[] };

/** A run that is left to AWS: under way, or scheduled for `at`. */
export interface PendingRun {
  arn: string;
  at?: string;
}

/** Where Goblin runs: a state folder or a deployment. The operating commands know no more of the difference. */
export interface Site {
  /** As a heading gives it. */
  label: string;
  /** What a suggested command needs in order to come here again, with a space before it. */
  flags: string;
  /** Nothing there keeps time, so its schedules fire only when `goblin start --due` is called. */
  needsCron: boolean;
  store: Store;
  clock: Clock;
  /** The project that flags or the environment name, as it is spelt here. */
  chosen: string | undefined;
  /** The chosen project, or else all. */
  projects: string[];
  /** A project that nothing names, and that only stands for the current folder. */
  implied?: string | undefined;
  /** Before the first write, which may make the state folder. */
  prepare(): Promise<void>;
  schedules(): Promise<Schedule[]>;
  /** By project, what is wrong with its settings. A deployment's were checked when it was deployed. */
  invalidSettings(): Promise<ReadonlyMap<string, string[]>>;
  /** Whether anything is still at work on an unfinished run. */
  isAlive(state: RunState, changedAt: Date): Promise<boolean>;
  start(start: StartRequest, watcher: Watcher): Promise<EndedRun | PendingRun>;
  startAt(start: StartRequest, at: Date, watcher: Watcher): Promise<EndedRun | PendingRun>;
  retry(state: RunState, watcher: Watcher): Promise<EndedRun | PendingRun>;
}

/** Requests to the store, or to AWS, that are in flight at once. */
export const AT_ONCE = 32;
