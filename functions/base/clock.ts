import { setTimeout } from "node:timers/promises";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export interface Clock {
  now(): Date;
  sleep(milliseconds: number, signal?: AbortSignal): Promise<void>;
}

export const systemClock: Clock = {
  now: () => new Date(),
  sleep: (milliseconds, signal) => setTimeout(milliseconds, undefined, { signal }),
};

/** `2026-12-25`, in UTC. */
export function utcDay(time: Date): string {
  return time.toISOString().slice(0, 10);
}

export function daysBetween(earlier: string | Date, later: Date): number {
  return Math.floor((later.getTime() - new Date(earlier).getTime()) / DAY);
}

/** `2026-12-25 06:00`, in UTC. */
export function minuteOf(time: Date | string): string {
  return new Date(time).toJSON()?.slice(0, 16).replace("T", " ") ?? "unknown";
}
