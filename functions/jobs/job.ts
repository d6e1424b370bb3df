import type { PullRequest } from "../adapters/forge/delivery.ts";
import type { Inbox, Sandbox, Tree } from "../adapters/sandbox/sandbox.ts";
import { MINUTE, SECOND } from "../base/clock.ts";
import { messageOf, PermanentError } from "../base/errors.ts";
import type { Checkpoint, StepContext, StepOutcome } from "../engine/step.ts";
import type { Attempt, Conclusion } from "../features/script/record.ts";
import type { Ports } from "../host/ports.ts";
import { reasonFor } from "../issues/publish.ts";

export interface TreeSource {
  /** The commit that a run starting now should examine. */
  pin(): Promise<string>;
  tree(commit: string): Tree;
}

/** Whole commits, for commands to run in. */
export interface Checkouts {
  /** The one that the run's `pr` variable names. `project` then pins its head. */
  pullRequest(): Promise<PullRequest | undefined>;
  project: TreeSource;
  /** `owner/name` on the project's forge, or a folder for a local run. */
  other(repo: string, branch: string | undefined): Promise<TreeSource>;
}

/** Left of an invocation for keeping what the job brought back. */
const KEEPING_MS = 2 * MINUTE;
const MIN_WAIT_SECONDS = 2;

/** What sets apart one kind of step whose work is a job in the sandbox. */
export interface JobKind<A extends Attempt> {
  /** What a warning calls the job. */
  noun: string;
  attemptOf(context: StepContext): Checkpoint<A>;
  /** Keeps what the job left as evidence. Safe to repeat. */
  record(context: StepContext, attempt: A, inbox: Inbox): Promise<Conclusion>;
  /** Gives back what was held for a job that never started. */
  release?(context: StepContext, attempt: A): Promise<void>;
}

interface Job<A extends Attempt> {
  kind: JobKind<A>;
  sandbox: Sandbox;
}

export async function conclude<A extends Attempt>(
  context: StepContext,
  kind: JobKind<A>,
  { attempt, inbox }: { attempt: A; inbox: Inbox },
): Promise<Conclusion> {
  const conclusion = await kind.record(context, attempt, inbox);
  attempt.conclusion = conclusion;
  await kind.attemptOf(context).save(attempt);
  return conclusion;
}

async function discard<A extends Attempt>({ log }: StepContext, { kind, sandbox }: Job<A>, attempt: A): Promise<void> {
  await sandbox
    .discard(attempt)
    .catch((error) => log.warn(`The ${kind.noun}'s files stay behind: ${messageOf(error)}`));
}

/** Stops the step's job if it has one, waits for its teardown, and keeps what it left. */
export async function stopJob<A extends Attempt>(
  context: StepContext,
  kind: JobKind<A>,
  ports: Pick<Ports, "sandbox">,
): Promise<void> {
  const attempt = await kind.attemptOf(context).load();
  if (!attempt) return;
  const sandbox = await ports.sandbox();
  if (!attempt.conclusion) {
    const inbox = await sandbox.stop(attempt, context.signal);
    if (attempt.handle !== undefined) await conclude(context, kind, { attempt, inbox });
    else await kind.release?.(context, attempt);
  }
  if (attempt.conclusion) await context.report({ evidence: [attempt.conclusion.evidence] });
  await discard(context, { kind, sandbox }, attempt);
}

/** Waits for a job as long as this invocation may. Once it has ended, its verdict is the step's gate. */
async function follow<A extends Attempt>(context: StepContext, job: Job<A>, attempt: A): Promise<StepOutcome> {
  const { clock, signal } = context;
  let { conclusion } = attempt;
  if (!conclusion) {
    const withinMs = Math.max(0, context.deadline.getTime() - clock.now().getTime() - KEEPING_MS);
    const progress = await job.sandbox.progress(attempt, { withinMs, signal });
    if (progress.status === "running") {
      const seconds = (clock.now().getTime() - Date.parse(attempt.startedAt)) / SECOND;
      return progress.blocks
        ? { status: "again" }
        : { status: "wait", seconds: Math.max(MIN_WAIT_SECONDS, seconds / 4) };
    }
    conclusion = await conclude(context, job.kind, { attempt, inbox: progress.inbox });
  }
  const { verdict, evidence, basis = ["internal"], plain } = conclusion;
  const reason = await reasonFor(context, { summary: conclusion.reason, basis, plain, evidence });
  await context.report({ evidence: [evidence], reason });
  await discard(context, job, attempt);
  if (verdict === "error") throw new PermanentError(reason);
  return { status: "done", gate: verdict };
}

/** One invocation of the step: it follows the job that is under way, or else the one that `begin` starts. */
export async function runJob<A extends Attempt>(
  context: StepContext,
  kind: JobKind<A>,
  { ports, begin }: { ports: Pick<Ports, "sandbox">; begin(): Promise<A> },
): Promise<StepOutcome> {
  const job = { kind, sandbox: await ports.sandbox() };
  const saved = await kind.attemptOf(context).load();
  const isCurrent = saved?.redrives === context.redrives && (saved.handle ?? saved.conclusion) !== undefined;
  if (isCurrent) return follow(context, job, saved);
  // An earlier redrive's job, or one that an invocation died in starting.
  await stopJob(context, kind, ports);
  return follow(context, job, await begin());
}
