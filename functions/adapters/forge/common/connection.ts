import * as z from "zod";
import type { Clock } from "../../../base/clock.ts";
import { InputError, PermanentError } from "../../../base/errors.ts";
import type { HttpReply, HttpRequest } from "../../../base/http.ts";
import type { Log } from "../../../base/log.ts";
import { firstFault } from "../../../base/schema.ts";
import { withUnixLineEnds } from "../../../base/text.ts";
import { DoubtfulWriteError } from "../forge.ts";

/** Of one list. */
export const MAX_PAGES = 4000;

/** Small things that save requests later, by name. Any may be lost at any time, and neither call fails. */
export interface ForgeCache {
  get<T>(name: string, schema: z.ZodType<T>): Promise<T | undefined>;
  put(name: string, value: object): Promise<void>;
}

export interface Connection {
  /** The address of the forge, or of its API. */
  url: string;
  token: string;
  clock: Clock;
  log: Log;
  signal?: AbortSignal;
}

export function parseAddress(address: string, example: string): URL {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
  throw new InputError(`The forge's address must look like ${example}, with no name or password in it.`);
}

export function cleanToken(token: string): string {
  if (/^[!-~]+$/.test(token.trim())) return token.trim();
  throw new InputError("The forge token is empty, or holds a space or a character that no token has. Copy it again.");
}

export const time = z.iso.datetime({ offset: true }).transform((value) => new Date(value).toISOString());
export const text = z
  .string()
  .nullish()
  .transform((value) => withUnixLineEnds(value ?? ""));

/** Each throws when a reply is not as the forge gives it. After a write, that write is in doubt. */
export interface ReplyReader {
  decode(request: HttpRequest, reply: HttpReply): ReturnType<typeof JSON.parse>;
  check<S extends z.ZodType>(request: HttpRequest, value: unknown, schema: S): z.output<S>;
  parse<S extends z.ZodType>(request: HttpRequest, reply: HttpReply, schema: S): z.output<S>;
}

/** `maker` is the name of the software that should be at `webUrl`. */
export function replyReader(webUrl: string, maker: string): ReplyReader {
  function misfit({ method = "GET", path, repeatable }: HttpRequest, fault: string): Error {
    const message = `${webUrl} did not answer ${method} ${path} as ${maker} does (${fault}). Check the forge's address.`;
    return method === "GET" || repeatable ? new PermanentError(message) : new DoubtfulWriteError(message);
  }

  const decode: ReplyReader["decode"] = (request, reply) => {
    try {
      return JSON.parse(reply.body.toString());
    } catch {
      throw misfit(request, "not JSON");
    }
  };

  const check: ReplyReader["check"] = (request, value, schema) => {
    const parsed = schema.safeParse(value);
    if (parsed.success) return parsed.data;
    throw misfit(request, firstFault(parsed.error));
  };

  return { decode, check, parse: (request, reply, schema) => check(request, decode(request, reply), schema) };
}
