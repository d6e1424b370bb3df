import * as z from "zod";
import type { HttpReply, HttpRequest } from "../../../base/http.ts";
import { tryParseJson } from "../../../base/schema.ts";
import { linked, MAX_PAGES, type Paging } from "../common/api.ts";
import type { ForgeCache } from "../common/connection.ts";
import { tooManyPages } from "../common/faults.ts";
import type { GithubApi, GithubCall, GithubRoute, RouteSchema } from "./api.ts";

const PAGE_SIZE = 100;
const MAX_REMEMBERED_PAGES = 32;

export const keptPageSchema = z.object({
  schemaVersion: z.literal(1),
  request: z.string(),
  etag: z.string().regex(/^[ -~]+$/),
  items: z.array(z.unknown()),
});

export interface Keep {
  /** In the cache, which holds one page of each name. */
  name: string;
  /** Leaves only the fields that Goblin reads. A page that does not fit is not kept. */
  fields: z.ZodType<unknown[]>;
}

/** Pages that can be asked for conditionally: in memory and, with `keep`, in the cache. */
interface KnownPages {
  find(request: string, keep: Keep | undefined): Promise<HttpReply | undefined>;
  note(request: string, reply: HttpReply, keep: Keep | undefined): Promise<void>;
}

function knownPages(cache: ForgeCache | undefined): KnownPages {
  const remembered = new Map<string, HttpReply>();

  return {
    async find(request, keep) {
      if (remembered.has(request) || !keep) return remembered.get(request);
      const kept = await cache?.get(keep.name, keptPageSchema);
      if (kept?.request !== request || !keep.fields.safeParse(kept.items).success) return undefined;
      return { status: 200, headers: new Headers({ etag: kept.etag }), body: Buffer.from(JSON.stringify(kept.items)) };
    },
    async note(request, reply, keep) {
      if (!remembered.has(request) && remembered.size === MAX_REMEMBERED_PAGES) remembered.clear();
      remembered.set(request, reply);
      const etag = reply.headers.get("etag");
      if (!cache || !keep || !etag) return;
      const items = tryParseJson(reply.body.toString(), keep.fields);
      if (items) await cache.put(keep.name, { schemaVersion: 1, request, etag, items });
    },
  };
}

interface GithubPaging<T> extends Omit<Paging<T>, "page"> {
  /** The `since` that continues the list after an item. GitHub limits how deep page numbers go, but not this. */
  resume?(last: T): string;
  /** For a list that later steps and polls ask for again, if it fits one page. */
  keep?: Keep | undefined;
}

/** Every page, or the first `limit` items. Empty when GitHub answers a status in `accept`. */
export type Lister = <R extends GithubRoute, S extends z.ZodType<unknown[]>>(
  call: GithubCall<R>,
  page: RouteSchema<R, S>,
  paging: GithubPaging<z.output<S>[number]>,
) => Promise<z.output<S>[number][]>;

export function lister(api: GithubApi, cache?: ForgeCache): Lister {
  // A page that has not changed is answered 304, which costs nothing of the rate limit.
  const pages = knownPages(cache);

  return async (call, schema, { identify, limit = Infinity, resume, keep }) => {
    const first = api.request(call);
    const size = Math.min(limit, PAGE_SIZE);
    const items = new Map<string | number, z.output<typeof schema>[number]>();
    let query: NonNullable<HttpRequest["query"]> = { per_page: size };
    for (let count = 0; count < MAX_PAGES; count++) {
      const key = JSON.stringify([api.webUrl + first.path, query]);
      const kept = count === 0 ? keep : undefined;
      const known = await pages.find(key, kept);
      const etag = known?.headers.get("etag");
      const conditional = etag ? { headers: { "if-none-match": etag }, accept: [304, ...(first.accept ?? [])] } : {};
      const answer = await api.exchange({ ...first, query, ...conditional });
      const reply = answer.status === 304 && known ? known : answer;
      if (reply.status >= 300 && count === 0) return [];
      const page = api.parse(first, reply, schema);
      for (const item of page) items.set(identify(item), item);

      const next = linked(reply, "next");
      const isNews = reply.headers.get("etag") !== etag;
      // A full page stays the same when another grows behind it.
      if (!next && page.length < size) await pages.note(key, reply, isNews ? kept : undefined);
      const last = page.at(-1);
      if (!next || last === undefined || items.size >= limit) return [...items.values()].slice(0, limit);
      const since = resume?.(last);
      query = since && since !== query.since ? { per_page: size, since } : next;
    }
    throw tooManyPages(api.webUrl, first.path);
  };
}
