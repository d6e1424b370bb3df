import { type Http, HttpRefusal, type HttpReply, type HttpRequest, httpClient } from "../../../base/http.ts";
import { type ForgeApi, forgeApi, MAX_PAGES, type Paging } from "../common/api.ts";
import { type Connection, cleanToken, parseAddress } from "../common/connection.ts";
import { MissingScopeError, tooManyPages } from "../common/faults.ts";
import { DoubtfulWriteError } from "../forge.ts";

export const PAGE_SIZE = 50;

export interface GiteaApi extends ForgeApi {
  /** Every page, or the first `limit` items. Empty when the forge answers a status in `accept`. */
  list<T>(request: HttpRequest, paging: GiteaPaging<T>): Promise<T[]>;
  count(request: HttpRequest): Promise<number | undefined>;
}

export interface GiteaPaging<T> extends Paging<T> {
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
export function giteaApi({ url, token, clock, log, signal }: Connection): GiteaApi {
  const webUrl = webUrlOf(url);
  const credentials = token.trim() ? { authorization: `token ${cleanToken(token)}` } : undefined;
  const baseUrl = `${webUrl}/api/v1`;
  const http = httpClient({ baseUrl, credentials, clock, log, signal, DoubtfulWrite: DoubtfulWriteError });
  const send: Http["send"] = (request) => http.send(request).catch((error) => explainRefusal(error, webUrl));
  const stream: Http["stream"] = (request) => http.stream(request).catch((error) => explainRefusal(error, webUrl));
  const api = forgeApi({ send, stream }, webUrl, "Gitea");

  async function list<T>(request: HttpRequest, paging: GiteaPaging<T>): Promise<T[]> {
    const { page: schema, identify, limit = Infinity, uncounted } = paging;
    const items = new Map<string | number, T>();
    for (let page = 1; page <= MAX_PAGES; page++) {
      const reply = await send({ ...request, query: { ...request.query, page, limit: Math.min(limit, PAGE_SIZE) } });
      if (reply.status >= 300) return [...items.values()];
      const before = items.size;
      for (const item of api.parse(request, reply, schema)) items.set(identify(item), item);
      const total = uncounted ? undefined : totalOf(reply);
      // A short page does not end a list, since a server may be set to a smaller page size. Some lists ignore paging.
      if (items.size === before || items.size >= Math.min(limit, total ?? Infinity)) {
        return [...items.values()].slice(0, limit);
      }
    }
    throw tooManyPages(webUrl, request.path);
  }

  return {
    ...api,
    list,
    count: async (request) => totalOf(await send({ ...request, query: { ...request.query, page: 1, limit: 1 } })),
  };
}
