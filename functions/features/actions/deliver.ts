import type { CommitStatus } from "../../adapters/forge/delivery.ts";
import type { Forge, Tracker } from "../../adapters/forge/forge.ts";
import { readJson } from "../../adapters/store/json.ts";
import { messageOf, PermanentError } from "../../base/errors.ts";
import { plural } from "../../base/text.ts";
import { evidenceSchema } from "../../engine/evidence.ts";
import { actionRunId } from "../../engine/identity.ts";
import { OvertakenError } from "../../engine/state.ts";
import type { StepContext } from "../../engine/step.ts";
import { basisOfAction, testedBy } from "../../issues/action.ts";
import { type Audience, type Basis, evidenceFor, mayDisclose, repositoryAudience } from "../../issues/disclosure.ts";
import { Ledger } from "../../issues/ledger.ts";
import { commitEvidence, keepsEvidence, setStatusOnce } from "../../issues/publish.ts";
import { postResult, type ResultText } from "../../issues/results.ts";
import { RESULT_COMMENT } from "../../issues/verdict.ts";
import { describeRun, type NamedEvidence, pullOf } from "./result-text.ts";
import { type EarlierEvidence, judgePrediction } from "./verdict.ts";

export interface Destinations {
  tracker: Tracker;
  /** Undefined when issues are kept in a folder. */
  forges: { main: Forge; ops: Forge | undefined } | undefined;
  earlierEvidence(pieces: readonly NamedEvidence[]): ReturnType<EarlierEvidence["files"]>;
}

export async function readPieces({ store, project, soFar }: StepContext): Promise<NamedEvidence[]> {
  const pieces: NamedEvidence[] = [];
  for (const name of soFar.evidence) {
    const evidence = await readJson(store, `${project.name}/${name}`, evidenceSchema);
    if (evidence) pieces.push({ name, evidence });
  }
  return pieces;
}

/** A token that may not do this costs a warning, and not the result that the run has already. */
async function ifAllowed<T>({ log }: StepContext, what: string, write: () => Promise<T>): Promise<T | undefined> {
  try {
    return await write();
  } catch (error) {
    if (!(error instanceof PermanentError) || error instanceof OvertakenError) throw error;
    log.warn(`Could not ${what}: ${messageOf(error)}`);
    return undefined;
  }
}

function statusOf({ formula }: StepContext, pieces: readonly NamedEvidence[]): CommitStatus {
  const context = `goblin/${formula.name}`;
  const verdicts = pieces.map(({ evidence }) => evidence.verdict);
  if (verdicts.includes("error")) return { context, state: "error", description: "Could not run" };
  if (verdicts.includes("failed")) return { context, state: "failure", description: "The gate failed" };
  const count = pieces.flatMap(({ evidence }) => evidence.checks).length;
  return { context, state: "success", description: count > 0 ? `${plural(count, "check")} passed` : "Passed" };
}

async function commitPieces(
  context: StepContext,
  { main, ops }: NonNullable<Destinations["forges"]>,
  pieces: readonly NamedEvidence[],
): Promise<void> {
  // What a pull request's code produced is not evidence about the branch, and nor is a run that broke.
  const worthKeeping = pieces.filter((piece) => piece.evidence.verdict !== "error" && !pullOf(piece));
  if (worthKeeping.length === 0) return;
  for (const forge of ops ? [main, ops] : [main]) {
    const branch = (forge === main ? context.project.branch : undefined) ?? (await forge.defaultBranch());
    const head = await forge.head(branch);
    if (!(await keepsEvidence(forge, head))) continue;
    const audience = repositoryAudience(await forge.isPublic());
    const about: Basis[] = forge === main || (await main.isOpenToAll?.()) ? [] : ["repository"];
    for (const { name, evidence } of mayDisclose(about, audience) ? worthKeeping : []) {
      const shown = evidenceFor(evidence, audience);
      if (!shown) continue;
      const file = { name, content: `${JSON.stringify(shown.evidence, null, 2)}\n`, basis: [...about, ...shown.basis] };
      context.log.info(await commitEvidence(context, forge, { branch, head, file }));
    }
    return;
  }
}

/** Takes a run's evidence to everyone who is waiting for it, each once. */
export async function deliver(context: StepContext, pieces: readonly NamedEvidence[], to: Destinations): Promise<void> {
  const { runId, action, fault, formula, project } = context;
  const { tracker, forges } = to;
  const pull = pieces.map(pullOf).find(Boolean);
  const commit = pieces.at(-1)?.evidence.commit ?? undefined;
  const provisional = fault !== undefined;
  const ledger = action || pull ? await Ledger.current(context, tracker) : undefined;
  const secrecy =
    action && ledger
      ? basisOfAction(ledger.history.entries.get(action.number), ledger.history, tracker.hasConfidentialIssues === true)
      : [];

  if (ledger) {
    const isExplained = pieces.some(({ evidence }) => evidence.verdict === "error");
    const entry = action && ledger.history.entries.get(action.number);
    const expect = entry && testedBy(entry, ledger.history)?.expect;
    const describe = (audience: Audience): ResultText =>
      describeRun({ pieces, formula: formula.name, fault, expect }, audience);
    const audience = repositoryAudience(ledger.history.isPublic);
    if (pull && commit && forges && mayDisclose(secrecy, audience)) {
      const marker = { type: RESULT_COMMENT, runId, key: `pull-${pull}`, commit, ...(provisional && { provisional }) };
      await ledger.commentOnPull(forges.main, pull, { ...describe(audience), marker });
      const status = statusOf(context, pieces);
      if (!fault || isExplained)
        await ifAllowed(context, "set the commit's status", () =>
          setStatusOnce(context, forges.main, { commit, status, basis: secrecy }),
        );
    }
    if (action) {
      const first = actionRunId(project.name, action.number);
      const earlier = {
        files: () => to.earlierEvidence(pieces),
        isOwnRun: (id: string) => `${id}-`.startsWith(`${first}-`),
      };
      const evidence = fault ? [] : pieces.map((piece) => piece.evidence);
      await postResult(ledger, {
        action: action.number,
        runId,
        commit,
        describe,
        provisional,
        onSettled: (settled) => context.report({ settled: [settled] }),
        judge: (tested) => judgePrediction(evidence, { ...tested, earlier }),
      });
    }
  }
  if (forges && !fault && mayDisclose(secrecy, "members"))
    await ifAllowed(context, "commit the evidence", () => commitPieces(context, forges, pieces));
}
