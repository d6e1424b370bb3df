import { oneLine, plural } from "../base/text.ts";
import type { Rejudged, ReplayResult } from "../features/predictor/replay/replay.ts";
import { replay } from "../host/replay.ts";
import type { ProjectFlags } from "./flags.ts";
import type { Terminal } from "./terminal.ts";
import { colorsFor, paragraph, printable } from "./terminal.ts";

function fateText(fate: Rejudged): string {
  if (fate.outcome === "unknown") return `not known. ${fate.reason}`;
  if (fate.outcome === "rejected") return `rejected. ${fate.reason}`;
  return `filed as a ${fate.outcome}${fate.supersedes ? `, in place of #${fate.supersedes}` : ""}`;
}

function describeReplay(result: ReplayResult, { stdout, env }: Terminal): string {
  const { bold, dim, yellow } = colorsFor(stdout, env);
  const text = (words: string, indent = 0): string => paragraph(printable(oneLine(words)), stdout, indent);
  const { runId, analyst, evidence, settings, findings, differences, notRechecked } = result;
  const verdict = differences === 0 ? "No difference" : `${plural(differences, "difference")}`;
  const blocks = [
    [
      bold(text(`${verdict} in ${plural(findings.length, "finding")}.`)),
      dim(text(`Run ${runId}, by ${analyst}: ${evidence}`)),
    ],
    settings.map(({ name, recorded, today }) => text(`${name} was ${recorded}, and is ${today} today.`)),
    ...findings.map(({ title, recorded, today, differs }) =>
      differs
        ? [
            yellow(text(`Differs: ${title}`)),
            text(`then: ${fateText(recorded)}`, 2),
            text(`today: ${fateText(today)}`, 2),
          ]
        : [text(`Same: ${title}`), dim(text(fateText(recorded), 2))],
    ),
    ["Not checked again:", ...notRechecked.map((line) => text(line, 2))],
  ];
  return `${blocks.flatMap((lines) => lines.join("\n") || []).join("\n\n")}\n`;
}

export async function replayCommand(run: string | undefined, flags: ProjectFlags, terminal: Terminal): Promise<number> {
  const result = await replay({ ...flags, run, env: terminal.env, cwd: terminal.cwd });
  terminal.stdout.write(flags.json ? `${JSON.stringify(result)}\n` : describeReplay(result, terminal));
  return 0;
}
