import * as z from "zod";
import { type Clock, SECOND } from "../../base/clock.ts";
import { httpClient } from "../../base/http.ts";
import type { Log } from "../../base/log.ts";
import { tryParseJson } from "../../base/schema.ts";
import { type Notice, type NoticeLine, type Notifier, plainText } from "./notifier.ts";

/** For one message, retries included. */
const MATRIX_TIMEOUT_MS = 30 * SECOND;
const STATE_TIMEOUT_MS = 10 * SECOND;

/** A `restricted` room admits the members of a space, which may itself be open to all. */
const closedRulesSchema = z.object({ join_rule: z.enum(["invite", "knock", "private"]) });
const closedHistorySchema = z.object({ history_visibility: z.enum(["shared", "invited", "joined"]) });

/** Before version 1.10 of the specification, this was a server's only way to say how long to wait. */
const rateLimitSchema = z.object({ retry_after_ms: z.number().nonnegative() });
const waitMsIn = (body: string): number | undefined => tryParseJson(body, rateLimitSchema)?.retry_after_ms;

export interface MatrixRoom {
  homeserver: string;
  roomId: string;
}

function escaped(text: string): string {
  return text.replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

function item({ text, url }: NoticeLine): string {
  return `<li>${url && /^https?:\/\//.test(url) ? `<a href="${escaped(url)}">${escaped(text)}</a>` : escaped(text)}</li>`;
}

function contentOf(notice: Notice): object {
  // A server that predates `m.mentions` alerts everyone when it reads this word.
  const quiet = (text: string): string => text.replace(/@(?=room)/gi, "@\u2060");
  return {
    // Default push rules silence an `m.notice`.
    msgtype: notice.isTrouble ? "m.text" : "m.notice",
    body: quiet(plainText(notice)),
    format: "org.matrix.custom.html",
    formatted_body: quiet(`<b>${escaped(notice.headline)}</b><ul>${notice.lines.map(item).join("")}</ul>`),
    "m.mentions": {},
  };
}

/** The notice's id is the transaction's, so a request that is sent again makes no second message. */
export function matrixNotifier(options: MatrixRoom & { token: string; clock: Clock; log: Log }): Notifier {
  const { homeserver, roomId, token, clock, log } = options;
  const credentials = { authorization: `Bearer ${token}` };
  const room = `/_matrix/client/v3/rooms/${encodeURIComponent(roomId)}`;
  const client = (ms: number): ReturnType<typeof httpClient> =>
    httpClient({ baseUrl: homeserver, credentials, clock, log, signal: AbortSignal.timeout(ms), waitMsIn });

  async function hasState(type: string, schema: z.ZodType): Promise<boolean> {
    const reply = await client(STATE_TIMEOUT_MS)
      .send({ path: `${room}/state/${type}/` })
      .catch(() => undefined);
    return tryParseJson(reply?.body.toString() ?? "", schema) !== undefined;
  }

  return {
    async isClosed() {
      const answers = await Promise.all([
        hasState("m.room.join_rules", closedRulesSchema),
        hasState("m.room.history_visibility", closedHistorySchema),
      ]);
      return answers.every(Boolean);
    },
    async send(notice) {
      await client(MATRIX_TIMEOUT_MS).send({
        method: "PUT",
        path: `${room}/send/m.room.message/${encodeURIComponent(notice.id)}`,
        json: contentOf(notice),
        repeatable: true,
      });
    },
  };
}
