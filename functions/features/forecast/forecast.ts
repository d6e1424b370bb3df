import { modelId } from "../../agent/catalog.ts";
import { type AgentOptions, runAgent } from "../../agent/loop.ts";
import type { Tally } from "../../agent/options.ts";
import { utcDay } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import { DEFAULT_RUN_USD } from "../../config/file-schema.ts";
import { NO_USAGE } from "../../engine/result.ts";
import { checkAnswer, draftSchema } from "./answer.ts";
import { type Envelope, envelopeOf } from "./envelope.ts";
import type { ForecastRequest } from "./settings.ts";

const FORECASTER = `You forecast one real-world event. Your probability will be scored against what happens, so \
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

interface ForecastOptions extends Omit<AgentOptions, "system" | "task" | "briefing" | "answer"> {
  question: string;
  /** The possible picks. None leaves the pick open. */
  options: string[];
}

/** An answer or an abstention; `again` only with a checkpoint and a deadline. Throws if the model cannot be reached. */
export async function forecast({ question, options, ...agent }: ForecastOptions): Promise<Envelope | "again"> {
  const task = [`Today is ${utcDay(agent.clock.now())} (UTC).`, `Question: ${question}`];
  if (options.length > 0) {
    task.push(
      `Pick exactly one of these, spelt as it is here, and give each a probability: ${JSON.stringify(options)}`,
    );
  }
  const result = await runAgent({
    ...agent,
    system: FORECASTER,
    task: task.join("\n\n"),
    answer: draftSchema(options),
  });
  if (result.status === "again") return "again";
  const asked = { model: agent.model.id, question: agent.redactor.redact(question) };
  if (result.status === "failed") return envelopeOf(asked, result, result);
  const checked = checkAnswer(agent.redactor.redactJson(result.answer), options);
  return envelopeOf(asked, result, "fault" in checked ? { reason: "error", message: checked.fault } : checked);
}

interface PredictNeeds extends Pick<AgentOptions, "redactor" | "clock" | "log" | "signal" | "onProgress"> {
  /** What it throws is put in the envelope, like any other failure. */
  connect(): Promise<Pick<AgentOptions, "model" | "tools">>;
}

export interface PredictResult {
  envelope: Envelope;
  /** Tells a fault of the key, the settings or the service from a model's abstention. */
  broken: boolean;
}

/** `goblin predict`: one forecast, outside any run. It never throws, and a failure keeps the research done so far. */
export async function forecastOnce(
  asked: ForecastRequest,
  { connect, onProgress, ...services }: PredictNeeds,
): Promise<PredictResult> {
  // A caller that names a model with its maker knows it by that name.
  const label = asked.model.includes("/") ? asked.model : modelId(asked.model);
  let soFar: Tally = { usage: NO_USAGE, trail: [], urls: [], turns: 0 };
  try {
    const { model, tools } = await connect();
    // With no price there are no dollars to count, and the turns and tool calls are the only limits.
    const usd = asked.maxSpend ?? (model.price ? DEFAULT_RUN_USD : undefined);
    const envelope = await forecast({
      ...services,
      question: asked.question,
      options: asked.options,
      model,
      tools,
      limits: { turns: asked.maxTurns, toolCalls: asked.maxToolCalls, usd },
      onProgress: (progress) => {
        soFar = progress;
        return onProgress?.(progress);
      },
    });
    if (envelope === "again") throw new Error("A forecast with no deadline asked to be resumed.");
    return { envelope: { ...envelope, model: label }, broken: false };
  } catch (error) {
    const { redactor } = services;
    const ending = { reason: "error", message: redactor.redact(messageOf(error)) } as const;
    return {
      envelope: envelopeOf({ model: label, question: redactor.redact(asked.question) }, soFar, ending),
      broken: true,
    };
  }
}
