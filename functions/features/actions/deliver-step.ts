import type { Repo } from "../../adapters/repo/repo.ts";
import type { StepContext, StepOutcome } from "../../engine/step.ts";
import type { Ports } from "../../host/ports.ts";
import type { EvidenceItem } from "../../issues/evidence-list.ts";
import { deliver, readPieces } from "./deliver.ts";
import type { NamedEvidence } from "./result-text.ts";

type Needs = Pick<Ports, "tracker" | "forges" | "repo">;

async function deliverAll(context: StepContext, ports: Needs): Promise<void> {
  const opened: Repo[] = [];

  /** In the store or committed. Opening the repositories is slow, and only a check that failed calls for it. */
  async function earlierEvidence(pieces: readonly NamedEvidence[]): Promise<EvidenceItem[]> {
    const [{ listEvidence }, sources] = await Promise.all([import("../../issues/evidence-list.ts"), ports.repo()]);
    for (const source of [sources.main, sources.ops]) if (source) opened.push(await source.open(await source.pin()));
    const [main, ops] = opened;
    const items = main ? await listEvidence({ store: context.store, project: context.project.name, main, ops }) : [];
    return items.filter(({ category }) => pieces.some(({ evidence }) => evidence.category === category));
  }

  try {
    const to = { tracker: await ports.tracker(), forges: await ports.forges(), earlierEvidence };
    await deliver(context, await readPieces(context), to);
  } finally {
    await Promise.all(opened.map((repo) => repo.close()));
  }
}

/** Posts and commits the evidence of the steps before it. A dry run keeps it in the store. */
export async function run(context: StepContext, ports: Needs): Promise<StepOutcome> {
  if (!context.dryRun) await deliverAll(context, ports);
  return { status: "done" };
}

/** A run that broke for good is reported too. One that merely died is left for the poller to start again. */
export async function cleanup(context: StepContext, ports: Needs): Promise<void> {
  if (context.fault !== undefined && !context.dryRun) await deliverAll(context, ports);
}
