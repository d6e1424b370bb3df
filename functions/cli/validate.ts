import type { Command } from "commander";
import type { Problem } from "../base/problem.ts";
import { plural } from "../base/text.ts";
import type { Validation } from "../config/deployment.ts";
import { printable, type Screen, type Terminal } from "./terminal.ts";
import { openScreen } from "./view.ts";

interface ValidateFlags {
  json?: boolean | undefined;
  config?: string | undefined;
}

export function addValidateCommand(program: Command, terminal: Terminal): void {
  program
    .command("validate")
    .description("Check goblin.toml and formulas")
    .argument("[files...]", "default: goblin.toml and every formula that it can use")
    .option("--config <file>", "the configuration (default: goblin.toml)")
    .option("--json", "print the problems as JSON")
    .action(async (files, flags) => {
      process.exitCode = await validateCommand(files, flags, terminal);
    });
}

/** The exit code: 0 when valid, warnings or not; 1 when a file is invalid; 2 when one could not be checked. */
export async function validateCommand(files: string[], flags: ValidateFlags, terminal: Terminal): Promise<number> {
  const screen = await openScreen(terminal);
  const { env, cwd, stdout } = screen;
  const [{ validateFiles }, { registry }] = await Promise.all([
    import("../config/deployment.ts"),
    import("../host/registry.ts"),
  ]);
  let validation: Validation;
  try {
    validation = validateFiles(files, { configFile: flags.config, env, cwd, kinds: registry });
  } catch (error) {
    const message = screen.printFault(error);
    if (flags.json) stdout.write(asJson({ valid: false, files: [], problems: [], error: message }));
    return 2;
  }
  const errors = errorsOf(validation.problems);
  stdout.write(flags.json ? asJson({ valid: errors.length === 0, ...validation }) : asText(validation, screen));
  if (errors.some(({ line }) => line === null)) return 2;
  return errors.length > 0 ? 1 : 0;
}

function errorsOf(problems: Problem[]): Problem[] {
  return problems.filter(({ severity }) => severity === "error");
}

function asJson(report: Validation & { valid: boolean; error?: string }): string {
  return `${JSON.stringify({ schemaVersion: 1, ...report }, null, 2)}\n`;
}

function asText({ files, problems }: Validation, { colors }: Screen): string {
  const describe = ({ file, line, severity, cause, fix }: Problem): string => {
    const label = severity === "error" ? colors.red("error") : colors.yellow("warning");
    return `${colors.bold(printable(line === null ? file : `${file}:${line}`))}: ${label}: ${printable(`${cause}\n  ${fix}`)}\n`;
  };
  const errors = errorsOf(problems).length;
  const counts = `${plural(errors, "error")}, ${plural(problems.length - errors, "warning")}`;
  const summary = `Checked ${plural(files.length, "file")}: ${problems.length === 0 ? "no problems" : counts}.\n`;
  return problems.length === 0 ? summary : `${problems.map(describe).join("")}\n${summary}`;
}
