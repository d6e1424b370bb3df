import { expect, onTestFinished, test } from "vitest";
import { osvDatabase } from "../../functions/agent/research/osv.ts";
import { advisoryOf, cvss3Score, OsvRecord } from "../../functions/agent/research/osv-record.ts";
import { RetryableError } from "../../functions/base/errors.ts";
import { fakeClock } from "../support/clock.ts";
import { type FakeAdvisory, startOsv } from "../support/osv.ts";

const advisory = (id: string, name: string): FakeAdvisory => ({ id, ecosystem: "npm", name, versions: ["1.0.0"] });
const npm = (name: string) => ({ ecosystem: "npm", name, version: "1.0.0" });

async function setUp(...args: Parameters<typeof startOsv>) {
  const osv = await startOsv(...args);
  onTestFinished(osv.close);
  return { osv, database: osvDatabase({ url: osv.url, clock: fakeClock() }) };
}

test("asks in batches of 1,000 and keeps the order", async () => {
  const { osv, database } = await setUp([advisory("A", "p0"), advisory("B", "p1000")]);
  const ids = await database.affecting(Array.from({ length: 1001 }, (_, index) => npm(`p${index}`)));
  expect([ids[0], ids[1], ids[1000]]).toEqual([["A"], [], ["B"]]);
  expect(osv.requests.map(({ queries }) => queries.length)).toEqual([1000, 1]);
});

test("follows the pages of only the queries that have more", async () => {
  const { osv, database } = await setUp([advisory("A", "a"), advisory("B", "b"), advisory("C", "b")], { pageSize: 1 });
  expect(await database.affecting([npm("a"), npm("b")])).toEqual([["A"], ["B", "C"]]);
  expect(osv.requests.map(({ queries }) => queries.length)).toEqual([2, 1]);
});

test("tries again after 503 and 429, and gives up with an error", async () => {
  const { osv, database } = await setUp([advisory("A", "a")]);
  osv.failWith(503, 429);
  expect(await database.affecting([npm("a")])).toEqual([["A"]]);
  osv.failWith(...Array(9).fill(500));
  await expect(database.affecting([npm("a")])).rejects.toThrow(RetryableError);
});

test("a refusal, a reply of another shape or endless pages are errors, never an empty answer", async () => {
  const { osv, database } = await setUp([advisory("A", "a")], { pageSize: 0 });
  await expect(database.affecting([{ ...npm("a"), ecosystem: "pypi" }])).rejects.toThrow("invalid ecosystem");
  await expect(database.affecting([npm("a")])).rejects.toThrow("did not end");
  osv.failWith(200);
  await expect(database.affecting([npm("b")])).rejects.toThrow("not as OSV does");
});

test.each([
  ["AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H", 9.8],
  ["AV:N/AC:L/PR:N/UI:N/S:C/C:H/I:H/A:H", 10],
  ["AV:N/AC:L/PR:N/UI:R/S:C/C:L/I:L/A:N", 6.1],
  ["AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H", 7.5],
  ["AV:L/AC:L/PR:L/UI:N/S:U/C:H/I:H/A:H", 7.8],
  ["AV:N", Number.NaN],
])("CVSS 3 %s scores %d", (vector, score) => expect(cvss3Score(`CVSS:3.1/${vector}`)).toBe(score));

test.each([
  [{ database_specific: { severity: "MODERATE" } }, "medium"],
  [{ severity: [{ type: "CVSS_V3", score: "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H" }] }, "high"],
  [{ id: "MAL-2026-1" }, "critical"],
  [{ affected: [{ database_specific: { informational: "unmaintained" } }] }, "low"],
  [{ database_specific: { severity: 3 }, aliases: null }, "unrated"],
])("a record with %j is %s", (fields, severity) => {
  expect(advisoryOf(OsvRecord.parse({ id: "X-1", ...fields })).severity).toBe(severity);
});
