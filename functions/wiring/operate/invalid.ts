import { unique } from "../../base/lists.ts";
import { describeProblem, isError } from "../../base/problem.ts";
import { MAX_PROBLEMS_PER_FILE } from "../../base/toml.ts";
import { checkFormulaNames, checkProject } from "../deployment/check.ts";
import { resolveChosenProject } from "../deployment/project.ts";
import { inspectSources, layersOf } from "../deployment/sources.ts";
import type { SiteOptions } from "./operate.ts";

/** By project, the errors that `goblin validate` finds in its part of goblin.toml and in the formulas that it uses. */
export function invalidSettings(
  names: readonly string[],
  { config, state, env, cwd }: SiteOptions,
): Map<string, string[]> {
  const sources = inspectSources({ configFile: config, cwd });
  const { problems, catalogue } = sources;

  function errorsOf(name: string): string[] {
    // Past its limit the file reports no more, and its last error says so.
    const known = problems.filter(isError);
    if (known.length > MAX_PROBLEMS_PER_FILE) return known.slice(-1).map(describeProblem);
    const before = problems.length;
    const { project } = resolveChosenProject(sources, { project: name, state, env, cwd });
    checkFormulaNames(layersOf(sources.config, name), [...catalogue.keys()], "error");
    checkProject(project, sources);
    const used = Object.entries(project.formulas).filter(([, { enabled }]) => enabled);
    const ofFormulas = used.flatMap(([formula]) => catalogue.get(formula)?.problems ?? []);
    return unique([...problems.slice(before), ...ofFormulas].filter(isError).map(describeProblem));
  }

  return new Map(names.map((name) => [name, errorsOf(name)]));
}
