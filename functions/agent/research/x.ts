import * as z from "zod";
import { PermanentError } from "../../base/errors.ts";
import { clip, oneLine } from "../../base/text.ts";
import { NO_USAGE } from "../../engine/result.ts";
import { defineTool, type Tool } from "../tool.ts";
import { day, queryText, soundItems } from "./fields.ts";
import type { Service } from "./service.ts";

/** The fewest that X will return. */
const POSTS = 10;
const POST_USD = 0.005;
// X numbers its posts by the millisecond since this time, in all but the lowest 22 bits.
const ID_EPOCH = 1_288_834_974_657n;

const replySchema = z.object({
  data: soundItems(z.object({ id: z.string().regex(/^\d{1,20}$/), text: z.string() })).default([]),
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
      const { data, errors } = await ask({ path: "/tweets/search/recent", query, reply: replySchema, signal });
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
