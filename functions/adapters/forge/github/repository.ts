import * as z from "zod";
import { SECOND } from "../../../base/clock.ts";
import { InputError, PermanentError } from "../../../base/errors.ts";
import { onceUnlessFailed } from "../../../base/once.ts";
import type { ForgeOptions } from "../common/connection.ts";
import { isPlainPath } from "../common/parts.ts";
import { type GithubApi, githubApi } from "./api.ts";
import { type Credential, credentialFor } from "./app.ts";
import { type Lister, lister } from "./paging.ts";

/** GitHub allows 80 new posts a minute, and asks for a second between them. */
const POST_SPACING_MS = SECOND;

const descriptionReply = z.object({
  full_name: z.string(),
  name: z.string(),
  owner: z.object({ login: z.string() }),
  private: z.boolean().nullish(),
  visibility: z.string().nullish(),
  archived: z.boolean(),
  has_issues: z.boolean(),
  default_branch: z.string(),
  permissions: z.object({ push: z.boolean() }).optional(),
});

// The REST API counts pull requests among the issues, and its search lags.
const OVERVIEW = `query($owner: String!, $repo: String!) {
  viewer { login }
  repository(owner: $owner, name: $repo) { issues { totalCount } }
}`;

const overviewReply = z
  .object({
    viewer: z.object({ login: z.string() }),
    repository: z.object({ issues: z.object({ totalCount: z.number() }) }),
  })
  .transform(({ viewer, repository }) => ({ viewer: viewer.login, issues: repository.issues.totalCount }));
type Overview = z.infer<typeof overviewReply>;

export interface GithubRepository {
  options: ForgeOptions;
  name: string;
  api: GithubApi;
  list: Lister;
  credential: Credential;
  /** Its settings, asked for once. From then on, calls use the name that the repository has now. */
  describe(): Promise<z.infer<typeof descriptionReply>>;
  /** What only GraphQL tells, in one request: the token's login, and the number of issues. */
  freshOverview(): Promise<Overview>;
  /** Asks only if nobody has, or that failed. */
  latestOverview(): Promise<Overview>;
  /** Waits until it is time for another issue, comment or pull request. */
  pace(): Promise<void>;
}

export function openRepository(options: ForgeOptions): GithubRepository {
  const { repo: name, clock, log, signal } = options;
  const [, owner, repo] = /^([\w.-]+)\/([\w.-]+)$/.exec(name) ?? [];
  if (!owner || !repo || !isPlainPath(name)) {
    throw new InputError("The repository must be written as owner/name, such as acme/shop.");
  }
  const place = { owner, repo };
  const credential = credentialFor(options, place);
  const api = githubApi(options, credential, place);
  // An ETag holds for one token, and a bot has a new one each time.
  const list = lister(api, credential.isBot ? undefined : options.cache);
  let overview: Promise<Overview> | undefined;
  let nextPost = 0;

  const describe = onceUnlessFailed(async () => {
    const found = await api.find({ route: "GET /repos/{owner}/{repo}", params: {} }, descriptionReply);
    if (!found) {
      throw new PermanentError(
        `${api.webUrl} has no repository ${name} that the token can see. Check the name and the token's access.`,
      );
    }
    if (found.full_name.toLowerCase() !== name.toLowerCase()) {
      log.warn(`${name} is now ${found.full_name}. Change repo before something else takes the old name.`);
    }
    Object.assign(place, { owner: found.owner.login, repo: found.name });
    return found;
  });

  function freshOverview(): Promise<Overview> {
    overview = describe().then(() => api.query(OVERVIEW, {}, overviewReply));
    return overview;
  }
  const latestOverview = (): Promise<Overview> => overview?.catch(freshOverview) ?? freshOverview();

  async function pace(): Promise<void> {
    const now = clock.now().getTime();
    const turn = Math.max(now, nextPost);
    nextPost = turn + POST_SPACING_MS;
    // The request itself reports an abort.
    if (turn > now) await clock.sleep(turn - now, signal).catch(() => {});
  }

  return { options, name, api, list, credential, describe, freshOverview, latestOverview, pace };
}
