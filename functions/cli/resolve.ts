import { clip, oneLine } from "../base/text.ts";
import type { StandingQuestion } from "../features/forecast/questions.ts";
import { type QuestionState, stateOf } from "../features/forecast/questions.ts";
import { type ResolveRequest, resolveForecasts } from "../features/forecast/resolve.ts";
import { percent } from "../features/scores/wording.ts";
import { openProjects } from "../host/projects.ts";
import type { ProjectFlags } from "./flags.ts";
import { progressLog } from "./progress.ts";
import type { Terminal } from "./terminal.ts";
import { paragraph, printable } from "./terminal.ts";

const STATES: Record<QuestionState, string> = {
  open: "Open.",
  right: "It was right.",
  wrong: "It was wrong.",
  void: "It is not scored.",
  late: "The answer came after that was known, so it is not scored.",
};

function describe(question: StandingQuestion, { stdout }: Terminal): string {
  const {
    id,
    project,
    answers: [first],
    ruling,
    market,
  } = question;
  const sentences = [
    `First answer: ${first.pick} at ${percent(first.confidence)}, on ${first.at.slice(0, 10)}.`,
    ruling && `Resolved by ${ruling.market ?? "a person"}: ${ruling.outcome ?? "void"}.`,
    STATES[stateOf(question)],
    !ruling && (market ? `Waiting for ${market}.` : `When you know: goblin resolve ${id} OUTCOME`),
  ];
  const lines = [clip(oneLine(question.question), 300), sentences.filter(Boolean).join(" ")];
  return `${id} (${project})\n${paragraph(printable(lines.join("\n")), stdout, 2)}\n`;
}

export async function resolveCommand(flags: ProjectFlags & ResolveRequest, terminal: Terminal): Promise<number> {
  const { env, cwd, stdout, stderr } = terminal;
  const log = progressLog(terminal);
  const { host } = await openProjects({ ...flags, env, cwd, log }).finally(() => log.stop());
  const { questions, faults } = await resolveForecasts(host, flags);
  for (const fault of faults) stderr.write(`warning: ${printable(fault)}\n`);
  if (flags.json) {
    const forecasts = questions.map((question) => ({ ...question, state: stateOf(question) }));
    stdout.write(`${JSON.stringify({ schemaVersion: 1, forecasts, faults })}\n`);
  } else if (questions.length === 0)
    stdout.write("There are no forecasts yet. To make one: goblin run run-forecast --var question=...\n");
  else stdout.write(questions.map((question) => describe(question, terminal)).join("\n"));
  return 0;
}
