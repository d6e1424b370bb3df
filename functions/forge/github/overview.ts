import { z } from "zod";
import type { Repository } from "./repository.ts";

// The REST API counts pull requests among the issues, and its search lags.
const QUERY = `query($owner: String!, $repo: String!) {
  viewer { login }
  repository(owner: $owner, name: $repo) { issues { totalCount } }
}`;

const overviewReply = z
  .object({
    viewer: z.object({ login: z.string() }),
    repository: z.object({ issues: z.object({ totalCount: z.number() }) }),
  })
  .transform(({ viewer, repository }) => ({ viewer: viewer.login, issues: repository.issues.totalCount }));
type Facts = z.infer<typeof overviewReply>;

/** What only GraphQL tells, in one request. */
export interface Overview {
  fresh(): Promise<Facts>;
  /** Asks only if nobody has, or that failed. */
  latest(): Promise<Facts>;
}

export function githubOverview({ api, describe }: Repository): Overview {
  let asked: Promise<Facts> | undefined;
  const fresh = (): Promise<Facts> => {
    asked = describe().then(() => api.query(QUERY, {}, overviewReply));
    return asked;
  };
  return { fresh, latest: () => asked?.catch(fresh) ?? fresh() };
}
