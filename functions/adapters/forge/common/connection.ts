import type * as z from "zod";
import type { Clock } from "../../../base/clock.ts";
import { InputError } from "../../../base/errors.ts";
import type { Log } from "../../../base/log.ts";
import type { Redactor } from "../../../base/redact.ts";

/** Small things that save requests later, by name. Any may be lost at any time, and neither call fails. */
export interface ForgeCache {
  get<T>(name: string, schema: z.ZodType<T>): Promise<T | undefined>;
  put(name: string, value: object): Promise<void>;
}

export interface Connection {
  /** The address of the forge, or of its API. */
  url: string;
  /** On GitHub it may also be an App's id followed by its private key. */
  token: string;
  clock: Clock;
  log: Log;
  signal?: AbortSignal;
  /** The address of GitHub's API, where it is not to be worked out from `url`. */
  apiUrl?: string;
  /** Is told of each token that a back end obtains for itself. */
  redactor?: Redactor;
  cache?: ForgeCache;
}

export interface ForgeOptions extends Connection {
  /** `owner/name`. On GitLab, with any subgroups between the two. */
  repo: string;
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
