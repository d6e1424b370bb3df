import type { Command } from "commander";

export interface ProjectFlags {
  project?: string | undefined;
  repo?: string | undefined;
  config?: string | undefined;
  state?: string | undefined;
  json?: boolean | undefined;
}

/** The flags of every command about a project. */
export function aboutProject(command: Command): Command {
  return command
    .option("--project <name>", "which project of goblin.toml")
    .option("--repo <dir>", "a git checkout or a plain folder to read")
    .option("--config <file>", "the configuration (default: goblin.toml)")
    .option("--state <dir>", "where evidence and local issues are kept (default: .goblin)")
    .option("--json", "print the result as JSON");
}

/** NaN for what is no number, an empty flag included, which `Number` would read as 0. */
export function parseNumber(flag: string | undefined): number | undefined {
  return flag === undefined ? undefined : Number(flag.trim() || Number.NaN);
}

/** `--max-spend`, with or without its `$`. */
export function parseDollars(flag: string | undefined): number | undefined {
  return parseNumber(flag?.trim().replace(/^\$/, ""));
}

/** For a flag that may be repeated. */
export function collect(value: string, values: string[] = []): string[] {
  return [...values, value];
}

/** For a command that works on a state folder or on a deployment. */
export function orOnAws(command: Command): Command {
  return command.option("--aws [name]", "use the deployment on AWS (default name: goblin; variable: GOBLIN_AWS)");
}
