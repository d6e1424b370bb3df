import * as z from "zod";
import { type Clock, SECOND } from "../../base/clock.ts";
import { PermanentError } from "../../base/errors.ts";
import { HttpRefusal, type HttpReply, type HttpRequest, httpClient, ReplyTooLargeError } from "../../base/http.ts";
import { silentLog } from "../../base/log.ts";
import { Redactor } from "../../base/redact.ts";
import { firstFault, parseJson, tryParseJson } from "../../base/schema.ts";
import { clip, oneLine } from "../../base/text.ts";
import { LostReplyError } from "../reply.ts";

/** For one call, its retries included. */
const RESEARCH_TIMEOUT_MS = 30 * SECOND;
export const MAX_RESEARCH_BYTES = 8 * 2 ** 20;
// A model is waiting and has other sources, so retries are brief, and a request to come back later is its answer.
const RETRY_SPEEDUP = 20;
const BUSY = [429, 503];
/** How Exa says that a question has no answer. */
const UNANSWERABLE = 501;

export interface ServiceOptions {
  /** As messages give it. */
  name: string;
  baseUrl: string;
  key?: { variable: string; headers: Record<string, string> };
  /** A call that may have been billed is not sent again, and throws a `LostReplyError`. */
  isPaid?: boolean;
  clock: Clock;
  timeoutMs?: number | undefined;
}

type ServiceCall<T> = Pick<HttpRequest, "path" | "query" | "json"> & {
  reply: z.ZodType<T>;
  signal: AbortSignal;
};

/** Asks one outside JSON API. It throws a sentence that a model can act on, as an `HttpRefusal` if the API said no. */
export type Service = <T>(call: ServiceCall<T>) => Promise<T>;

export function service(options: ServiceOptions): Service {
  const { name, baseUrl, key, isPaid, clock, timeoutMs = RESEARCH_TIMEOUT_MS } = options;
  const Unanswered = isPaid ? LostReplyError : PermanentError;
  const hurried: Clock = { now: () => clock.now(), sleep: (wait, signal) => clock.sleep(wait / RETRY_SPEEDUP, signal) };

  function refusal(answer: HttpReply): HttpRefusal {
    const redactor = new Redactor();
    for (const word of Object.values(key?.headers ?? {}).flatMap((value) => value.split(" "))) redactor.add(word);
    const reason = clip(oneLine(redactor.redact(tryParseJson(answer.body.toString(), refusalReason) ?? "")), 300);
    const said = `${name} ${complaint(answer.status, key?.variable)} (${answer.status}${reason && `: ${reason}`}).`;
    return new HttpRefusal([401, 402, ...BUSY].includes(answer.status) ? `${said} Use another source.` : said, answer);
  }

  return async ({ reply, signal, ...request }) => {
    const timeout = AbortSignal.timeout(timeoutMs);
    const http = httpClient({
      baseUrl,
      credentials: key?.headers,
      clock: hurried,
      log: silentLog,
      DoubtfulWrite: LostReplyError,
      signal: AbortSignal.any([signal, timeout]),
    });
    const method = request.json === undefined ? "GET" : "POST";
    const answer = await http
      .send({ ...request, method, repeatable: !isPaid, accept: [...BUSY, UNANSWERABLE], maxBytes: MAX_RESEARCH_BYTES })
      .catch((error: unknown) => {
        if (error instanceof HttpRefusal) return error.reply;
        if (timeout.aborted) throw new Unanswered(`${name} did not answer within ${timeoutMs / SECOND} s.`);
        throw error instanceof ReplyTooLargeError ? new Unanswered(error.message) : error;
      });
    const json = parseJson(answer.body.toString());
    if (answer.status >= 300 || errorReason.safeParse(json).success) throw refusal(answer);
    const parsed = reply.safeParse(json);
    if (!parsed.success) throw new Unanswered(`${name} sent an unexpected reply (${firstFault(parsed.error)}).`);
    return parsed.data;
  };
}

// A 403 does not blame the key: Exa sends one for a page that robots.txt bars.
function complaint(status: number, variable = "the request"): string {
  if (BUSY.includes(status)) return "is busy";
  if (status === 401) return `rejected ${variable}`;
  if (status === 402) return `wants payment for ${variable}`;
  return status < 300 ? "sent an error" : "refused the request";
}

const inStatus = z
  .object({ status: z.object({ error_message: z.string() }) })
  .transform(({ status }) => status.error_message);
const inMessage = z.object({ message: z.string() }).transform(({ message }) => message);

/** Shapes that no good reply has, so they mean an error even with a 200. */
const errorReason = z.union([
  z.object({ error: z.union([z.string().min(1), inMessage, inStatus]) }).transform(({ error }) => error),
  inStatus,
  // Beside `data`, X's errors are about single posts.
  z
    .object({ data: z.never().optional(), errors: z.tuple([inMessage], z.unknown()) })
    .transform(({ errors }) => errors[0]),
]);

/** Where the services say why they refused. The whole body is no use: X's opens with the query, echoed in full. */
const refusalReason = z.union([
  errorReason,
  z.object({ detail: z.string() }).transform(({ detail }) => detail),
  inMessage,
]);
