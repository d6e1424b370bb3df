import type { Middleware } from "@anthropic-ai/sdk";
import { codeOf, messageOf } from "../base/errors.ts";
import { isOutOfMoney, LOST_STATUSES } from "./explain.ts";

const CONNECTING_CALLS: readonly unknown[] = ["getaddrinfo", "connect"];
const CONNECTING_CODES = /CONNECT_TIMEOUT|CERT|^UNABLE_TO_|^ERR_TLS_|HANDSHAKE|WRONG_VERSION_NUMBER|PACKET_LENGTH/;
const CONNECTING_WORDS = /^bad port$|before secure TLS connection was established/;

export const TIMED_OUT = "it timed out";

/** Watches the attempts at one request, and lets the SDK repeat only those that cost nothing and may work later. */
export class Attempts {
  /** True of the newest attempt. No earlier one was billed, or it would not have been repeated. */
  mayBeBilled = false;
  /** A stream that pings goes on doing so while the model thinks, so its silence is a fault. */
  wasPinged = false;

  readonly watch: Middleware = async (request, next, { parse }) => {
    this.mayBeBilled = true;
    const response = await next(request).catch((error: unknown) => {
      this.mayBeBilled = !neverConnected(error);
      // The SDK repeats any error that came from fetch, or that has such a cause.
      throw this.mayBeBilled ? new Error(whyLost(error)) : error;
    });
    if (response.ok) return new Response(response.body?.pipeThrough(this.#pingListener()), response);
    this.mayBeBilled = LOST_STATUSES.includes(response.status);
    const isFinal = this.mayBeBilled || isOutOfMoney(response.status, await parse(response).catch(() => undefined));
    if (!isFinal) return response;
    const headers = new Headers(response.headers);
    headers.set("x-should-retry", "false");
    return new Response(response.body, { status: response.status, headers });
  };

  /** The SDK passes no ping on. */
  #pingListener(): TransformStream<Uint8Array, Uint8Array> {
    return new TransformStream({
      transform: (chunk, controller) => {
        this.wasPinged ||= Buffer.from(chunk).includes("event: ping");
        controller.enqueue(chunk);
      },
    });
  }
}

function neverConnected(error: unknown): boolean {
  if (error instanceof AggregateError) return error.errors.every(neverConnected);
  if (!(error instanceof Error)) return false;
  return (
    ("syscall" in error && CONNECTING_CALLS.includes(error.syscall)) ||
    CONNECTING_CODES.test(codeOf(error) ?? "") ||
    CONNECTING_WORDS.test(error.message) ||
    neverConnected(error.cause)
  );
}

function whyLost(error: unknown): string {
  if (error instanceof Error && error.name === "AbortError") return TIMED_OUT;
  return messageOf(error instanceof Error && error.cause ? error.cause : error);
}
