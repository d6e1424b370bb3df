import { CronExpressionParser } from "cron-parser";
import { DAY, HOUR, MINUTE, minuteOf, SECOND } from "../../base/clock.ts";
import { InputError } from "../../base/errors.ts";
import { groupBy } from "../../base/lists.ts";
import { quote } from "../../base/problem.ts";
import type { Schedule, Timing } from "../../engine/site.ts";

const MAX_DAYS_AHEAD = 366;

const UNITS: Readonly<Record<string, number>> = { m: MINUTE, h: HOUR, d: DAY };
const SPELLINGS = "Write it like 18:30, 2027-01-04T09:00 (both UTC), 2027-01-04T09:00+01:00 or +2h.";

export function nextFiring(cron: string, now: Date, tz = "UTC"): Date | undefined {
  const times = CronExpressionParser.parse(cron, { currentDate: now, tz });
  return times.hasNext() ? times.next().toDate() : undefined;
}

/** At or before `now`. */
export function lastFiring(cron: string, now: Date, tz = "UTC"): Date {
  const currentDate = new Date((Math.floor(now.getTime() / SECOND) + 1) * SECOND);
  return CronExpressionParser.parse(cron, { currentDate, tz }).prev().toDate();
}

/** The last firing that a run should have answered by now. A day allows for a cron of one's own, at another hour. */
function lastDue(cron: string, now: Date, tz = "UTC"): string {
  return lastFiring(cron, new Date(now.getTime() - DAY), tz).toISOString();
}

/** Asks about the `cron(…)` of EventBridge Scheduler. Undefined for any other expression, or one that cannot be read. */
function onAwsCron<T>(expression: string, ask: (cron: string) => T): T | undefined {
  const body = /^cron\((.*)\)$/.exec(expression.trim())?.[1] ?? "";
  const [minute, hour, day, month, weekday = "", year] = body.replaceAll("?", "*").split(/\s+/);
  if (year !== "*") return undefined;
  // AWS counts weekdays from Sunday = 1.
  const fromZero = weekday.replace(/(?<![#/])\d/g, (digit) => String(Number(digit) - 1));
  try {
    return ask([minute, hour, day, month, fromZero].join(" "));
  } catch {
    return undefined;
  }
}

/** For `cron(…)` and `at(…)`. Undefined for one that is over, or that cannot be read. */
export function nextOnAws(expression: string, now: Date, tz = "UTC"): Date | undefined {
  const at = /^at\((.*)\)$/.exec(expression.trim())?.[1];
  if (at !== undefined && tz === "UTC") return new Date(`${at}Z`) > now ? new Date(`${at}Z`) : undefined;
  return onAwsCron(expression, (cron) => nextFiring(cron, now, tz));
}

export function lastDueOnAws(expression: string, now: Date, tz: string): string | undefined {
  return onAwsCron(expression, (cron) => lastDue(cron, now, tz));
}

export function schedulesOf(timings: readonly Timing[], now: Date): Schedule[] {
  return [...groupBy(timings, ({ cron }) => cron)].flatMap(([cron, same]) => {
    const times = { next: nextFiring(cron, now)?.toISOString() ?? null, lastDue: lastDue(cron, now) };
    const settings = { windowMinutes: 0, enabled: true, once: false };
    return same.map(({ project, formula }) => ({ project, formula, ...times, ...settings }));
  });
}

function readTime(text: string, now: Date): Date | undefined {
  const [, amount, unit = ""] = /^\+(\d{1,6}) ?([mhd])$/.exec(text.toLowerCase()) ?? [];
  if (amount) return new Date(now.getTime() + Number(amount) * (UNITS[unit] ?? 0));
  const [, day, hour, minute, second = ":00", zone = "Z"] =
    /^(?:(\d{4}-\d\d-\d\d)[T ])?([01]?\d|2[0-3]):(\d\d)(:\d\d)?(?:\.\d+)? ?(Z|UTC|[+-]\d\d:?\d\d)?$/.exec(
      text.toUpperCase(),
    ) ?? [];
  if (!hour) return undefined;
  const date = day ?? now.toISOString().slice(0, 10);
  // `Date` reads 30 February as a day in March.
  if (new Date(date).toJSON()?.slice(0, 10) !== date) return undefined;
  const time = Date.parse(`${date}T${hour.padStart(2, "0")}:${minute}${second}${zone.replace("UTC", "Z")}`);
  return new Date(day ? time : time + (Math.floor((now.getTime() - time) / DAY) + 1) * DAY);
}

/** The value of `--at`, in whole seconds. A time with no day is the next such time. */
export function parseAt(text: string, now: Date): Date {
  const time = readTime(text.trim(), now)?.getTime() ?? Number.NaN;
  if (Number.isNaN(time)) throw new InputError(`--at ${quote(text)} is not a time. ${SPELLINGS}`);
  if (time <= now.getTime()) {
    throw new InputError(`--at ${quote(text)} has passed: it is ${minuteOf(now)} UTC. Give a later time.`);
  }
  if (time - now.getTime() > MAX_DAYS_AHEAD * DAY) {
    throw new InputError(`--at ${quote(text)} is more than ${MAX_DAYS_AHEAD} days away. Check its year.`);
  }
  return new Date(Math.ceil(time / SECOND) * SECOND);
}
