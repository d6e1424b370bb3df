import type { Readable } from "node:stream";
import type * as z from "zod";
import { HttpRefusal, type HttpReply, type HttpRequest, httpClient } from "../../../base/http.ts";
import { type Connection, cleanToken, MAX_PAGES, parseAddress, replyReader } from "../common/connection.ts";
import { MissingScopeError, tooManyPages } from "../common/faults.ts";
import { DoubtfulWriteError } from "../forge.ts";

export const PAGE_SIZE = 50;

export interface GiteaApi {
  webUrl: string;
  send(request: HttpRequest): Promise<HttpReply>;
  stream(request: HttpRequest): Promise<Readable>;
  json<T>(request: HttpRequest, schema: z.ZodType<T>): Promise<T>;
  /** Undefined when the forge answers 404, or a status in `accept`. */
  find<T>(request: HttpRequest, schema: z.ZodType<T>): Promise<T | undefined>;
  /** Every page, or the first `limit` items. Empty when the forge answers a status in `accept`. */
  list<T>(request: HttpRequest, paging: Paging<T>): Promise<T[]>;
  count(request: HttpRequest): Promise<number | undefined>;
}

export interface Paging<T> {
  page: z.ZodType<T[]>;
  /** Items move between pages when something is added meanwhile, and some lists ignore paging. */
  identify(item: T): string | number;
  limit?: number;
  /** Its `X-Total-Count` counts only the page. */
  uncounted?: boolean;
}

function webUrlOf(url: string): string {
  const { origin, pathname } = parseAddress(url, "https://codeberg.org");
  return origin + pathname.replace(/\/api\/v1(\/.*)?$|\/+$/, "");
}

function totalOf({ headers }: HttpReply): number | undefined {
  const total = headers.get("x-total-count");
  return total && /^\d+$/.test(total) ? Number(total) : undefined;
}

function explainRefusal(error: unknown, webUrl: string): never {
  if (!(error instanceof HttpRefusal)) throw error;
  const scope = /required(?: scope\(s\))?[=:] ?\[([\w:]+)/.exec(error.message)?.[1];
  if (error.status === 401) {
    throw new HttpRefusal(
      `${webUrl} rejected the forge token. Make a new one under Settings, Applications.`,
      error.reply,
    );
  }
  if (!scope) throw error;
  throw new MissingScopeError(`The forge token lacks the ${scope} scope. Make one that has it at ${webUrl}.`);
}

/** An empty token makes anonymous requests. */
export function giteaApi({ url, token, ...rest }: Connection): GiteaApi {
  const webUrl = webUrlOf(url);
  const credentials = token.trim() ? { authorization: `token ${cleanToken(token)}` } : undefined;
  const http = httpClient({ ...rest, baseUrl: `${webUrl}/api/v1`, credentials, DoubtfulWrite: DoubtfulWriteError });
  const send: GiteaApi["send"] = (request) => http.send(request).catch((error) => explainRefusal(error, webUrl));

  const { parse } = replyReader(webUrl, "Gitea");

  async function list<T>(request: HttpRequest, paging: Paging<T>): Promise<T[]> {
    const { page: schema, identify, limit = Infinity, uncounted } = paging;
    const items = new Map<string | number, T>();
    for (let page = 1; page <= MAX_PAGES; page++) {
      const reply = await send({ ...request, query: { ...request.query, page, limit: Math.min(limit, PAGE_SIZE) } });
      if (reply.status >= 300) return [...items.values()];
      const before = items.size;
      for (const item of parse(request, reply, schema)) items.set(identify(item), item);
      const total = uncounted ? undefined : totalOf(reply);
      // A short page does not end a list: a server may be set to a smaller page size.
      if (items.size === before || items.size >= Math.min(limit, total ?? Infinity)) {
        return [...items.values()].slice(0, limit);
      }
    }
    throw tooManyPages(webUrl, request.path);
  }

  return {
    webUrl,
    send,
    list,
    stream: (request) => http.stream(request).catch((error) => explainRefusal(error, webUrl)),
    json: async (request, schema) => parse(request, await send(request), schema),
    find: async (request, schema) => {
      const reply = await send({ ...request, accept: [404, ...(request.accept ?? [])] });
      return reply.status >= 300 ? undefined : parse(request, reply, schema);
    },
    count: async (request) => totalOf(await send({ ...request, query: { ...request.query, page: 1, limit: 1 } })),
  };
}
