import { isError, type Problem } from "../base/problem.ts";
import { plural } from "../base/text.ts";
import { type Validation, validateFiles } from "../config/deployment.ts";
import { printFault } from "./faults.ts";
import type { Terminal } from "./terminal.ts";
import { colorsFor, printable } from "./terminal.ts";

export interface ValidateOptions {
  json?: boolean | undefined;
  config?: string | undefined;
}

/** The exit code: 0 when valid, warnings or not; 1 when a file is invalid; 2 when one could not be checked. */
export async function validateCommand(files: string[], options: ValidateOptions, terminal: Terminal): Promise<number> {
  let validation: Validation;
  try {
    validation = validateFiles(files, { configFile: options.config, env: terminal.env, cwd: terminal.cwd });
  } catch (error) {
    const message = printFault(error, terminal);
    if (options.json) terminal.stdout.write(asJson({ valid: false, files: [], problems: [], error: message }));
    return 2;
  }
  const errors = validation.problems.filter(isError);
  terminal.stdout.write(
    options.json ? asJson({ valid: errors.length === 0, ...validation }) : asText(validation, terminal),
  );
  if (errors.some(({ line }) => line === null)) return 2;
  return errors.length > 0 ? 1 : 0;
}

function asJson(report: Validation & { valid: boolean; error?: string }): string {
  return `${JSON.stringify({ schemaVersion: 1, ...report }, null, 2)}\n`;
}

function asText({ files, problems }: Validation, { stdout, env }: Terminal): string {
  const colors = colorsFor(stdout, env);
  const describe = ({ file, line, severity, cause, fix }: Problem): string => {
    const label = severity === "error" ? colors.red("error") : colors.yellow("warning");
    return `${colors.bold(printable(line === null ? file : `${file}:${line}`))}: ${label}: ${printable(`${cause}\n  ${fix}`)}\n`;
  };
  const errors = problems.filter(isError).length;
  const counts = `${plural(errors, "error")}, ${plural(problems.length - errors, "warning")}`;
  const summary = `Checked ${plural(files.length, "file")}: ${problems.length === 0 ? "no problems" : counts}.\n`;
  return problems.length === 0 ? summary : `${problems.map(describe).join("")}\n${summary}`;
}
