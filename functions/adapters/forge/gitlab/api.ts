import type * as z from "zod";
import { SECOND } from "../../../base/clock.ts";
import { type Http, HttpRefusal, type HttpReply, type HttpRequest, httpClient } from "../../../base/http.ts";
import { type ForgeApi, forgeApi, linked, MAX_PAGES, type Paging } from "../common/api.ts";
import { type Connection, cleanToken, parseAddress } from "../common/connection.ts";
import { isRefusal, MissingScopeError, tooManyPages } from "../common/faults.ts";
import { DoubtfulWriteError } from "../forge.ts";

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

function webUrlOf(url: string): string {
  const { origin, pathname } = parseAddress(url, "https://gitlab.com");
  return origin + pathname.replace(/\/api\/v4(\/.*)?$|\/+$/, "");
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

export function gitlabApi({ url, token, clock, log, signal }: Connection): GitlabApi {
  const webUrl = webUrlOf(url);
  const credentials = { authorization: `Bearer ${cleanToken(token)}` };
  const baseUrl = `${webUrl}/api`;
  const http = httpClient({ baseUrl, credentials, clock, log, signal, DoubtfulWrite: DoubtfulWriteError });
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
      return api.json(
        { method: "POST", path: "/graphql", json, repeatable: true, timeoutMs: QUERY_TIMEOUT_MS },
        schema,
      );
    },
    lastReplyAt: () => lastReplyAt,
  };
}

/** The paging of a list whose items have an `id`, as most of GitLab's do. */
export function byId<T extends { id: string | number }>(item: z.ZodType<T>): Paging<T> {
  return { page: item.array(), identify: ({ id }) => id };
}
