import * as z from "zod";
import { PermanentError } from "../../base/errors.ts";
import { clip, oneLine } from "../../base/text.ts";
import { NO_USAGE } from "../../engine/result.ts";
import { defineTool, type Tool, type ToolOutput } from "../tool.ts";
import { day, queryText, validItems } from "./fields.ts";
import type { Service } from "./service.ts";

// The web, through Exa.

const RESULTS = 6;
const EXCERPT_CHARACTERS = 1200;
const PAGE_CHARACTERS = 10_000;
const MAX_URLS = 5;
/** Reserved for a call, and counted when Exa does not say what it cost. */
const CALL_USD = 0.02;

const pagesSchema = validItems(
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

// Posts on X.

/** The fewest that X will return. */
const POSTS = 10;
const POST_USD = 0.005;
// X numbers its posts by the millisecond since this time, in all but the lowest 22 bits.
const ID_EPOCH = 1_288_834_974_657n;

const postsSchema = z.object({
  data: validItems(z.object({ id: z.string().regex(/^\d{1,20}$/), text: z.string() })).default([]),
  errors: z.array(z.object({ title: z.string().nullish(), detail: z.string().nullish() })).default([]),
});

export function xSearchTool(ask: Service): Tool {
  return defineTool({
    name: "x_search",
    description:
      "Search posts on X from the last 7 days: good for breaking news, poor as proof. " +
      "Operators such as from:name and -is:retweet work.",
    input: z.object({ query: queryText }),
    maxUsd: () => POSTS * POST_USD,
    async run({ query: words }, { signal }) {
      // X's references disagree on the name of the parameter for more fields, so only the default ones are used.
      const query = { query: words, max_results: POSTS, sort_order: "relevancy" };
      const { data, errors } = await ask({ path: "/tweets/search/recent", query, reply: postsSchema, signal });
      const [error] = errors;
      if (data.length === 0 && error) throw new PermanentError(`X could not search: ${error.detail ?? error.title}`);
      const posts = data.map(({ id, text }) => ({
        url: `https://x.com/i/status/${id}`,
        posted: day.parse(Number((BigInt(id) >> 22n) + ID_EPOCH)),
        text: clip(oneLine(text), 600),
      }));
      return {
        text: posts.map(({ url, posted, text }) => `- (${posted}) ${text} ${url}`).join("\n") || "No post matches.",
        urls: posts.map(({ url }) => url),
        usage: { ...NO_USAGE, costUsd: posts.length * POST_USD },
      };
    },
  });
}
