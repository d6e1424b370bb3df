import { randomBytes } from "node:crypto";
import { PermanentError } from "../../base/errors.ts";
import { NO_USAGE } from "../../engine/result.ts";
import type { Checkpoint, StepContext, StepOutcome } from "../../engine/step.ts";
import type { Ports } from "../../host/ports.ts";
import { type JobKind, runJob, stopJob } from "../../jobs/job.ts";
import { planHold, settleHold, takeHold } from "./hold.ts";
import type { ModelAccess, RedTeamInput, Tried } from "./job.ts";
import { jobOf } from "./job.ts";
import { recall } from "./memory.ts";
import { type Attempt, attemptSchema, recordAttempt, resumeOf } from "./record.ts";
import { redTeamSettings } from "./settings.ts";

type Needs = Pick<Ports, "checkouts" | "sandbox" | "jobModel">;

const attemptOf = (context: StepContext): Checkpoint<Attempt> => context.checkpoint("attempt", attemptSchema);

const kind: JobKind<Attempt> = {
  noun: "job",
  attemptOf,
  record: recordAttempt,
  release: async (context, { search }) => {
    if (search) await settleHold(context, search.hold, 0);
  },
};

/** Holds the whole budget, or notes in `attempt` why there is to be no search. */
async function planSearch(
  context: StepContext,
  attempt: Attempt,
  { access, tried }: { access: ModelAccess | undefined; tried: Tried[] },
): Promise<RedTeamInput["search"]> {
  const { budgetUsd: usd, step } = context;
  const resume = await resumeOf(context).load();
  const spentBefore = resume?.conversation.usage ?? NO_USAGE;
  if (!access || usd === 0) {
    attempt.unsearched = access ? "the run may spend nothing" : "the run has no model";
    return undefined;
  }
  const left = Math.max(0, usd - (spentBefore.costUsd ?? 0));
  const hold = planHold(context, { id: attempt.id, usd: left, fleetDayUsd: access.fleetDayUsd });
  attempt.search = { analyst: access.id, hold, spentBefore };
  await attemptOf(context).save(attempt);
  attempt.unsearched = await takeHold(context, hold);
  if (attempt.unsearched === undefined)
    return { model: access.forJob, usd, task: step.description || step.title, tried, resume };
  attempt.search = undefined;
  return undefined;
}

async function begin(context: StepContext, ports: Needs): Promise<Attempt> {
  const { redrives, clock, project, runId } = context;
  const settings = redTeamSettings.parse(context.step.with);
  const [checkouts, sandbox] = await Promise.all([ports.checkouts(), ports.sandbox()]);
  if (await checkouts.pullRequest()) {
    throw new PermanentError("The red team runs only on the primary branch: its job holds the model key. Drop pr.");
  }
  const access = await ports.jobModel(settings.model_key);
  const commit = await context.commit(() => checkouts.project.pin());
  const { kept, tried } = await recall(context);
  const id = randomBytes(16).toString("hex");
  const attempt: Attempt = { id, redrives, commit, startedAt: clock.now().toISOString() };
  const search = await planSearch(context, attempt, { access, tried });
  await attemptOf(context).save(attempt);
  await context.holdLease();
  const variables = { PROJECT_NAME: project.name, GOBLIN_RUN_ID: runId, GOBLIN_COMMIT: commit };
  attempt.handle = await sandbox.start(jobOf(id, { settings, kept, search }, variables), {
    trees: { project: checkouts.project.tree(commit) },
    passEnv: settings.pass_env,
    secrets: { [settings.model_key]: access?.key },
  });
  await attemptOf(context).save(attempt);
  return attempt;
}

/** Has a job replay the known attacks on a throw-away chain and search for new ones, and keeps what it shows. */
export function run(context: StepContext, ports: Needs): Promise<StepOutcome> {
  return runJob(context, kind, { ports, begin: () => begin(context, ports) });
}

/** Stops the job and its chain, settles its budget, and keeps its checkpoint for a redrive. */
export function cleanup(context: StepContext, ports: Pick<Ports, "sandbox">): Promise<void> {
  return stopJob(context, kind, ports);
}
