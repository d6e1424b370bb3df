import fc from "fast-check";
import { expect, test } from "vitest";
import { toAwsCron } from "../../functions/base/cron.ts";
import { lastFiring, nextFiring, nextOnAws, parseAt } from "../../functions/features/operate/times.ts";

const NOW = new Date("2026-12-25T09:30:00Z");

test.each([
  ["18:30", "2026-12-25T18:30"],
  ["9:00", "2026-12-26T09:00"],
  ["09:30", "2026-12-26T09:30"],
  ["23:30 -11:00", "2026-12-25T10:30"],
  ["2027-01-04 09:00 utc", "2027-01-04T09:00"],
  ["2027-01-04T09:00:00+01:00", "2027-01-04T08:00"],
  ["+90m", "2026-12-25T11:00"],
  ["+2D", "2026-12-27T09:30"],
])("--at %s is %s UTC", (text, time) => {
  expect(parseAt(text, NOW).toISOString()).toBe(`${time}:00.000Z`);
});

test.each([
  ["01/02/2027", "is not a time"],
  ["2027-02-30T09:00", "is not a time"],
  ["2027-13-01T09:00", "is not a time"],
  ["18:75", "is not a time"],
  ["2026-12-25T09:00", "has passed"],
  ["2072-01-04T09:00", "more than 366 days"],
])("--at %s is refused: %s", (text, words) => {
  expect(() => parseAt(text, NOW)).toThrow(words);
});

test("a schedule that was translated for AWS reads back as the same time", () => {
  const days = fc.constantFrom("* * *", "* * MON-FRI", "* * 0", "15 */2 *", "L * *", "* * 5L", "* * MON#2");
  const cron = fc.tuple(fc.constantFrom("0", "*/10", "7,37"), fc.constantFrom("6", "*", "1-3"), days);
  const now = fc.date({ min: NOW, max: new Date("2030-01-01"), noInvalidDate: true });
  const property = fc.property(cron, now, (fields, time) => {
    expect(nextOnAws(toAwsCron(fields.join(" ")), time)).toEqual(nextFiring(fields.join(" "), time));
  });
  fc.assert(property, { seed: 5, numRuns: 60 });
});

test("a schedule's own time zone counts, and one that cannot be read or is over has no next time", () => {
  expect(nextOnAws("cron(0 6 * * ? *)", NOW, "America/New_York")).toEqual(new Date("2026-12-25T11:00Z"));
  expect(nextOnAws("at(2026-12-25T10:00:00)", NOW)).toEqual(new Date("2026-12-25T10:00Z"));
  for (const text of ["at(2026-12-25T09:00:00)", "cron(99 6 * * ? *)", "rate(1 day)"]) {
    expect(nextOnAws(text, NOW)).toBeUndefined();
  }
});

test("a schedule is due from the very start of its minute", () => {
  expect(lastFiring("30 9 * * *", NOW)).toEqual(NOW);
  expect(lastFiring("31 9 * * *", NOW)).toEqual(new Date("2026-12-24T09:31Z"));
});
