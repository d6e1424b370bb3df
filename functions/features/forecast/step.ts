import * as z from "zod";
import type { Store } from "../../adapters/store/store.ts";
import { stepOptions } from "../../agent/in-step.ts";
import type { Model } from "../../agent/model.ts";
import { percent } from "../../agent/research/fields.ts";
import type { Tool } from "../../agent/tool.ts";
import { RetryableError } from "../../base/errors.ts";
import { tryParseJson } from "../../base/schema.ts";
import { clip, decodeText, oneLine } from "../../base/text.ts";
import { evidenceSchema, writeEvidence } from "../../engine/evidence.ts";
import { keys } from "../../engine/keys.ts";
import type { StepContext, StepOutcome } from "../../engine/step.ts";
import { reasonFor } from "../../issues/publish.ts";
import { type Answer, answerSchema } from "./answer.ts";
import { forecast } from "./forecast.ts";
import { forecastSettings, parseQuestion, pickKey } from "./settings.ts";

/** How far back an earlier answer to the same question is looked for. */
const EARLIER_FILES = 30;

const earlierSchema = evidenceSchema
  .pick({ runId: true, finishedAt: true })
  .extend({ data: z.object({ question: z.string(), answer: answerSchema }) });

interface Needs {
  model(): Promise<Model | undefined>;
  research(): Promise<{ web: Tool[]; markets: Tool[] }>;
}

interface EarlierAnswer {
  /** `2026-12-25` */
  day: string;
  answer: Answer;
}

async function findEarlier(
  store: Store,
  { folder, question, runId }: { folder: string; question: string; runId: string },
): Promise<EarlierAnswer | undefined> {
  const files = await store.list(folder);
  const stored = await Promise.all(files.slice(-EARLIER_FILES).map(({ key }) => store.get(key)));
  const last = stored
    .flatMap((file) => (file && tryParseJson(decodeText(file.body), earlierSchema)) ?? [])
    .filter((evidence) => evidence.runId !== runId && evidence.data.question === question)
    .sort((a, b) => a.finishedAt.localeCompare(b.finishedAt))
    .at(-1);
  return last && { day: last.finishedAt.slice(0, 10), answer: last.data.answer };
}

/** One line for the evidence: the forecast, and how it has moved since the one before. */
export function describeMovement(answer: Answer, earlier: EarlierAnswer | undefined): string {
  const now = `${answer.pick} at ${percent(answer.confidence)}`;
  if (!earlier) return `${now}.`;
  const { pick, confidence, probabilities } = earlier.answer;
  if (pickKey(pick) === pickKey(answer.pick)) {
    if (answer.confidence === confidence) return `${now}, unchanged since ${earlier.day}.`;
    return `${now}, ${answer.confidence > confidence ? "up" : "down"} from ${percent(confidence)} on ${earlier.day}.`;
  }
  const before = new Map(Object.entries(probabilities ?? {})).get(answer.pick);
  const then = before === undefined ? "" : `, with ${answer.pick} at ${percent(before)}`;
  return `${now}. On ${earlier.day} the pick was ${pick} at ${percent(confidence)}${then}.`;
}

/** Asks the step's description as a question, and keeps the envelope as evidence. An abstention fails the gate. */
export async function run(context: StepContext, needs: Needs): Promise<StepOutcome> {
  const { step, store, project, runId } = context;
  const { category, options, max_turns, max_tool_calls } = forecastSettings.parse(step.with);
  const question = parseQuestion(step.description, `The description of step ${step.id}`);
  const model = await needs.model();
  if (!model) return { status: "skip", reason: "A forecast needs a model, and this run has none." };

  const { web, markets } = await needs.research();
  const envelope = await forecast({
    ...stepOptions(context, { model, limits: { turns: max_turns, toolCalls: max_tool_calls } }),
    question,
    options,
    tools: [...web, ...markets],
  });
  if (envelope === "again") return { status: "again" };
  if (envelope.turnReason === "aborted") throw new RetryableError("The forecast was stopped before it had an answer.");
  // A cap that allows no request at all is working as meant.
  if (envelope.turnReason === "budget" && envelope.usage.inputTokens === 0) {
    return { status: "skip", reason: envelope.error ?? "The spending cap is reached." };
  }

  const { answer } = envelope;
  const folder = `${keys.evidence(project.name)}${category}/`;
  const earlier = await findEarlier(store, { folder, question: envelope.question, runId });
  const result = answer ? describeMovement(answer, earlier) : `No forecast. ${envelope.error}`;
  const summary = `${clip(oneLine(question), 200)} ${result}`;
  const gate = answer ? "passed" : "failed";
  const evidence = await writeEvidence(context, {
    category,
    commit: null,
    verdict: gate,
    public: true,
    summary,
    checks: [{ name: "answered", passed: answer !== null, detail: answer?.rationale ?? result }],
    data: { ...envelope, earlier: earlier ?? null },
  });
  await context.report({
    reason: await reasonFor(context, { summary }),
    analyst: model.id,
    usage: envelope.usage,
    evidence: [evidence],
  });
  return { status: "done", gate };
}
