import type { BoundFormula } from "../formula/formula.ts";
import { DEFAULT_TIMEOUT_MINUTES } from "../run/protocol.ts";
import type { StepContext } from "../run/step.ts";
import type { Job } from "../sandbox/job.ts";
import { MAX_SCRIPT_MINUTES, type ScriptSettings } from "./script-settings.ts";
import { READS_FOCUS, type Waiting } from "./script-sharing.ts";
import { scriptVariables } from "./script-variables.ts";

/** Where test runners put JUnit XML unless they are told otherwise. */
const USUAL_REPORTS = ["**/junit*.xml", "**/TEST-*.xml", "**/test-results/**/*.xml"];
/** As in `--junitxml=report.xml`, `--outputFile out/tests.xml` or `--test-reporter-destination=node.xml`. */
const REPORT_OPTION =
  /(?:junit[\w-]{0,20}|outputFile|reporter-destination)[= ]["']?(?:\.\/)?(\w[\w./-]{0,200}\.xml)\b/gi;
const OWN_EVIDENCE = "evidence/*/*.json";

export function categoryOf(formula: BoundFormula, { category }: ScriptSettings): string {
  return category ?? formula.name.replace(/^run-(?=[a-z0-9])/i, "");
}

/** Where reports are looked for when the step names none. */
function usualReports(formula: BoundFormula, settings: ScriptSettings): string[] {
  if (settings.evidence === "json") return [OWN_EVIDENCE];
  // The command may change its folder first.
  const named = [...settings.run.matchAll(REPORT_OPTION)].map(([, path]) => `**/${path}`);
  return [...USUAL_REPORTS, ...named, `evidence/${categoryOf(formula, settings)}/*.json`];
}

export function describeJob(
  { formula, project, runId }: StepContext,
  { id, commit, settings, waiting }: { id: string; commit: string; settings: ScriptSettings; waiting: Waiting },
): Job {
  const { setup, run, teardown, start, url, health, scenarios, scenarios_setup, report, artifacts = [] } = settings;
  const minutes = settings.timeout_minutes ?? formula.timeoutMinutes ?? DEFAULT_TIMEOUT_MINUTES;
  const { plain, prefixed } = scriptVariables(formula.values);
  return {
    schemaVersion: 1,
    id,
    setup,
    run,
    againOn: waiting.mayBeJudged ? settings.failure_codes : undefined,
    lookFor: waiting.others.length > 0 ? READS_FOCUS : undefined,
    teardown,
    stack: start ? { start, url, health, seconds: settings.start_seconds } : undefined,
    scenarios: { folder: scenarios ?? ".", setup: scenarios_setup },
    timeoutSeconds: Math.min(minutes, MAX_SCRIPT_MINUTES) * 60,
    env: {
      ...plain,
      ...settings.env,
      ...prefixed,
      PROJECT_NAME: project.name,
      GOBLIN_RUN_ID: runId,
      GOBLIN_COMMIT: commit,
    },
    reports: [report ?? usualReports(formula, settings)].flat(),
    artifacts: [artifacts].flat(),
  };
}
