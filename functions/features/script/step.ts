import { randomBytes } from "node:crypto";
import { PermanentError } from "../../base/errors.ts";
import { OvertakenError } from "../../engine/state.ts";
import type { Checkpoint, StepContext, StepOutcome } from "../../engine/step.ts";
import type { Ports } from "../../host/ports.ts";
import { conclude, type JobKind, runJob, stopJob } from "../../jobs/job.ts";
import { describeJob } from "./job.ts";
import { type Attempt, attemptSchema, recordAttempt } from "./record.ts";
import { scriptSettings } from "./settings.ts";
import { takeResult, whoIsWaiting } from "./sharing.ts";

type ScriptPorts = Pick<Ports, "checkouts" | "sandbox">;

const attemptOf = (context: StepContext): Checkpoint<Attempt> => context.checkpoint("attempt", attemptSchema);

const kind: JobKind<Attempt> = { noun: "script", attemptOf, record: recordAttempt };

/** Fills in `attempt` as it learns, so that a refusal's evidence says what was refused. */
async function launch(context: StepContext, ports: ScriptPorts, attempt: Attempt): Promise<void> {
  const settings = scriptSettings.parse(context.step.with);
  const [checkouts, sandbox] = await Promise.all([ports.checkouts(), ports.sandbox()]);
  const pull = await checkouts.pullRequest();
  attempt.pr = pull?.number;
  const commit = await context.commit(() => checkouts.project.pin());
  attempt.commit = commit;
  if (pull?.fromFork && (context.scheduled || context.action?.byBot)) {
    throw new PermanentError(
      `Pull request ${pull.number} comes from a fork, so it runs only when a trusted person asks. ` +
        `Read its code, then: goblin run ${context.formula.name} --var pr=${pull.number}`,
    );
  }
  const { scenarios_repo: repo, scenarios_branch: branch } = settings;
  const hidden = repo === undefined ? undefined : await checkouts.other(repo, branch);
  attempt.scenariosCommit = await hidden?.pin();
  attempt.conclusion = await takeResult(context, attempt);
  if (attempt.conclusion) return;
  const waiting = await whoIsWaiting(context);
  attempt.waiting = waiting.others;
  const trees = {
    project: checkouts.project.tree(commit),
    scenarios: attempt.scenariosCommit === undefined ? undefined : hidden?.tree(attempt.scenariosCommit),
  };
  await context.holdLease();
  const job = describeJob(context, { id: attempt.id, commit, settings, waiting });
  attempt.handle = await sandbox.start(job, { trees, passEnv: settings.pass_env });
}

async function begin(context: StepContext, ports: ScriptPorts): Promise<Attempt> {
  const { redrives, clock } = context;
  const attempt: Attempt = { id: randomBytes(16).toString("hex"), redrives, startedAt: clock.now().toISOString() };
  await attemptOf(context).save(attempt);
  try {
    await launch(context, ports, attempt);
    await attemptOf(context).save(attempt);
  } catch (error) {
    if (!(error instanceof PermanentError) || error instanceof OvertakenError || context.signal.aborted) throw error;
    await conclude(context, kind, { attempt, inbox: { ending: error.message, read: async () => undefined } });
  }
  return attempt;
}

/** Runs the project's commands on a clean checkout, and keeps what they show as evidence. */
export function run(context: StepContext, ports: ScriptPorts): Promise<StepOutcome> {
  return runJob(context, kind, { ports, begin: () => begin(context, ports) });
}

/** Stops the job, waits for its teardown, and keeps its log. */
export function cleanup(context: StepContext, ports: Pick<Ports, "sandbox">): Promise<void> {
  return stopJob(context, kind, ports);
}
