import { expect, it } from "vitest";
import { webTools } from "../../functions/agent/research/web.ts";
import { dailyCap, GATEWAY_MODEL, useAgent } from "../agent/harness.ts";
import {
  drop,
  fetchedPage,
  httpError,
  searchResults,
  serverToolError,
  stop,
  text,
  toolCall,
  withUsage,
} from "../support/messages.ts";

const { run, requests, model, server } = useAgent();
const use = (name, input, replies, modelName = "sonnet") =>
  run([toolCall(name, input), ...replies, text("ok")], { tools: webTools(model(modelName)) });
const NEWS = { url: "https://news.example/a", title: "Rates held", page_age: "2 days ago" };

it.each(["sonnet", "claude-haiku-4-5"])("a search by %s is its own request, and is paid for", async (name) => {
  const result = await use("web_search", { query: "rates" }, [searchResults([NEWS], "Held at 3%.")], name);
  expect(result.trail[0].output).toBe("Held at 3%.\n\nSources:\n- Rates held (2 days ago) https://news.example/a");
  expect(result.urls).toEqual([NEWS.url]);
  expect(result.usage.costUsd).toBeGreaterThan(0.01);
  expect(requests()[1].body.tools).toEqual([{ type: "web_search_20250305", name: "web_search", max_uses: 1 }]);
});

it("a paused search is resumed", async () => {
  const result = await use("web_search", { query: "rates" }, [stop("pause_turn", "Searching"), searchResults([NEWS])]);
  expect(result.urls).toEqual([NEWS.url]);
});

it.each([
  [serverToolError("web_search", "too_many_requests"), "too_many_requests"],
  [text("From memory: see https://made-up.example"), "not carried out"],
])("a search that did not happen is an error, never the model's memory", async (reply, words) => {
  const result = await use("web_search", { query: "rates" }, [reply]);
  expect(result).toMatchObject({ urls: [], trail: [{ isError: true, output: expect.stringContaining(words) }] });
});

it("a page is fetched by the API, never by Goblin", async () => {
  const url = `${server().url}/page`;
  const result = await use("web_fetch", { url }, [fetchedPage({ url, title: "Minutes", text: "Held." })]);
  expect(result).toMatchObject({ urls: [url], trail: [{ output: `Minutes ${url}\n\nHeld.` }] });
  expect(requests()[1].serverTool).toBe("web_fetch");
});

it("a PDF comes back as a summary, not as its bytes", async () => {
  const result = await use("web_fetch", { url: NEWS.url }, [fetchedPage({ url: NEWS.url, pdfSummary: "Held." })]);
  expect(result.trail[0].output).toBe(`${NEWS.url}\n\nA summary of the PDF:\nHeld.`);
});

it.each(["max_tokens", "pause_turn", "model_context_window_exceeded"])("a summary cut by %s says so", async (why) => {
  const pdf = { ...fetchedPage({ url: NEWS.url, pdfSummary: "Held at" }), stop_reason: why };
  const search = { ...searchResults([NEWS], "Held at"), stop_reason: why };
  const cut = `incomplete: it was cut off (${why}).]\nHeld at`;
  expect((await use("web_fetch", { url: NEWS.url }, [pdf])).trail[0].output).toContain(cut);
  expect((await use("web_search", { query: "rates" }, [search])).trail[0].output).toContain(cut);
});

it("a refused summary is dropped: a PDF fails, and a search and a page keep what the API found", async () => {
  const refused = async (name, input, reply) =>
    (await use(name, input, [{ ...reply, stop_reason: "refusal" }])).trail[0];
  const { url } = NEWS;
  expect(await refused("web_fetch", { url }, fetchedPage({ url, pdfSummary: "Held at" }))).toMatchObject({
    isError: true,
    output: "It is a PDF. No summary was written (refusal).",
  });
  expect((await refused("web_search", { query: "rates" }, searchResults([NEWS], "Held at"))).output).toMatch(
    /^No summary was written \(refusal\)\.\n\nSources:\n- Rates held/,
  );
  expect((await refused("web_fetch", { url }, fetchedPage({ url, text: "Held." }))).output).toBe(`${url}\n\nHeld.`);
});

it("a PDF's address reserves for 125,000 tokens, so a small cap bars it and still allows a page", async () => {
  const url = "https://arxiv.example/pdf/1";
  const pdf = withUsage(fetchedPage({ url, pdfSummary: "Held." }), { input_tokens: 125_000 });
  const script = ({ serverTool, turn }) => (serverTool ? pdf : [toolCall("web_fetch", { url }), text("ok")][turn]);
  const [tools, spending] = [webTools(model()), dailyCap(5)];
  expect((await run(script, { tools, spending })).urls).toEqual([url]);
  expect(spending.account.passedReservation).toBe(false);

  const capped = { tools, limits: { turns: 5, toolCalls: 5, usd: 0.25 } };
  expect(await run(script, capped)).toMatchObject({ status: "answered", trail: [{ overBudget: true }] });
  const page = [toolCall("web_fetch", NEWS), fetchedPage({ url: NEWS.url, text: "Held." }), text("ok")];
  expect((await run(page, capped)).urls).toEqual([NEWS.url]);
});

it.each([
  ["is lost counts at its greatest cost", [drop()], 0.09],
  ["is refused costs nothing", [httpError(400)], 0],
  [
    "fails after a pause keeps what that cost",
    [withUsage(stop("pause_turn", "So"), { input_tokens: 10_000 }), httpError(400)],
    0.02,
  ],
])("a search that %s", async (_name, replies, usd) => {
  const spending = dailyCap(5);
  const script = [toolCall("web_search", { query: "rates" }), ...replies, text("ok")];
  const result = await run(script, { tools: webTools(model()), spending });
  expect(result).toMatchObject({ status: "answered", trail: [{ isError: true }] });
  expect(result.usage.costUsd).toBeCloseTo(usd, 2);
  expect(spending.account).toEqual({
    used: expect.closeTo(result.usage.costUsd, 4),
    open: 0,
    passedReservation: false,
  });
});

it("only web addresses are fetched", async () => {
  const result = await use("web_fetch", { url: "file:///notes.txt" }, []);
  expect(result.trail[0]).toMatchObject({ isError: true, output: expect.stringContaining("Invalid input (url") });
});

it("another maker's model has no web tools", () => {
  expect(webTools(model(GATEWAY_MODEL))).toEqual([]);
});
