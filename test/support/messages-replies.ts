// Builders for what the Messages stand-in answers. Every reply is synthetic.

export type Block = { type: string; [field: string]: unknown };

/** How a reply travels, where that is not as the API sends it. */
export interface Wire {
  /** As JSON, though a stream was asked for. */
  whole?: true;
  /** Only this many events are sent. Then the connection drops, the stream ends, or this error comes. */
  breaks?: { after: number; by: "drop" | "end" | { type: string; message: string } };
  /** After this many events the test has the stream. If it returns, the rest follows. */
  pauses?: { after: number; for: (send: (event: Block) => void) => Promise<unknown> };
}

export type ScriptedReply =
  | {
      content: Block[];
      stop_reason: string | null;
      stop_details?: unknown;
      usage?: Record<string, unknown>;
      wire?: Wire;
    }
  | { status: number; body: unknown; headers?: Record<string, string> }
  | { hang: true }
  | { drop: true };

export type MessageReply = Extract<ScriptedReply, { content: Block[] }>;

const ERROR_TYPES: Record<number, string> = {
  400: "invalid_request_error",
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  429: "rate_limit_error",
  529: "overloaded_error",
};

export function text(words: string): MessageReply {
  return { content: words === "" ? [] : [{ type: "text", text: words }], stop_reason: "end_turn" };
}

export function json(answer: unknown): MessageReply {
  return text(JSON.stringify(answer));
}

/** A second opinion: `verdicts({ "refund-fault": "keep", "tax-fault": "unsupported" })`. */
export function verdicts(byKey: Record<string, string>): MessageReply {
  const all = Object.entries(byKey).map(([key, verdict]) => ({ key, verdict, reason: `Judged ${verdict}.` }));
  return json({ verdicts: all });
}

/** Several calls in one turn: `toolCalls(["read_file", { path: "a" }], ["search", { pattern: "b" }])`. */
export function toolCalls(...calls: [name: string, input?: unknown][]): MessageReply {
  return { content: calls.map(([name, input = {}]) => ({ type: "tool_use", name, input })), stop_reason: "tool_use" };
}

export function toolCall(name: string, input: unknown = {}): MessageReply {
  return toolCalls([name, input]);
}

/** `stop("max_tokens", '{"summ')` */
export function stop(reason: string, words = ""): MessageReply {
  return { ...text(words), stop_reason: reason };
}

export function refusal(category = "cyber"): MessageReply {
  return { ...stop("refusal"), stop_details: { type: "refusal", category, explanation: null } };
}

/** Asks for a retry after a millisecond, so that the SDK's own retries take no time. */
export function httpError(status: number, message = ERROR_TYPES[status] ?? "Internal server error"): ScriptedReply {
  const body = { type: "error", error: { type: ERROR_TYPES[status] ?? "api_error", message } };
  return { status, body, headers: { "retry-after-ms": "1" } };
}

/** Never answers. */
export function hang(): ScriptedReply {
  return { hang: true };
}

/** Takes the request and closes the connection. */
export function drop(): ScriptedReply {
  return { drop: true };
}

/** Reports these counts in place of the measured ones: `withUsage(text("x"), { output_tokens: 9000 })`. */
export function withUsage(reply: MessageReply, usage: Record<string, unknown>): MessageReply {
  return { ...reply, usage };
}

function serverTool(name: string, content: unknown, words: string): MessageReply {
  const id = "srvtoolu_01";
  const used = [
    { type: "server_tool_use", id, name, input: {} },
    { type: `${name}_tool_result`, tool_use_id: id, content },
  ];
  return { content: [...used, ...text(words).content], stop_reason: "end_turn" };
}

/** The answer to the request that `web_search` makes. */
export function searchResults(results: { url: string; title: string; page_age?: string }[], summary = "") {
  const found = results.map((each) => ({ type: "web_search_result", encrypted_content: "e", page_age: null, ...each }));
  return withUsage(serverTool("web_search", found, summary), { server_tool_use: { web_search_requests: 1 } });
}

/** The answer to the request that `web_fetch` makes. */
export function fetchedPage(page: { url: string; title?: string; text?: string; pdfSummary?: string }) {
  const source = page.pdfSummary
    ? { type: "base64", media_type: "application/pdf", data: "JVBERi0xLjQK" }
    : { type: "text", media_type: "text/plain", data: page.text ?? "" };
  const content = { type: "document", title: page.title ?? null, source };
  return serverTool("web_fetch", { type: "web_fetch_result", url: page.url, content }, page.pdfSummary ?? "Fetched.");
}

export function serverToolError(name: "web_search" | "web_fetch", code: string) {
  return serverTool(name, { type: `${name}_tool_result_error`, error_code: code }, "That did not work.");
}
