import * as z from "zod";
import { SECOND } from "../../../base/clock.ts";
import { InputError, PermanentError } from "../../../base/errors.ts";
import { onceUnlessFailed } from "../../../base/once.ts";
import { text, time } from "../common/connection.ts";
import { isPlainPath } from "../common/parts.ts";
import type { Comment, Issue, Label } from "../forge.ts";
import { type GithubApi, type GithubConnection, githubApi } from "./api.ts";
import { type Credential, credentialFor } from "./app.ts";
import { type Lister, lister } from "./paging.ts";

/** The published types allow a bigint, which `JSON.parse` never gives. */
export const id = z.union([z.number(), z.bigint()]).transform(Number);
/** A deleted account is null. */
export const login = z
  .object({ login: z.string() })
  .nullish()
  .transform((user) => user?.login ?? "ghost");

export const visibility = { private: z.boolean().nullish(), visibility: z.string().nullish() };
type Visibility = z.infer<z.ZodObject<typeof visibility>>;

/** GitHub calls an internal repository private, though everyone in the enterprise can read it. */
export function strangersCanRead(repository: Visibility): boolean {
  return !(repository.private === true && repository.visibility === "private");
}

export const labelFields = z.object({ id, name: z.string() });
export const labelReply = labelFields.transform(({ id, name }): Label => ({ id: String(id), name }));

const post = z.object({ body: text, user: login, created_at: time, updated_at: time });

export const issueReply = post.extend({
  number: z.number(),
  title: z.string(),
  state: z.string(),
  state_reason: z.string().nullish(),
  labels: z.array(z.union([z.string(), z.object({ name: z.string().default("") }).transform(({ name }) => name)])),
  html_url: z.string(),
  repository_url: z.string(),
  closed_at: time.nullish(),
  pull_request: z.looseObject({}).nullish(),
});

export function toIssue(issue: z.infer<typeof issueReply>): Issue {
  const closed = issue.state === "closed";
  const closedAs = (["completed", "not_planned", "duplicate"] as const).find((why) => why === issue.state_reason);
  return {
    number: issue.number,
    title: issue.title,
    body: issue.body,
    state: closed ? "closed" : "open",
    labels: issue.labels,
    author: issue.user,
    url: issue.html_url,
    createdAt: issue.created_at,
    updatedAt: issue.updated_at,
    ...(closed && closedAs && { closedAs }),
    ...(closed && issue.closed_at && { closedAt: issue.closed_at }),
  };
}

// A comment gives the number of its issue only inside an address.
export const commentReply = post.extend({ id, issue_url: z.string().regex(/\/\d+$/) }).transform(
  (comment): Comment => ({
    id: comment.id,
    issue: Number(comment.issue_url.split("/").at(-1)),
    body: comment.body,
    author: comment.user,
    createdAt: comment.created_at,
    updatedAt: comment.updated_at,
  }),
);

/** GitHub allows 80 new posts a minute, and asks for a second between them. */
const POST_SPACING_MS = SECOND;

export interface GithubOptions extends GithubConnection {
  /** `owner/name` */
  repo: string;
}

const descriptionReply = z.object({
  full_name: z.string(),
  name: z.string(),
  owner: z.object({ login: z.string() }),
  ...visibility,
  archived: z.boolean(),
  has_issues: z.boolean(),
  default_branch: z.string(),
  permissions: z.object({ push: z.boolean() }).optional(),
});
type Description = z.infer<typeof descriptionReply>;

export interface GithubRepository {
  options: GithubOptions;
  name: string;
  api: GithubApi;
  list: Lister;
  credential: Credential;
  /** Asked for once. From then on, calls use the name that the repository has now. */
  describe(): Promise<Description>;
  /** Waits until it is time for another issue, comment or pull request. */
  pace(): Promise<void>;
}

export function openRepository(options: GithubOptions): GithubRepository {
  const { repo: name, clock, log, signal } = options;
  const [, owner, repo] = /^([\w.-]+)\/([\w.-]+)$/.exec(name) ?? [];
  if (!owner || !repo || !isPlainPath(name)) {
    throw new InputError("The repository must be written as owner/name, such as acme/shop.");
  }
  const place = { owner, repo };
  const credential = credentialFor(options, place);
  const api = githubApi(options, credential, place);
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

  async function pace(): Promise<void> {
    const now = clock.now().getTime();
    const turn = Math.max(now, nextPost);
    nextPost = turn + POST_SPACING_MS;
    // The request itself reports an abort.
    if (turn > now) await clock.sleep(turn - now, signal).catch(() => {});
  }

  // An ETag holds for one token, and a bot has a new one each time.
  return {
    options,
    name,
    api,
    list: lister(api, credential.isBot ? undefined : options.cache),
    credential,
    describe,
    pace,
  };
}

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

export function githubOverview({ api, describe }: GithubRepository): Overview {
  let asked: Promise<Facts> | undefined;
  const fresh = (): Promise<Facts> => {
    asked = describe().then(() => api.query(QUERY, {}, overviewReply));
    return asked;
  };
  return { fresh, latest: () => asked?.catch(fresh) ?? fresh() };
}
