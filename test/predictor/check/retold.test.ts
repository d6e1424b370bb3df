import { expect, test } from "vitest";
import { KnownIssues } from "../../../functions/features/predictor/check/known-issues.ts";
import { verifyFindings } from "../../../functions/features/predictor/check/verify.ts";
import { historyOf, type IssueSeed } from "../../support/history.ts";
import { cite, finding } from "../../support/plans.ts";
import { filedBefore, sourcesOf } from "./harness.ts";
import { CAUSES, FILES, OTHER_ISSUES } from "./paraphrases.ts";

const TOLD = CAUSES.flatMap(({ file, tellings }, cause) =>
  tellings.map(({ line, ...words }, telling) => {
    const citations = [cite(file, FILES[file].split("\n")[line] ?? "")];
    return { cause, telling, found: finding(0, { ...words, key: `k-${cause}-${telling}`, citations }) };
  }),
);

/** For each telling, the causes of the issues that it is said to repeat, and of those that the second opinion sees. */
async function against(issues: { cause: number; seed: IssueSeed }[], told = TOLD) {
  const sources = await sourcesOf({ files: FILES });
  const checked = await verifyFindings(
    told.map(({ found }) => found),
    { sources, urls: [] },
  );
  const sound = checked.filter((item) => "verified" in item);
  expect(sound).toHaveLength(told.length);
  const memory = new KnownIssues(historyOf(issues.map(({ seed }) => seed)), "today");
  const repeats = memory.repeatsOf(sound);
  const causes = (known) => known.map(({ entry }) => issues[entry.issue.number - 1]?.cause);
  const rows = told.map(({ cause, found }, place) => ({
    cause,
    title: found.title,
    repeats: causes(repeats[place]),
    shown: causes(memory.nearest(sound[place])),
  }));
  const retold = rows.filter(({ cause }) => issues.some((issue) => issue.cause === cause));
  return {
    retold: retold.length,
    stopped: retold.filter(({ cause, repeats }) => repeats.includes(cause)).length,
    mistaken: rows.filter(({ cause, repeats }) => repeats.some((other) => other !== cause)),
    unseen: retold.filter(({ cause, shown }) => !shown.includes(cause)),
  };
}

test("a prediction told anew from another line is mostly stopped, always shown, and never taken for its neighbour", async () => {
  const main = (await sourcesOf({ files: FILES })).main;
  const filed = await Promise.all(
    TOLD.filter(({ telling }) => telling === 0).map(async ({ cause, found }) => ({
      cause,
      seed: await filedBefore(found, {}, { main }),
    })),
  );
  const later = TOLD.filter(({ telling }) => telling > 0);
  expect(await against(filed, later)).toEqual({ retold: 9, stopped: 8, mistaken: [], unseen: [] });
  for (const { cause, telling, found } of TOLD.filter(({ telling }) => telling === 0)) {
    const others = filed.filter((issue) => issue.cause !== cause);
    expect((await against(others, [{ cause, telling, found }])).mistaken).toEqual([]);
  }
});

test("a person's report of a cause in their own words reaches the second opinion, however many came after it", async () => {
  const reports = CAUSES.flatMap(({ issue }, cause) => (issue ? [{ cause, seed: issue }] : []));
  const filler = Array.from({ length: 60 }, (_, n) => ({ title: `Translate page ${n}`, body: "Into Norwegian." }));
  const others = [...OTHER_ISSUES, ...filler].map((seed) => ({ cause: -1, seed }));
  expect(await against([...reports, ...others])).toEqual({ retold: 8, stopped: 4, mistaken: [], unseen: [] });
});
