import * as z from "zod";
import { clip, oneLine } from "../../base/text.ts";
import { NO_USAGE } from "../../engine/result.ts";
import { defineTool, type Tool, type ToolOutput } from "../tool.ts";
import { day, queryText, soundItems } from "./fields.ts";
import type { Service } from "./service.ts";

const RESULTS = 6;
const EXCERPT_CHARACTERS = 1200;
const PAGE_CHARACTERS = 10_000;
const MAX_URLS = 5;
/** Reserved for a call, and counted when Exa does not say what it cost. */
const CALL_USD = 0.02;

const pagesSchema = soundItems(
  z.object({ url: z.string(), title: z.string().nullish(), publishedDate: day, text: z.string().nullish() }),
);
type Pages = z.infer<typeof pagesSchema>;

const billed = z.object({ costDollars: z.object({ total: z.number().nonnegative() }).optional().catch(undefined) });
const resultsSchema = billed.extend({ results: pagesSchema });
const answerSchema = billed.extend({ answer: z.string(), citations: pagesSchema.default([]) });

export function exaTools(ask: Service): Tool[] {
  const search = defineTool({
    name: "exa_search",
    description: "Search the web by meaning. Returns each page's title, date, URL and opening text.",
    input: z.object({
      query: queryText,
      since: z.iso.date().optional().describe("Only pages published on or after this day, as YYYY-MM-DD."),
    }),
    maxUsd: () => CALL_USD,
    async run({ query, since }, { signal }) {
      const json = {
        query,
        type: "auto",
        numResults: RESULTS,
        startPublishedDate: since && `${since}T00:00:00.000Z`,
        contents: { text: { maxCharacters: EXCERPT_CHARACTERS } },
      };
      const reply = await ask({ path: "/search", json, reply: resultsSchema, signal });
      return output(describe(reply.results, EXCERPT_CHARACTERS) || "The search found nothing.", reply.results, reply);
    },
  });

  const answer = defineTool({
    name: "exa_answer",
    description: "Get a short answer to one factual question, with its sources. Check its dates: it may be stale.",
    input: z.object({ query: queryText }),
    maxUsd: () => CALL_USD,
    async run({ query }, { signal }) {
      const reply = await ask({ path: "/answer", json: { query }, reply: answerSchema, signal });
      const sources = reply.citations.map((page) => `- ${heading(page)}`);
      return output([reply.answer, ...sources].join("\n"), reply.citations, reply);
    },
  });

  const read = defineTool({
    name: "exa_read",
    description: `Read up to ${MAX_URLS} web pages: the first ${PAGE_CHARACTERS} characters of each.`,
    input: z.object({
      urls: z
        .array(z.url({ protocol: /^https?$/ }).max(2000))
        .min(1)
        .max(MAX_URLS),
    }),
    maxUsd: () => CALL_USD,
    async run({ urls }, { signal }) {
      const json = { urls, text: { maxCharacters: PAGE_CHARACTERS } };
      const reply = await ask({ path: "/contents", json, reply: resultsSchema, signal });
      const pages = reply.results.filter((page) => page.text);
      // The failed addresses are not repeated: a link in a tool's output counts as seen.
      const missed =
        pages.length < urls.length ? `${urls.length - pages.length} of ${urls.length} could not be read.` : "";
      const text = `${describe(pages, PAGE_CHARACTERS)}\n\n${missed}`.trim();
      return { ...output(text, pages, reply), isError: pages.length === 0 };
    },
  });

  return [search, answer, read];
}

function heading({ title, publishedDate, url }: Pages[number]): string {
  return [oneLine(title ?? ""), publishedDate && `(${publishedDate})`, url].filter(Boolean).join(" ");
}

function describe(pages: Pages, characters: number): string {
  return pages.map((page) => `${heading(page)}\n${clip(page.text ?? "", characters)}`.trim()).join("\n\n");
}

function output(text: string, pages: Pages, { costDollars }: z.infer<typeof billed>): ToolOutput {
  return { text, urls: pages.map(({ url }) => url), usage: { ...NO_USAGE, costUsd: costDollars?.total ?? CALL_USD } };
}
