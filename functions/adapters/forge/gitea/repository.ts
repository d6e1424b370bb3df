import * as z from "zod";
import { InputError, PermanentError } from "../../../base/errors.ts";
import { type Http, HttpRefusal, type HttpReply, type HttpRequest } from "../../../base/http.ts";
import { onceUnlessFailed } from "../../../base/once.ts";
import { type ForgeApi, forgeApi, forgeHttp, MAX_PAGES, type Paging } from "../common/api.ts";
import { type Connection, cleanToken, type ForgeOptions, parseAddress } from "../common/connection.ts";
import { MissingScopeError, tooManyPages } from "../common/faults.ts";
import { isPlainPath } from "../common/parts.ts";
import { account, listOf } from "./replies.ts";

export const PAGE_SIZE = 50;

interface GiteaApi extends ForgeApi {
  /** Every page, or the first `limit` items. Empty when the forge answers a status in `accept`. */
  list<T>(request: HttpRequest, paging: GiteaPaging<T>): Promise<T[]>;
  count(request: HttpRequest): Promise<number | undefined>;
}

interface GiteaPaging<T> extends Paging<T> {
  /** Its `X-Total-Count` counts only the page. */
  uncounted?: boolean;
}

/** The paging of a list whose items have an `id`, as most of Gitea's do. */
export function byId<T extends { id: string | number }>(item: z.ZodType<T>): Paging<T> {
  return { page: listOf(item), identify: ({ id }) => id };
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
export function giteaApi(site: Connection): GiteaApi {
  const { origin, pathname } = parseAddress(site.url, "https://codeberg.org");
  const webUrl = origin + pathname.replace(/\/api\/v1(\/.*)?$|\/+$/, "");
  const http = forgeHttp(`${webUrl}/api/v1`, site.token.trim() && `token ${cleanToken(site.token)}`, site);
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

export const descriptionReply = z.object({
  id: z.number(),
  full_name: z.string(),
  owner: account.extend({ visibility: z.string().optional() }),
  private: z.boolean().nullish(),
  permissions: z.object({ admin: z.boolean() }).nullish(),
  empty: z.boolean(),
  archived: z.boolean(),
  has_issues: z.boolean(),
  has_actions: z.boolean().optional(),
  external_tracker: z.object({}).nullish(),
  default_branch: z.string(),
});

export interface GiteaRepository {
  options: ForgeOptions;
  name: string;
  api: GiteaApi;
  /** `/repos/owner/name` */
  root: string;
  /** Its settings, asked for once. */
  describe(): Promise<z.infer<typeof descriptionReply>>;
}

export function openRepository(options: ForgeOptions): GiteaRepository {
  const name = options.repo;
  if (!/^[\w.-]+\/[\w.-]+$/.test(name) || !isPlainPath(name)) {
    throw new InputError("The repository must be written as owner/name, such as acme/shop.");
  }
  const api = giteaApi(options);
  const root = `/repos/${name}`;
  const describe = onceUnlessFailed(async () => {
    const found = await api.find({ path: root }, descriptionReply);
    if (found) return found;
    throw new PermanentError(
      `${api.webUrl} has no repository ${name} that the token can see. Check the name and the account's access.`,
    );
  });
  return { options, name, api, root, describe };
}
