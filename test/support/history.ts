import type { Comment, Issue } from "../../functions/adapters/forge/forge.ts";
import { readHistory } from "../../functions/issues/history.ts";

const DATE = "2026-12-20T06:00:00.000Z";

export type IssueSeed = Partial<Issue> & { title: string; comments?: (string | Partial<Comment>)[] };

/** A history from a few facts. Issues are numbered from 1, and the maintainer writes whatever names no author. */
export function historyOf(seeds: IssueSeed[], { isPublic = false, trusted = [] as string[] } = {}) {
  const times = { createdAt: DATE, updatedAt: DATE };
  const issues = seeds.map(({ comments: _comments, ...seed }, index): Issue => {
    return { number: index + 1, body: "", state: "open", labels: [], author: "maintainer", url: "", ...times, ...seed };
  });
  const comments = seeds.flatMap((seed, index) =>
    (seed.comments ?? []).map((comment, place): Comment => {
      const given = typeof comment === "string" ? { body: comment } : comment;
      return { id: index * 100 + place, issue: index + 1, body: "", author: "maintainer", ...times, ...given };
    }),
  );
  const people = { writers: ["maintainer", "goblin-bot"], bots: [] };
  const mirror = { schemaVersion: 1 as const, source: "test", readWholeAt: DATE, since: {}, isPublic, labels: [] };
  return readHistory({ ...mirror, ...people, issues, comments }, trusted);
}
