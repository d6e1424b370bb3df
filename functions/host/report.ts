import { systemClock } from "../base/clock.ts";
import { describeProblem, isError } from "../base/problem.ts";
import { inspectSources } from "../config/sources.ts";
import { invalidTrouble } from "../engine/troubles.ts";
import { readStatus } from "../features/operate/status.ts";
import { buildReport, type ReportPage, troublePage } from "../features/scores/page/page.ts";
import { readFacts } from "../features/scores/scores.ts";
import { type Opened, openProjects, type ScoreOptions } from "./projects.ts";
import { deploymentNamed } from "./site.ts";

/** The page for the project that is named, or else for all, on this machine or on AWS. */
export async function report(options: ScoreOptions = {}): Promise<ReportPage & Pick<Opened, "publish">> {
  const { host, site, publish, offline, warnings } = await openProjects(options);
  const watched = site();
  const [projects, { projects: troubled }] = await Promise.all([readFacts(host, { offline }), readStatus(watched)]);
  const told = new Set(troubled.flatMap(({ troubles }) => troubles.map(({ detail }) => detail)));
  const { store, clock } = host;
  const sources = {
    store,
    clock,
    projects,
    troubled,
    flags: watched.flags,
    warnings: warnings.filter((warning) => !told.has(warning)),
  };
  return { ...(await buildReport(sources)), publish };
}

/** A page that says so, when goblin.toml has an error that keeps `report` from reading any project. */
export function invalidSettingsPage(options: ScoreOptions): string | undefined {
  const { env = process.env, cwd = process.cwd(), clock = systemClock } = options;
  if (deploymentNamed({ ...options, env }) !== undefined) return undefined;
  const error = inspectSources({ configFile: options.config, cwd }).problems.find(isError);
  // A file that is not there is a slip in --config.
  if (!error || error.line === null) return undefined;
  return troublePage(invalidTrouble(describeProblem(error)), clock.now());
}
