import * as z from "zod";
import { type Clock, SECOND } from "../../base/clock.ts";
import { PermanentError } from "../../base/errors.ts";
import { type HttpRequest, httpClient } from "../../base/http.ts";
import { type Log, silentLog } from "../../base/log.ts";
import { tryParseJson } from "../../base/schema.ts";
import { type Advisory, advisoryOf, OsvRecord } from "./osv-record.ts";

export interface PackageVersion {
  /** As OSV spells it: npm, PyPI, crates.io, Go, RubyGems, Packagist. */
  ecosystem: string;
  name: string;
  version: string;
}

/** Both methods throw when the database cannot be asked: silence is never "no vulnerabilities". */
export interface VulnerabilityDatabase {
  /** For each package, in order, the ids of the advisories that affect it. */
  affecting(packages: readonly PackageVersion[], signal?: AbortSignal): Promise<string[][]>;
  advisory(id: string, signal?: AbortSignal): Promise<Advisory>;
}

const OSV_URL = "https://api.osv.dev";
/** OSV's own limit. */
const MAX_BATCH = 1000;
const MAX_PAGES = 20;
// A large batch is slow to answer.
const TIMEOUT = 45 * SECOND;

const batchSchema = z.object({
  results: z.array(
    z.object({ vulns: z.array(z.object({ id: z.string() })).default([]), next_page_token: z.string().optional() }),
  ),
});

export function osvDatabase(options: { url?: string | undefined; clock: Clock; log?: Log }): VulnerabilityDatabase {
  const { url = OSV_URL, clock, log = silentLog } = options;

  async function ask<T>(request: HttpRequest, schema: z.ZodType<T>, signal?: AbortSignal): Promise<T> {
    const http = httpClient({ baseUrl: url.replace(/\/+$/, ""), clock, log, signal, timeoutMs: TIMEOUT });
    const reply = tryParseJson((await http.send(request)).body.toString(), schema);
    if (reply === undefined) throw new PermanentError(`${url} answered ${request.path}, but not as OSV does.`);
    return reply;
  }

  async function askBatch(packages: readonly PackageVersion[], signal?: AbortSignal): Promise<string[][]> {
    const all = packages.map(({ ecosystem, name, version }) => ({
      query: { package: { ecosystem, name }, version },
      ids: new Set<string>(),
      token: "",
    }));
    let open = all;
    for (let page = 1; open.length > 0; page++) {
      if (page > MAX_PAGES) throw new PermanentError(`OSV's answer did not end after ${MAX_PAGES} pages.`);
      const queries = open.map(({ query, token }) => (token ? { ...query, page_token: token } : query));
      const request = { method: "POST", path: "/v1/querybatch", json: { queries }, repeatable: true } as const;
      const { results } = await ask(request, batchSchema, signal);
      if (results.length !== open.length) {
        throw new PermanentError(`OSV answered ${results.length} of ${open.length} queries.`);
      }
      for (const [index, item] of open.entries()) {
        for (const { id } of results[index]?.vulns ?? []) item.ids.add(id);
        item.token = results[index]?.next_page_token ?? "";
      }
      open = open.filter(({ token }) => token !== "");
    }
    return all.map(({ ids }) => [...ids]);
  }

  return {
    async affecting(packages, signal) {
      const ids: string[][] = [];
      for (let start = 0; start < packages.length; start += MAX_BATCH) {
        ids.push(...(await askBatch(packages.slice(start, start + MAX_BATCH), signal)));
      }
      return ids;
    },
    advisory: async (id, signal) =>
      advisoryOf(await ask({ path: `/v1/vulns/${encodeURIComponent(id)}` }, OsvRecord, signal)),
  };
}
