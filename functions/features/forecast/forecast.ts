import { type AgentOptions, runAgent } from "../../agent/loop.ts";
import { utcDay } from "../../base/clock.ts";
import { checkAnswer, draftSchema } from "./answer.ts";
import { type Envelope, envelopeOf } from "./envelope.ts";

export const FORECASTER = `You forecast one real-world event. Your probability will be scored against what happens, so \
being too sure and being too timid both cost you.

Work in this order.
1. Resolution. Settle exactly what has to happen, by when, and who reports it. Compare that with today's date: how \
much time is left, and may the matter be decided already? Your training ended before today, so treat what you remember \
of recent events as out of date.
2. Base rate. Ask how often things of this kind happen in that much time. Start from there. Most things stay as they are.
3. News. Look for the latest facts that would move the base rate, and for the best evidence against the side you lean \
to. Mind each source's date, and prefer whoever decides the outcome to whoever comments on it.
4. Market. Look up the prediction markets. Check that a market resolves on the same terms and date, and trust thin or \
play-money markets less. A deep market is usually right: differ from it only for a reason that you can name.
5. Commit. Pick the most likely outcome and give its probability. Of all your picks at 0.7, seven in ten should come \
true. Keep 0 and 1 for what has already happened.

Research is scarce. Ask for the news and the markets in your first turn, and stop once more would not change your \
number. If a tool fails, use another or go on without it. With little evidence, still answer: stay near the base rate \
and say that the evidence was thin.

Report only odds and links that a tool returned in this conversation. They are checked.`;

export function forecastTask({ question, options, now }: { question: string; options: string[]; now: Date }): string {
  const parts = [`Today is ${utcDay(now)} (UTC).`, `Question: ${question}`];
  if (options.length > 0) {
    parts.push(
      `Pick exactly one of these, spelt as it is here, and give each a probability: ${JSON.stringify(options)}`,
    );
  }
  return parts.join("\n\n");
}

export interface ForecastOptions extends Omit<AgentOptions, "system" | "task" | "briefing" | "answer"> {
  question: string;
  /** The possible picks. None leaves the pick open. */
  options: string[];
}

/**
 * An answer or an abstention; `again` only with a checkpoint and a deadline. Throws when the model cannot be reached.
 */
export async function forecast({ question, options, ...agent }: ForecastOptions): Promise<Envelope | "again"> {
  const result = await runAgent({
    ...agent,
    system: FORECASTER,
    task: forecastTask({ question, options, now: agent.clock.now() }),
    answer: draftSchema(options),
  });
  if (result.status === "again") return "again";
  const asked = { model: agent.model.id, question: agent.redactor.redact(question) };
  if (result.status === "failed") return envelopeOf(asked, result, result);
  const checked = checkAnswer(agent.redactor.redactJson(result.answer), options);
  return envelopeOf(asked, result, "fault" in checked ? { reason: "error", message: checked.fault } : checked);
}
