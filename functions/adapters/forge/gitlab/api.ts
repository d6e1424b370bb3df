import type { Readable } from "node:stream";
import { createRequesterFn, type RequestOptions, type ResourceOptions } from "@gitbeaker/requester-utils";
import * as z from "zod";
import { SECOND } from "../../../base/clock.ts";
import { HttpRefusal, type HttpReply, type HttpRequest, httpClient } from "../../../base/http.ts";
import { type Connection, cleanToken, MAX_PAGES, parseAddress, replyReader } from "../common/connection.ts";
import { isRefusal, MissingScopeError, tooManyPages } from "../common/faults.ts";
import { DoubtfulWriteError } from "../forge.ts";

/** The most that GitLab allows. */
export const PAGE_SIZE = 100;
/** GitLab works on a query for 30 seconds, and only then says that it ran out of time. */
const QUERY_TIMEOUT_MS = 60 * SECOND;

/** What a Gitbeaker resource is constructed with. */
export interface Via {
  requesterFn: ReturnType<typeof createRequesterFn>;
  queryTimeout: null;
  rateLimits: Record<string, never>;
}

/** One Gitbeaker call, such as `(via) => new Issues(via).all(…)`. A list follows its pages. */
export type Call = (via: Via) => Promise<unknown>;

export interface CallOptions extends Pick<HttpRequest, "repeatable" | "maxBytes"> {
  /** The reply is a Buffer, and not JSON. */
  raw?: boolean;
}

export interface GitlabApi {
  webUrl: string;
  call<T>(schema: z.ZodType<T>, call: Call, options?: CallOptions): Promise<T>;
  /** Undefined when GitLab answers 404. */
  find<T>(schema: z.ZodType<T>, call: Call, options?: CallOptions): Promise<T | undefined>;
  /** Gitbeaker's own streams need its own requester. The path begins with `/v4`. */
  stream(request: HttpRequest): Promise<Readable>;
  /** By GitLab's clock, when it last answered. */
  lastReplyAt(): number | undefined;
  /** A query, never a mutation: it is retried. Gitbeaker has no GraphQL client. */
  graphql<T>(schema: z.ZodType<T>, query: string, variables: Record<string, unknown>): Promise<T>;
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

const METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"] as const;

function toRequest(endpoint: string, { method, prefixUrl = "", searchParams, body }: RequestOptions): HttpRequest {
  // Some resources keep the start of their path, such as `projects`, in the prefix.
  const start = prefixUrl.replace(/^.*\/api\/v4|\/$/g, "");
  return {
    method: METHODS.find((known) => known === method),
    path: `/v4${start}/${endpoint}`,
    query: Object.fromEntries(new URLSearchParams(searchParams)),
    json: typeof body === "string" ? JSON.parse(body) : undefined,
  };
}

export function gitlabApi({ url, token, ...rest }: Connection): GitlabApi {
  const webUrl = webUrlOf(url);
  const credentials = { authorization: `Bearer ${cleanToken(token)}` };
  const http = httpClient({ ...rest, baseUrl: `${webUrl}/api`, credentials, DoubtfulWrite: DoubtfulWriteError });
  const { decode, check, parse } = replyReader(webUrl, "GitLab");
  let lastReplyAt: number | undefined;

  async function send(request: HttpRequest): Promise<HttpReply> {
    const reply = await http.send(request).catch((error) => explainRefusal(error, webUrl));
    lastReplyAt = Date.parse(reply.headers.get("date") ?? "") || undefined;
    return reply;
  }

  // Gitbeaker's own requester sends a write again after a 502, and lets fetch carry the token through redirects.
  async function call<T>(schema: z.ZodType<T>, make: Call, { raw, ...options }: CallOptions = {}): Promise<T> {
    let request: HttpRequest = { path: "" };
    let pages = 0;
    const requesterFn = createRequesterFn(
      async (_resource: ResourceOptions, given: RequestOptions) => given,
      async (endpoint, given = {}) => {
        request = { ...toRequest(endpoint, given), ...options };
        if (++pages > MAX_PAGES) {
          throw tooManyPages(webUrl, endpoint);
        }
        const reply = await send(request);
        const body = raw ? reply.body : decode(request, reply);
        if (pages > 1) check(request, body, z.array(z.unknown()));
        return { body, status: reply.status, headers: Object.fromEntries(reply.headers) };
      },
    );
    const value = await make({ requesterFn, queryTimeout: null, rateLimits: {} });
    return check(request, value, schema);
  }

  return {
    webUrl,
    call,
    lastReplyAt: () => lastReplyAt,
    stream: (request) => http.stream(request).catch((error) => explainRefusal(error, webUrl)),
    find: (schema, make, options) =>
      call(schema, make, options).catch((error) => {
        if (isRefusal(error, 404)) return undefined;
        throw error;
      }),
    graphql: async (schema, query, variables) => {
      const request = { method: "POST", path: "/graphql", json: { query, variables }, repeatable: true } as const;
      return parse(request, await send({ ...request, timeoutMs: QUERY_TIMEOUT_MS }), schema);
    },
  };
}

/** Items move between pages when something is added meanwhile. */
export function distinctInOrder<T>(items: readonly T[], idOf: (item: T) => number): T[] {
  return [...new Map(items.map((item) => [idOf(item), item])).values()].sort((a, b) => idOf(a) - idOf(b));
}
