import * as z from "zod";
import { askInStep } from "../../agent/in-step.ts";
import type { Model } from "../../agent/model.ts";
import type { Tool } from "../../agent/tool.ts";
import { clip, oneLine } from "../../base/text.ts";
import { writeEvidence } from "../../engine/evidence.ts";
import type { StepContext, StepOutcome } from "../../engine/step.ts";
import { logAudience, mayDisclose } from "../../issues/disclosure.ts";
import { Ledger } from "../../issues/ledger.ts";
import { reasonFor } from "../../issues/publish.ts";
import { findDocuments } from "../leads/index.ts";
import {
  briefing,
  internalSources,
  onlyFoundPages,
  projectTools,
  type Research,
  type SourceNeeds,
  situation,
  withSources,
} from "../predictor/index.ts";
import { agentSettings } from "./settings.ts";

const SYSTEM =
  "You carry out one step of a scheduled job about a software project. Your tools only read: you cannot run " +
  "commands, change files or post anything, so where the task says to, report what you can learn without it and say " +
  "what you could not do. End with a report for the project's maintainers. Its first sentence is the conclusion, and " +
  "each claim names the file, issue or page that shows it.";

const MAX_SUMMARY_LENGTH = 300;
/** Of each earlier step's report, as it is handed on. */
const MAX_HANDOVER_LENGTH = 4000;

const reportsSchema = z.record(z.string(), z.string());

interface Needs extends SourceNeeds {
  model(): Promise<Model | undefined>;
  research(): Promise<Research & { markets: Tool[] }>;
}

/** A read-only model step whose report is evidence. */
export async function run(context: StepContext, ports: Needs): Promise<StepOutcome> {
  const { step, formula } = context;
  const settings = agentSettings.parse(step.with);
  const model = await ports.model();
  if (!model) return { status: "skip", reason: `Step ${step.id} needs a model, and this run has none.` };
  const { history } = await Ledger.open(context, await ports.tracker(), "read");
  const handover = context.shared("agent-reports", reportsSchema);
  const reports = (await handover.load()) ?? {};

  return withSources(context, { ports, history }, async (sources): Promise<StepOutcome> => {
    const { main, ops } = sources;
    const documents = await findDocuments({ main, ops, extra: formula.contextFiles });
    const earlier = Object.entries(reports).map(([id, text]) => `## Report of step ${id}\n${text}`);
    const isPublic = internalSources(sources).length === 0;
    // The markets are strangers to the operator, and a query can hold whatever the model has read.
    const { web, markets, vulnerabilities } = await ports.research();
    const reply = await askInStep(context, {
      model,
      system: SYSTEM,
      task: [situation(context, main.commit), step.title, step.description].filter(Boolean).join("\n\n"),
      briefing: [await briefing(sources, { documents, leads: [] }), ...earlier].join("\n\n"),
      tools: [
        ...projectTools(sources, vulnerabilities),
        ...onlyFoundPages(isPublic && history.isPublic ? [...web, ...markets] : web),
      ],
      logsInputs: mayDisclose(["internal"], logAudience(history.isPublic)),
      limits: { turns: settings.max_turns, toolCalls: settings.max_tool_calls },
    });
    if (reply.status !== "answered") return reply;

    const { usage, forcedBy, urls, trail } = reply;
    const report = context.redactor.redact(reply.text);
    const summary = clip(oneLine(report.trim().split("\n\n", 1)[0] ?? ""), MAX_SUMMARY_LENGTH);
    const evidence = await writeEvidence(context, {
      category: settings.category ?? formula.name.replace(/^run-(?=.)/, ""),
      commit: main.commit,
      verdict: "passed",
      public: isPublic,
      summary,
      checks: [],
      data: { report, analyst: model.id, usage, forcedBy, urls, trail },
    });
    await handover.save({ ...reports, [step.id]: clip(report, MAX_HANDOVER_LENGTH) });
    await context.report({
      reason: await reasonFor(context, { summary, evidence, basis: isPublic ? [] : ["internal"] }),
      evidence: [evidence],
    });
    return { status: "done" };
  });
}
