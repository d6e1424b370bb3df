import { z } from "zod";
import { stepOptions } from "../agent/in-step.ts";
import { RetryableError } from "../base/errors.ts";
import { tryParseJson } from "../base/schema.ts";
import { clip, decodeText, oneLine } from "../base/text.ts";
import { answerSchema } from "../forecast/answer.ts";
import { forecast } from "../forecast/forecast.ts";
import { describeMovement, type Earlier } from "../forecast/movement.ts";
import { parseQuestion } from "../forecast/question.ts";
import { reasonFor } from "../ledger/publish.ts";
import { evidenceSchema, writeEvidence } from "../run/evidence.ts";
import { keys } from "../run/keys.ts";
import type { StepContext, StepOutcome } from "../run/step.ts";
import type { Ports } from "./ports.ts";
import { forecastSettings } from "./settings.ts";

/** How far back an earlier answer to the same question is looked for. */
const EARLIER_FILES = 30;

const earlierSchema = evidenceSchema
  .pick({ runId: true, finishedAt: true })
  .extend({ data: z.object({ question: z.string(), answer: answerSchema }) });

/** Asks the step's description as a question, and keeps the envelope as evidence. An abstention fails the gate. */
export async function run(context: StepContext, ports: Pick<Ports, "model" | "research">): Promise<StepOutcome> {
  const { step } = context;
  const { category, options, max_turns, max_tool_calls } = forecastSettings.parse(step.with);
  const question = parseQuestion(step.description, `The description of step ${step.id}`);
  const model = await ports.model();
  if (!model) return { status: "skip", reason: "A forecast needs a model, and this run has none." };

  const { web, markets } = await ports.research();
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
  const earlier = await findEarlier(context, { category, question: envelope.question });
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

async function findEarlier(
  { store, project, runId }: StepContext,
  { category, question }: { category: string; question: string },
): Promise<Earlier | undefined> {
  const files = await store.list(`${keys.evidence(project.name)}${category}/`);
  const stored = await Promise.all(files.slice(-EARLIER_FILES).map(({ key }) => store.get(key)));
  const last = stored
    .flatMap((file) => (file && tryParseJson(decodeText(file.body), earlierSchema)) ?? [])
    .filter((evidence) => evidence.runId !== runId && evidence.data.question === question)
    .sort((a, b) => a.finishedAt.localeCompare(b.finishedAt))
    .at(-1);
  return last && { day: last.finishedAt.slice(0, 10), answer: last.data.answer };
}
