import { afterAll, beforeEach } from "vitest";
import { createModel } from "../../functions/agent/model.ts";
import { researchTools } from "../../functions/agent/research/toolsets.ts";
import { fakeClock } from "../support/clock.ts";
import { RESEARCH_ENV, startResearch } from "../support/messages-research.ts";

/** One stand-in for a file's tests, and the tools pointed at it. */
export async function useResearch() {
  const server = await startResearch();
  afterAll(server.close);
  beforeEach(server.reset);

  const model = createModel({ name: "sonnet", apiKey: "unused", baseUrl: server.url, prices: {} });
  const tools = (more = {}) =>
    researchTools({ model, keys: RESEARCH_ENV, clock: fakeClock(), proxyUrl: server.url, ...more });

  async function use(name: string, input: unknown, more = {}) {
    const tool = tools(more).find((each) => each.name === name);
    const output = await tool.run(tool.input.parse(input), { signal: new AbortController().signal });
    return typeof output === "string" ? { text: output } : output;
  }
  return { server, tools, use };
}
