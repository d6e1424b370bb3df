import { json } from "node:stream/consumers";
import { serve } from "../support/server.ts";

const STATE = /^\/_matrix\/client\/v3\/rooms\/[^/]+\/state\/([^/]+)\/$/;
const SEND = /^\/_matrix\/client\/v3\/rooms\/([^/]+)\/send\/m\.room\.message\/([^/]+)$/;

/** A homeserver with one room, which stores a transaction once. `faults` are statuses to answer after storing. */
export async function startMatrix() {
  const room = { MATRIX_ROOM_ID: "!ops/1:matrix.example", MATRIX_TOKEN: "syt_matrix_token_value" };
  const events = new Map<string, Record<string, string>>();
  const faults: number[] = [];
  const limits: number[] = [];
  const state: Record<string, object | undefined> = {
    "m.room.join_rules": { join_rule: "invite" },
    "m.room.history_visibility": { history_visibility: "shared" },
  };
  const server = await serve(async (request, response) => {
    if (request.method === "GET") {
      const content = state[STATE.exec(request.url ?? "")?.[1] ?? ""];
      return response.writeHead(content ? 200 : 404).end(JSON.stringify(content ?? { errcode: "M_NOT_FOUND" }));
    }
    const [, roomId = "", transaction = ""] = SEND.exec(request.url ?? "") ?? [];
    const content = Object(await json(request));
    if (request.headers.authorization !== `Bearer ${room.MATRIX_TOKEN}`) {
      return response.writeHead(401).end('{"errcode":"M_UNKNOWN_TOKEN"}');
    }
    if (request.method !== "PUT" || decodeURIComponent(roomId) !== room.MATRIX_ROOM_ID) {
      return response.writeHead(403).end('{"errcode":"M_FORBIDDEN"}');
    }
    const retry_after_ms = limits.shift();
    if (retry_after_ms)
      return response.writeHead(429).end(JSON.stringify({ errcode: "M_LIMIT_EXCEEDED", retry_after_ms }));
    if (!events.has(transaction)) events.set(transaction, content);
    response.writeHead(faults.shift() ?? 200).end('{"event_id":"$1"}');
  });
  return {
    env: { ...room, MATRIX_HOMESERVER: server.url },
    faults,
    /** The room's state events by type. It starts as one for invited people. */
    state,
    /** Waits to demand, in a 429's body alone, before the next messages are taken. */
    limits,
    /** The messages since the last call. */
    take() {
      const taken = [...events.values()];
      events.clear();
      return taken;
    },
    stop: server.stop,
  };
}
