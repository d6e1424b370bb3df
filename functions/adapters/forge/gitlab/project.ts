import * as z from "zod";
import { SECOND } from "../../../base/clock.ts";
import { InputError, PermanentError } from "../../../base/errors.ts";
import { type Http, HttpRefusal, type HttpReply, type HttpRequest } from "../../../base/http.ts";
import { onceUnlessFailed } from "../../../base/once.ts";
import { type ForgeApi, forgeApi, forgeHttp, linked, MAX_PAGES, type Paging } from "../common/api.ts";
import { type Connection, cleanToken, type ForgeOptions, parseAddress } from "../common/connection.ts";
import { isRefusal, MissingScopeError, tooManyPages } from "../common/faults.ts";
import { isPlainPath } from "../common/parts.ts";

/** The most that GitLab allows. */
export const PAGE_SIZE = 100;
/** GitLab works on a query for 30 seconds, and only then says that it ran out of time. */
const QUERY_TIMEOUT_MS = 60 * SECOND;

/** Paths begin with `/v4`, since GraphQL is beside the REST API and not under it. */
export interface GitlabApi extends ForgeApi {
  /** Every page, or the first `limit` items. Empty when GitLab answers a status in `accept`. */
  list<T>(request: HttpRequest, paging: Paging<T>): Promise<T[]>;
  /** A query, never a mutation: it is retried. */
  graphql<T>(schema: z.ZodType<T>, query: string, variables: Record<string, unknown>): Promise<T>;
  /** By GitLab's clock, when it last answered. */
  lastReplyAt(): number | undefined;
}

function explainRefusal(error: unknown, webUrl: string): never {
  if (isRefusal(error, 401)) {
    throw new HttpRefusal(
      `${webUrl} rejected the forge token. It may have expired. ` +
        "Make a new one under Settings, Access tokens; a job's CI_JOB_TOKEN cannot read or file issues.",
      error.reply,
    );
  }
  if (!isRefusal(error, 403, /insufficient_scope/)) throw error;
  throw new MissingScopeError(`The forge token lacks the api scope. Make one that has it at ${webUrl}.`);
}

export function gitlabApi(site: Connection): GitlabApi {
  const { origin, pathname } = parseAddress(site.url, "https://gitlab.com");
  const webUrl = origin + pathname.replace(/\/api\/v4(\/.*)?$|\/+$/, "");
  const http = forgeHttp(`${webUrl}/api`, `Bearer ${cleanToken(site.token)}`, site);
  let lastReplyAt: number | undefined;

  async function send(request: HttpRequest): Promise<HttpReply> {
    const reply = await http.send(request).catch((error) => explainRefusal(error, webUrl));
    lastReplyAt = Date.parse(reply.headers.get("date") ?? "") || undefined;
    return reply;
  }
  const stream: Http["stream"] = (request) => http.stream(request).catch((error) => explainRefusal(error, webUrl));
  const api = forgeApi({ send, stream }, webUrl, "GitLab");

  async function list<T>(request: HttpRequest, { page, identify, limit = Infinity }: Paging<T>): Promise<T[]> {
    const items = new Map<string | number, T>();
    let query: HttpRequest["query"] = { ...request.query, per_page: Math.min(limit, PAGE_SIZE) };
    for (let count = 0; count < MAX_PAGES; count++) {
      const reply = await send({ ...request, query });
      if (reply.status >= 300) return [];
      for (const item of api.parse(request, reply, page)) items.set(identify(item), item);
      query = linked(reply, "next");
      if (!query || items.size >= limit) return [...items.values()].slice(0, limit);
    }
    throw tooManyPages(webUrl, request.path);
  }

  return {
    ...api,
    list,
    graphql: (schema, query, variables) => {
      const json = { query, variables };
      const request = { method: "POST", path: "/graphql", json, repeatable: true } as const;
      return api.json({ ...request, timeoutMs: QUERY_TIMEOUT_MS }, schema);
    },
    lastReplyAt: () => lastReplyAt,
  };
}

/** The paging of a list whose items have an `id`, as most of GitLab's do. */
export function byId<T extends { id: string | number }>(item: z.ZodType<T>): Paging<T> {
  return { page: item.array(), identify: ({ id }) => id };
}

const access = z.object({ access_level: z.number() }).nullish();

export const descriptionReply = z.object({
  id: z.number(),
  path_with_namespace: z.string(),
  visibility: z.string().nullish(),
  repository_access_level: z.string().nullish(),
  archived: z.boolean(),
  // The next two are left out for an account that may not read the code.
  empty_repo: z.boolean().optional(),
  default_branch: z.string().nullish(),
  issues_enabled: z.boolean(),
  permissions: z.object({ project_access: access, group_access: access }).optional(),
});

const memberReply = z.object({
  id: z.number(),
  username: z.string(),
  state: z.string(),
  access_level: z.number(),
  membership_state: z.string().optional(),
});

export interface GitlabProject {
  name: string;
  api: GitlabApi;
  /** Its settings, asked for once. */
  describe(): Promise<z.infer<typeof descriptionReply>>;
  /** Direct, inherited and those of invited groups, each at their highest level. Asked for once. */
  members(): Promise<z.infer<typeof memberReply>[]>;
  /** `/v4/projects/ID`. Not by its path: GitLab refuses a write to the old path of a project that has moved. */
  root(): Promise<string>;
}

export function isNamespacePath(path: string): boolean {
  return /^[\w./-]+$/.test(path) && isPlainPath(path);
}

export function openProject(options: ForgeOptions): GitlabProject {
  const name = options.repo;
  if (!isNamespacePath(name) || !name.includes("/")) {
    throw new InputError("The repository must be written as its full path, such as acme/shop or acme/web/shop.");
  }
  const api = gitlabApi(options);

  const describe = onceUnlessFailed(async () => {
    const found = await api.find({ path: `/v4/projects/${encodeURIComponent(name)}` }, descriptionReply);
    if (found) return found;
    throw new PermanentError(
      `${api.webUrl} has no project ${name} that the token can see. Check the path and the account's access.`,
    );
  });

  const root = async (): Promise<string> => `/v4/projects/${(await describe()).id}`;
  const members = onceUnlessFailed(async () => api.list({ path: `${await root()}/members/all` }, byId(memberReply)));
  return { name, api, root, describe, members };
}
