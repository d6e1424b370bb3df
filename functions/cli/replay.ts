import type { Command } from "commander";
import { oneLine, plural } from "../base/text.ts";
import type { Rejudged, ReplayResult } from "../features/predictor/replay/replay.ts";
import { aboutProject, orOnAws, type ProjectFlags } from "./flags.ts";
import { printable, type Screen, type Terminal } from "./terminal.ts";
import { openScreen } from "./view.ts";

export function addReplayCommand(program: Command, terminal: Terminal): void {
  orOnAws(aboutProject(program.command("replay")))
    .description("Put a recorded run through today's check, offline, and show what would differ")
    .argument("[run]", "a run's id, or its evidence such as 2026-12-25 (default: the latest)")
    .action(async (run: string | undefined, flags: ProjectFlags) => {
      const [{ deploymentNamed, openSite }, { registry }, { replay }] = await Promise.all([
        import("../host/site.ts"),
        import("../host/registry.ts"),
        import("../features/predictor/replay/replay.ts"),
      ]);
      const options = { ...flags, env: terminal.env, cwd: terminal.cwd, reliesOn: "nothing" } as const;
      const site = await openSite(options);
      const isDeployed = deploymentNamed(options) !== undefined;
      const result = await replay(site, { ...options, run, isDeployed, kinds: registry });
      terminal.stdout.write(
        flags.json ? `${JSON.stringify(result)}\n` : describeReplay(result, await openScreen(terminal)),
      );
      process.exitCode = 0;
    });
}

function fateText(fate: Rejudged): string {
  if (fate.outcome === "unknown") return `not known. ${fate.reason}`;
  if (fate.outcome === "rejected") return `rejected. ${fate.reason}`;
  return `filed as a ${fate.outcome}${fate.supersedes ? `, in place of #${fate.supersedes}` : ""}`;
}

function describeReplay(result: ReplayResult, { colors, paragraph }: Screen): string {
  const { bold, dim, yellow } = colors;
  const text = (words: string, indent = 0): string => paragraph(printable(oneLine(words)), indent);
  const { runId, analyst, evidence, settings, findings, differences, notRechecked } = result;
  const verdict = differences === 0 ? "No difference" : plural(differences, "difference");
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
