import type { Command } from "commander";
import { InputError, PermanentError } from "../base/errors.ts";
import { plural } from "../base/text.ts";
import type { AttackStep } from "../features/red-team/attack.ts";
import { aboutProject, type ProjectFlags } from "./flags.ts";
import { interruptibly } from "./interrupt.ts";
import { printable, type Terminal } from "./terminal.ts";

export function addAttacksCommand(program: Command, terminal: Terminal): void {
  const attacks = program.command("attacks").description("Work with the red team's attack files");
  aboutProject(attacks.command("replay"))
    .description("Play one attack on a throw-away chain; exit 1 if it breaks an invariant")
    .argument("<file>", "an attack, as .jsonl")
    .option("--formula <name>", "whose red-team step deploys the project", "run-red-team")
    .action(async (file, flags) => {
      process.exitCode = await replayCommand(file, flags, terminal);
    });
  attacks
    .command("export")
    .description("Print the cast send commands of an agent's log as an attack, without running them")
    .argument("<log>", "a stream log, one JSON event a line")
    .option("--addresses <file>", "JSON that names the addresses, as a deploy command writes it")
    .action(async (log, flags) => {
      process.exitCode = await exportCommand(log, flags, terminal);
    });
}

async function replayCommand(
  name: string,
  flags: ProjectFlags & { formula: string },
  { env, cwd, stdout }: Terminal,
): Promise<number> {
  const { readAttack, replayAttack } = await import("../features/red-team/commands.ts");
  const { loadLocalDeployment } = await import("../config/deployment.ts");
  const { environmentRedactor } = await import("../config/environment.ts");
  const { openLocalSandbox } = await import("../host/local/clients.ts");
  const { registry: kinds } = await import("../host/registry.ts");
  const attack = await readAttack(name, cwd);
  const { broken, setbacks, commit } = await interruptibly(async (signal) => {
    try {
      const { project, formula, config: configFile, repo: repoFolder } = flags;
      const loaded = await loadLocalDeployment({ project, formula, configFile, repoFolder, env, cwd, kinds });
      const redactor = environmentRedactor(env);
      const sandbox = await openLocalSandbox(env, { loaded, redactor });
      const folder = loaded.repoFolder ?? cwd;
      return await replayAttack(attack, { ...loaded, folder, kinds, sandbox, redactor, signal });
    } catch (error) {
      throw signal.aborted ? new PermanentError("The replay was stopped.") : error;
    }
  });

  const played = attack.steps.map((step, place) => ({
    line: attack.lines[place],
    step: describeStep(step),
    setback: setbacks[place],
  }));
  const text = [
    ...played.map(({ line, step, setback }) => `line ${line}: ${step}${setback ? ` (${setback})` : ""}`),
    "",
    ...broken.map((check) => `Broken: ${check.name}. ${check.detail}`),
    `${broken.length === 0 ? "Every invariant holds" : "The attack works"} at ${commit.slice(0, 12)}.`,
  ];
  stdout.write(`${flags.json ? JSON.stringify({ commit, played, broken }) : printable(text.join("\n"))}\n`);
  return broken.length > 0 ? 1 : 0;
}

function describeStep(step: AttackStep): string {
  if (step.op === "advance") return `${step.seconds} s pass`;
  const args = step.args?.length ? ` with ${JSON.stringify(step.args).slice(1, -1)}` : "";
  const what = step.op === "deploy" ? `deploys ${step.name}` : `calls ${step.to} ${step.fn ?? step.data ?? ""}`.trim();
  return `${step.from ?? "attacker"} ${what}${args}${step.value ? `, sending ${step.value}` : ""}`;
}

/** Exits 1 when the attack lacks a command that changed the chain. */
export async function exportCommand(
  name: string,
  { addresses }: { addresses?: string },
  { cwd, stdout, stderr }: Terminal,
): Promise<number> {
  const { exportAttack } = await import("../features/red-team/commands.ts");
  const { text, steps, maxSteps, leftOut } = await exportAttack(name, { addresses, cwd });
  for (const { line, why } of leftOut)
    stderr.write(printable(`${name}, line ${line}: a command is left out. ${why}\n`));
  if (steps === 0) {
    throw new InputError(`${name} has no cast send that can be exported. It must hold one JSON event a line.`);
  }
  stdout.write(text);
  const isLong = steps > maxSteps;
  if (isLong) stderr.write(`That is ${plural(steps, "step")}. Cut it to ${maxSteps} to replay it.\n`);
  return leftOut.length > 0 || isLong ? 1 : 0;
}
