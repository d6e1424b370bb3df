import type { Job } from "../../adapters/sandbox/job.ts";
import type { BoundFormula } from "../../config/formula/formula.ts";
import { DEFAULT_TIMEOUT_MINUTES } from "../../engine/protocol.ts";
import type { RunInfo } from "../../engine/step.ts";
import { MAX_SCRIPT_MINUTES } from "../../jobs/settings.ts";
import type { ScriptSettings } from "./settings.ts";
import { READS_FOCUS, type Waiting } from "./sharing.ts";

// A variable's value may come from an issue, so it must never land where a shell or a tool looks for code to run.

/** Names that the system, a shell, a common tool or Goblin gives a meaning to. */
const RESERVED = [
  /^(?:HOME|USER|LOGNAME|HOSTNAME|SHELL|SHLVL|TERM|TZ|LANG|LANGUAGE|(?:OLD)?PWD|TMP|TEMP|TMPDIR|E?UID|CI|DISPLAY)$/,
  /^(?:ENV|IFS|PS\d|SHELLOPTS|GLOBIGNORE|POSIXLY_CORRECT|RANDOM|SECONDS|TMOUT|_)$/,
  /^(?:CC|CXX|CPP|LD|AR|AS|RM|MAKE|MAKEFILES|EDITOR|VISUAL|PAGER|BROWSER|CHROMIUM|LESS(?:OPEN|CLOSE))$/,
  /^(?:EVIDENCE_FILE|ARTIFACTS_DIR|PROJECT_NAME|PROJECT_REPO_ROOT|BASE_URL)$/,
  /^(?:BASH|PYTHON|PERL|RUBY|RUST[CD]|GO(?:ROOT|PROXY|ENV|TOOLCHAIN|WORK|BIN)$)/,
  /^(?:LD|DYLD|LC|XDG|SSH|SSL|GIT|NODE|NPM|YARN|PNPM|PIP|UV|PYTEST|CARGO|BUNDLE|GEM|DOTNET|FOUNDRY|PLAYWRIGHT)_/,
  /^(?:DOCKER|COMPOSE|KUBE|AWS|ANTHROPIC|GOBLIN)/,
  /(?:^(?:CD|CLASS|GO|MAN)?PATH|_HOME|_PROXY|_OPTS|_OPTIONS|_COMMAND|\wFLAGS|(?:LIBRARY|CONFIG|GCONV|LUA)_PATH|ASKPASS)$/,
];
/** The few that tools read in small letters too. */
const RESERVED_IN_ANY_CASE = /^npm_|^yarn_|_proxy$/i;

function isFree(name: string): boolean {
  return !RESERVED_IN_ANY_CASE.test(name) && !RESERVED.some((pattern) => pattern.test(name));
}

/** `prefixed` always arrives. `plain` has each name as declared and in capitals, where that means nothing else. */
export function scriptVariables(values: Readonly<Record<string, string>>): {
  prefixed: Record<string, string>;
  plain: Record<string, string>;
} {
  const declared = Object.entries(values).map(([name, value]) => [name.replaceAll("-", "_"), value] as const);
  const capitals = declared.map(([name, value]) => [name.toUpperCase(), value] as const);
  return {
    prefixed: Object.fromEntries(capitals.map(([name, value]) => [`GOBLIN_VAR_${name}`, value])),
    plain: Object.fromEntries([...capitals, ...declared].filter(([name]) => isFree(name))),
  };
}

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
  { formula, project, runId }: RunInfo,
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
