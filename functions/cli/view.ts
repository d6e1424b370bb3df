import { DAY, HOUR, MINUTE, SECOND } from "../base/clock.ts";
import { dollars } from "../base/money.ts";
import { clip, oneLine } from "../base/text.ts";
import type { Outcome } from "../engine/result.ts";
import type { Trouble } from "../engine/troubles.ts";
import type { Condition } from "../features/operate/runs.ts";
import { type Colors, printable, type Screen, type Terminal } from "./terminal.ts";

// The pieces that several commands print.

const MAX_TROUBLES = 10;

export async function openScreen(terminal: Terminal): Promise<Screen> {
  return (await import("./screen.ts")).screenOf(terminal);
}

export function printJson(value: object, { stdout }: Terminal): void {
  stdout.write(`${JSON.stringify({ schemaVersion: 1, ...value })}\n`);
}

export function warnOf(faults: readonly string[], { stderr }: Terminal): void {
  for (const fault of new Set(faults)) stderr.write(`warning: ${printable(fault)}\n`);
}

export function table(head: string[], rows: string[][], { colors, columns }: Screen): string {
  return columns([head.map(colors.dim), ...rows]);
}

/** Text from a run, on one line. */
export function cell(text: string, limit = 200): string {
  return clip(oneLine(printable(text)), limit);
}

export function outcomeWord(outcome: Outcome | Condition, colors: Colors): string {
  return {
    passed: colors.green("passed"),
    failed: colors.red("gate failed"),
    skipped: colors.yellow("skipped"),
    error: colors.red("broken"),
    running: colors.cyan("running"),
    killed: colors.red("killed"),
  }[outcome];
}

export function money(usd: number | null): string {
  return usd === null ? "unknown" : dollars(usd);
}

export function span(milliseconds: number): string {
  const length = Math.max(0, milliseconds);
  if (length < 2 * MINUTE) return `${Math.round(length / SECOND)} s`;
  if (length < 2 * HOUR) return `${Math.round(length / MINUTE)} min`;
  return length < 2 * DAY ? `${Math.round(length / HOUR)} h` : `${Math.round(length / DAY)} d`;
}

/** What wants a person, each with the command that says more. */
export function describeTroubles(
  troubles: readonly (Trouble & { who: string })[],
  { colors, paragraph }: Screen,
): string {
  const lines = troubles
    .slice(0, MAX_TROUBLES)
    .flatMap(({ who, summary, detail, command }) => [
      cell(`${who}: ${summary}`),
      paragraph(cell(detail, 500), 2),
      ...(command ? [`  ${colors.dim(cell(command, 400))}`] : []),
    ]);
  const more = troubles.length - MAX_TROUBLES;
  return [
    ...lines,
    ...(more > 0 ? [`And ${more} more. Choose a project with --project, or see them all with --json.`] : []),
  ].join("\n");
}

/** Joins the blocks that are not empty. */
export function page(...blocks: (string | false | null | undefined)[]): string {
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}
