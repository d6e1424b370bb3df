import { clip, plural } from "../base/text.ts";
import { withViem } from "../chain/load.ts";
import { lastSnapshot } from "../evaluator/protocol-history.ts";
import { protocolSettings } from "../evaluator/protocol-settings.ts";
import { reasonFor } from "../ledger/publish.ts";
import { writeEvidence } from "../run/evidence.ts";
import type { StepContext, StepOutcome } from "../run/step.ts";
import type { Ports } from "./ports.ts";

/** Reads a protocol's health at one block, and keeps it as evidence. A value past a threshold fails the gate. */
export async function run(context: StepContext, ports: Pick<Ports, "rpc">): Promise<StepOutcome> {
  const settings = protocolSettings.parse(context.step.with);
  const { category, chain_id: chainId } = settings;
  const { takeSnapshot } = await withViem(() => import("../evaluator/protocol.ts"));
  const rpc = await ports.rpc({ secret: settings.rpc, batchSize: settings.batch });
  const { snapshot, checks } = await takeSnapshot(rpc, settings, await lastSnapshot(context, { category, chainId }));

  const failed = checks.filter(({ passed }) => !passed).map(({ name }) => name);
  const metrics = plural(checks.length, "metric");
  const gate = failed.length > 0 ? "failed" : "passed";
  const result =
    gate === "failed"
      ? `${failed.length} of ${metrics} past a threshold: ${clip(failed.join(", "), 300)}`
      : `${metrics}, none past a threshold`;
  const summary = `Block ${snapshot.block.number} of chain ${chainId}: ${result}.`;
  const evidence = await writeEvidence(context, {
    category,
    summary,
    checks,
    commit: null,
    verdict: gate,
    public: true,
    data: snapshot,
  });
  await context.report({ reason: await reasonFor(context, { summary }), evidence: [evidence] });
  return { status: "done", gate };
}
