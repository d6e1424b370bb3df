import { PermanentError } from "../../base/errors.ts";
import { OvertakenError } from "../../engine/state.ts";
import type { StepContext, StepOutcome } from "../../engine/step.ts";
import { type Conclusion, endStepWith } from "../../issues/conclusion.ts";
import { concludeJob, type JobHandler, type JobNeeds, newAttempt, runJob, stopJob } from "../../jobs/job.ts";
import { describeJob } from "./job.ts";
import { recordAttempt, type ScriptAttempt, scriptAttemptSchema } from "./record.ts";
import { scriptSettings } from "./settings.ts";
import { takeResult, whoIsWaiting } from "./sharing.ts";

/** Runs the project's commands on a clean checkout, and keeps what they show as evidence. */
export async function run(context: StepContext, needs: JobNeeds): Promise<StepOutcome> {
  const progress = await runJob(context, handlerOf(context, needs), () => start(context, needs));
  return progress.status === "ended" ? endStepWith(context, progress.result) : progress;
}

/** Stops the job, waits for its teardown, and keeps its log. */
export function cleanup(context: StepContext, needs: JobNeeds): Promise<void> {
  return stopJob(context, handlerOf(context, needs));
}

function handlerOf(context: StepContext, needs: JobNeeds): JobHandler<ScriptAttempt, Conclusion> {
  return {
    noun: "script",
    checkpoint: context.checkpoint("attempt", scriptAttemptSchema),
    sandbox: () => needs.sandbox(),
    record: (attempt, inbox) => recordAttempt(context, attempt, inbox),
    async onStopped({ conclusion }) {
      if (conclusion) await context.report({ evidence: [conclusion.evidence] });
    },
  };
}

/** A job that cannot be started leaves evidence of that, like one that broke. */
async function start(context: StepContext, needs: JobNeeds): Promise<ScriptAttempt> {
  const handler = handlerOf(context, needs);
  const attempt: ScriptAttempt = newAttempt(context);
  await handler.checkpoint.save(attempt);
  try {
    await launch(context, needs, attempt);
    await handler.checkpoint.save(attempt);
  } catch (error) {
    if (!(error instanceof PermanentError) || error instanceof OvertakenError || context.signal.aborted) throw error;
    await concludeJob(handler, attempt, { ending: error.message, read: async () => undefined });
  }
  return attempt;
}

/** Fills in `attempt` as it learns, so that a refusal's evidence says what was refused. */
async function launch(context: StepContext, needs: JobNeeds, attempt: ScriptAttempt): Promise<void> {
  const settings = scriptSettings.parse(context.step.with);
  const [checkouts, sandbox] = await Promise.all([needs.checkouts(), needs.sandbox()]);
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
