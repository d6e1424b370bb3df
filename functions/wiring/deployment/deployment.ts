import { resolve } from "node:path";
import { InputError } from "../../base/errors.ts";
import { chooseFrom, isError, type Problem, quote, warningsOrThrow } from "../../base/problem.ts";
import { readToml } from "../../base/toml.ts";
import type { Project } from "../../config/config.ts";
import { PREDICTOR } from "../../config/resolve.ts";
import { type FormulaEntry, formulaEntry } from "../../formula/catalogue.ts";
import type { Formula } from "../../formula/formula.ts";
import { registry } from "../../steps/registry.ts";
import type { Deployment } from "../host.ts";
import type { FormulaSettings } from "../named-secrets.ts";
import { resolveAllProjects } from "./all.ts";
import { checkFormulaNames, checkUse } from "./check.ts";
import { readEnvironment } from "./env.ts";
import { type ChosenProject, type ProjectChoice, resolveChosenProject } from "./project.ts";
import { layersOf, readSources, type SourceOptions, type Sources, shortPath } from "./sources.ts";

export type DeploymentOptions = SourceOptions;

export interface LocalDeploymentOptions extends ProjectChoice, Pick<SourceOptions, "configFile" | "reliesOn"> {
  /** A name or a path. */
  formula?: string | undefined;
}

export interface LocalDeployment extends ChosenProject {
  /** Has the one project, and every sound formula in reach. */
  deployment: Deployment;
  formula: Formula;
  /** The names of every token in goblin.toml, other projects' too: no script may see them. */
  otherTokens?: string[];
  /** Likewise every project's settings, some of which name a secret. */
  otherSettings?: FormulaSettings[];
}

/** Every project, and every sound formula in reach. A broken formula is an error only where a project enables it. */
export function loadDeployment(options: DeploymentOptions): { deployment: Deployment; warnings: string[] } {
  const sources = readSources(options);
  warningsOrThrow(sources.problems);
  const projects = resolveAllProjects(sources, readEnvironment(options.env ?? {}));
  const used = new Set(projects.length > 0 ? projects.flatMap(enabledFormulas) : [PREDICTOR]);
  const formulaProblems = [...sources.catalogue.values()].flatMap((entry) =>
    used.has(entry.name) ? entry.problems : leftOut(entry),
  );
  const warnings = warningsOrThrow([...sources.problems, ...formulaProblems]);
  return { deployment: toDeployment(sources, projects), warnings };
}

/** For a command about one project. A formula that is named is enabled for that command. */
export async function loadLocalDeployment(options: LocalDeploymentOptions): Promise<LocalDeployment> {
  const sources = readSources(options);
  warningsOrThrow(sources.problems);
  const { project, repoFolder, homed, warnings } = resolveChosenProject(sources, options);
  const entry = chooseFormula(sources, options);
  const { formula, name } = entry;
  sources.catalogue.set(name, entry);

  const layers = layersOf(sources.config, project.name);
  const use = new Map(Object.entries(project.formulas)).get(name) ?? { enabled: true, vars: {}, with: {} };
  project.formulas[name] = { ...use, enabled: use.enabled || options.formula !== undefined };
  if (formula) checkUse(formula, use, layers);
  checkFormulaNames(layers, [...sources.catalogue.keys()], "warn");
  const others = enabledFormulas(project).flatMap((other) =>
    other === name ? [] : (sources.catalogue.get(other) ?? []),
  );
  warnings.push(...warningsOrThrow([...sources.problems, ...entry.problems, ...others.flatMap(leftOut)]));
  if (!formula) throw new InputError(`${entry.file} is not a valid formula. Run "goblin validate" to see why.`);
  const { defaults, projects } = sources.config;
  const otherTokens = [defaults, ...projects.values()].flatMap((layer) => layer?.keys.token ?? []);
  const otherSettings = [defaults, ...projects.values()].flatMap((layer) =>
    [...(layer?.formulas ?? [])].map(([used, { keys }]) => ({ formula: used, with: keys.with ?? {} })),
  );
  const deployment = toDeployment(sources, [project]);
  return { deployment, project, formula, repoFolder, homed, warnings, otherTokens, otherSettings };
}

function chooseFormula({ catalogue }: Sources, { formula = PREDICTOR, cwd }: LocalDeploymentOptions): FormulaEntry {
  if (/[\\/]|\.toml$/i.test(formula)) {
    const path = resolve(cwd, formula);
    return formulaEntry(readToml(path, shortPath(path, cwd)), registry);
  }
  const entry = catalogue.get(formula);
  if (entry) return entry;
  const fix = `${chooseFrom(formula, [...catalogue.keys()])} For one of your own, give the path of its file.`;
  throw new InputError(`There is no formula called ${quote(formula)}. ${fix}`);
}

function enabledFormulas({ formulas }: Project): string[] {
  return Object.keys(formulas).filter((name) => formulas[name]?.enabled);
}

/** One warning for a broken formula that is not needed now. */
function leftOut({ name, problems }: FormulaEntry): Problem[] {
  const first = problems.find(isError);
  return first ? [{ ...first, severity: "warning", cause: `${quote(name)} is left out. ${first.cause}` }] : [];
}

function toDeployment({ config, catalogue }: Sources, projects: Project[]): Deployment {
  return {
    config: { projects, fleetDayUsd: config.fleetDayUsd, prices: config.prices },
    formulas: [...catalogue.values()].flatMap(({ formula }) => formula ?? []),
  };
}
