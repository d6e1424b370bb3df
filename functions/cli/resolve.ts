import type { Command } from "commander";
import { clip, oneLine } from "../base/text.ts";
import type { QuestionState, StandingQuestion } from "../features/forecast/questions.ts";
import type { ResolveRequest } from "../features/forecast/resolve.ts";
import { aboutProject, orOnAws, type ProjectFlags } from "./flags.ts";
import { printable, type Screen, type Terminal } from "./terminal.ts";
import { openScreen } from "./view.ts";

const STATES: Record<QuestionState, string> = {
  open: "Open.",
  right: "It was right.",
  wrong: "It was wrong.",
  void: "It is not scored.",
  late: "The answer came after that was known, so it is not scored.",
};

export function addResolveCommand(program: Command, terminal: Terminal): void {
  orOnAws(aboutProject(program.command("resolve")))
    .description("List forecasts, or say how one turned out")
    .argument("[id]", "a forecast's id, from the list")
    .argument("[outcome]", "what happened, such as Yes")
    .option("--market <market>", "let a market decide: polymarket:SLUG, kalshi:TICKER or manifold:SLUG")
    .option("--void", "the question cannot be judged")
    .option("--other", "the outcome is none of those that the forecast knew")
    .option("--correct", "replace an earlier resolution")
    .action(async (id, outcome, flags) => resolve({ ...flags, id, outcome }, await openScreen(terminal)));
}

async function resolve(flags: ProjectFlags & ResolveRequest, screen: Screen): Promise<void> {
  const { env, cwd, stdout, stderr } = screen;
  const { openProjects } = await import("../host/projects.ts");
  const { resolveForecasts, stateOf } = await import("../features/forecast/index.ts");
  const log = screen.progressLog();
  const { sources } = await openProjects({ ...flags, env, cwd, log }).finally(() => log.stop());
  const projects = sources.projects.map(({ name }) => name);
  const { questions, faults } = await resolveForecasts(sources, projects, flags);
  const forecasts = questions.map((question) => ({ ...question, state: stateOf(question) }));
  for (const fault of faults) stderr.write(`warning: ${printable(fault)}\n`);
  if (flags.json) stdout.write(`${JSON.stringify({ schemaVersion: 1, forecasts, faults })}\n`);
  else if (forecasts.length > 0) stdout.write(forecasts.map((it) => describe(it, screen)).join("\n"));
  else stdout.write("There are no forecasts yet. To make one: goblin run run-forecast --var question=...\n");
}

function describe(question: StandingQuestion & { state: QuestionState }, { paragraph }: Screen): string {
  const { id, project, answers, ruling, market, state } = question;
  const [first] = answers;
  const sentences = [
    `First answer: ${first.pick} at ${Math.round(first.confidence * 100)}%, on ${first.at.slice(0, 10)}.`,
    ruling && `Resolved by ${ruling.market ?? "a person"}: ${ruling.outcome ?? "void"}.`,
    STATES[state],
    !ruling && (market ? `Waiting for ${market}.` : `When you know: goblin resolve ${id} OUTCOME`),
  ];
  const lines = [clip(oneLine(question.question), 300), sentences.filter(Boolean).join(" ")];
  return `${id} (${project})\n${paragraph(printable(lines.join("\n")), 2)}\n`;
}
