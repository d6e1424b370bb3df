import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { Issue } from "../../functions/adapters/forge/forge.ts";
import { MINUTE } from "../../functions/base/clock.ts";
import { readHistory } from "../../functions/issues/history.ts";
import { withMarker } from "../../functions/issues/marker.ts";
import { type Mirror, mirrorSchema } from "../../functions/issues/mirror.ts";
import { marked } from "./trust-cases.ts";

const at = (minutes: number) => new Date(Date.UTC(2026, 11, 20) + minutes * MINUTE).toISOString();

/** Who gave or took which label, and how many minutes after the issue was opened. */
type Change = [by: string, name: string, minutes?: number, added?: boolean];
type Seed = Partial<Issue> & { changes?: Change[] };

function read(seeds: Seed[], more: Partial<Mirror> = {}) {
  const issues = seeds.map(({ changes = [], ...seed }, index): Issue => {
    const last = new Map(changes.map(([, name, , added = true]) => [name, added]));
    const labels = [...last].flatMap(([name, added]) => (added ? name : []));
    const state = seed.closedBy ? ({ state: "closed", closedAt: at(99) } as const) : ({ state: "open" } as const);
    const times = { createdAt: at(0), updatedAt: at(99) };
    return {
      number: index + 1,
      title: "A",
      body: marked("key"),
      url: "",
      author: "visitor",
      labels,
      ...state,
      ...times,
      ...seed,
    };
  });
  const handled = seeds.map(({ changes = [] }, index) => {
    const labels = changes.map(([by, name, minutes = 0, added = true]) => ({ by, name, added, at: at(minutes) }));
    return { number: index + 1, labels, asOf: "", updatedAt: "" };
  });
  const people = { writers: ["maintainer", "goblin", "workflow[bot]"], bots: [] };
  const rest = { schemaVersion: 1 as const, source: "", readWholeAt: at(0), since: {}, isPublic: true, labels: [] };
  return readHistory({ ...rest, ...people, issues, handled, comments: [], ...more }, []);
}

const UNREVIEWED = "prediction/unreviewed";
const DISMISSED = "prediction/dismissed";
const filed: Seed = { author: "goblin", changes: [["goblin", UNREVIEWED]] };
const selfLabelled: Seed = { changes: [["visitor", DISMISSED]] };
const watchedFromTheStart = { seen: { fromIssue: 1, writers: [] } };

describe("a marked issue by someone who cannot write", () => {
  const effect = (...args: Parameters<typeof read>) => {
    const { entries, predictions } = read(...args);
    const entry = [...entries.values()].find(({ issue }) => issue.author === "visitor");
    expect([entry?.marker, predictions.filter(({ issue }) => issue.author === "visitor")]).toEqual([undefined, []]);
    return entry?.doubtful?.marker ? "blocks" : "none";
  };

  test.each<[string, Seed[], Partial<Mirror>]>([
    ["labelled while opening it, once Goblin was watching", [selfLabelled], watchedFromTheStart],
    ["labelled while opening it, after the present bot began", [filed, selfLabelled], {}],
    ["labelled while opening it, and closed by a maintainer", [filed, { ...selfLabelled, closedBy: "maintainer" }], {}],
    ["labelled while opening it and closed by its author, however old", [{ ...selfLabelled, closedBy: "visitor" }], {}],
    ["labelled by a workflow", [{ changes: [["workflow[bot]", DISMISSED, 5]] }], {}],
    [
      "labelled by a triager, once Goblin was watching",
      [{ changes: [["triager", DISMISSED, 5]] }],
      watchedFromTheStart,
    ],
  ])("silences nothing when %s", (_, seeds, more) => expect(effect(seeds, more)).toBe("none"));

  test.each<[string, Seed[]]>([
    ["is open, as a replaced bot left it", [selfLabelled, filed]],
    ["was closed by someone else", [{ ...selfLabelled, closedBy: "maintainer" }, filed]],
    ["was labelled later by its author", [filed, { changes: [["visitor", DISMISSED, 5]], closedBy: "visitor" }]],
    ["has a label from an import", [{ labels: [DISMISSED], closedBy: "visitor" }]],
  ])("blocks a repeat, and no more, when it %s", (_, seeds) => expect(effect(seeds)).toBe("blocks"));

  test("is a prediction once a writer labels it, but its marker and its author's marked comments do not count", () => {
    const body = withMarker("Superseded", { type: "superseded", runId: "run", key: "key" });
    const comments = [{ id: 1, issue: 1, body, author: "visitor", createdAt: at(9), updatedAt: at(9) }];
    const adopted: Seed = { changes: [["maintainer", "prediction/backlog", 5]] };
    expect(read([adopted], { ...watchedFromTheStart, comments }).predictions).toMatchObject([
      { status: "watching", marker: undefined },
    ]);
  });
});

test("an author who closes their own adopted issue gives no verdict, unless a commit here did it", () => {
  const closed: Seed = { changes: [["maintainer", UNREVIEWED, 5]], closedBy: "visitor", closedAs: "not_planned" };
  const { predictions } = read([closed, { ...closed, closedByCommit: "abc" }]);
  expect(predictions.map(({ status }) => status)).toEqual(["closed", "actioned"]);
});

test("a former writer's label counts only if it was given while they were one", () => {
  const seen = { fromIssue: 1, writers: [{ login: "leaver", until: at(10) }] };
  const seeds = [10, 11].map((minutes): Seed => ({ ...filed, changes: [["leaver", DISMISSED, minutes]] }));
  expect(read(seeds, { seen }).predictions.map(({ status }) => status)).toEqual(["dismissed", "unreviewed"]);
});

test("whatever labels an outsider gives and takes among a writer's, the status is as if they had not", () => {
  const change = fc.tuple(
    fc.constantFrom("maintainer", "triager"),
    fc.constantFrom(UNREVIEWED, DISMISSED, "prediction/backlog", "prediction/actioned"),
    fc.constant(5),
    fc.boolean(),
  );
  const status = (changes: Change[]) => read([{ ...filed, changes }]).predictions[0].status;
  const property = fc.property(fc.array(change), (changes) => {
    expect(status(changes)).toBe(status(changes.filter(([by]) => by === "maintainer")));
  });
  fc.assert(property, { seed: 14, numRuns: 300 });
});

test("an outsider who takes wontfix off a closed prediction does not make it actioned", () => {
  const seeds = ["triager", "maintainer"].map(
    (remover): Seed => ({
      ...filed,
      closedBy: "maintainer",
      closedAs: "completed",
      changes: [
        ["goblin", UNREVIEWED],
        ["maintainer", "Wontfix", 5],
        [remover, "Wontfix", 100, false],
      ],
    }),
  );
  expect(read(seeds).predictions.map(({ status }) => status)).toEqual(["dismissed", "actioned"]);
});

test("a stored mirror keeps who closed what, and who was a writer", () => {
  const stored = JSON.parse(
    readFileSync(new URL("../fixtures/history-with-handling-v1.json", import.meta.url), "utf8"),
  );
  const mirror = mirrorSchema.parse(stored);
  expect(mirror).toEqual(stored);
  expect(readHistory(mirror, []).predictions.map(({ status }) => status)).toEqual(["actioned", "dismissed", "closed"]);
});
