import * as z from "zod";
import type { Rpc } from "../../adapters/chain/rpc.ts";
import { withViem } from "../../adapters/chain/with-viem.ts";
import { tryParseJson } from "../../base/schema.ts";
import { clip, decodeText, plural } from "../../base/text.ts";
import { evidenceSchema, writeEvidence } from "../../engine/evidence.ts";
import { keys } from "../../engine/keys.ts";
import type { ProjectStore, StepContext, StepOutcome } from "../../engine/step.ts";
import { endStepWith } from "../../issues/conclusion.ts";
import { protocolSettings } from "./settings.ts";

interface Needs {
  rpc(options: { secret: string; batchSize: number }): Promise<Rpc>;
}

/** How far back the last snapshot is looked for. */
const EARLIER_FILES = 10;

const integer = z.string().regex(/^-?\d+$/);

/** The `data` of a snapshot's evidence. Integers are strings, since JSON's numbers lose digits. */
export const snapshotSchema = z.object({
  chainId: z.number(),
  block: z.object({ number: z.number(), hash: z.string(), time: z.string() }),
  metrics: z.array(
    z.object({
      name: z.string(),
      /** A hash of what was read. A value is compared only with one that was read the same way. */
      definition: z.string(),
      raw: integer,
      value: z.string(),
      /** Since the last snapshot, in the units of `value`. */
      change: z.string().nullable(),
    }),
  ),
});
export type ChainSnapshot = z.infer<typeof snapshotSchema>;

const earlierSchema = evidenceSchema.pick({ runId: true, finishedAt: true }).extend({ data: snapshotSchema });

async function lastSnapshot(
  { store, project, runId }: ProjectStore & { runId: string },
  { category, chainId }: { category: string; chainId: number },
): Promise<ChainSnapshot | undefined> {
  const files = await store.list(`${keys.evidence(project.name)}${category}/`);
  // In key order, DATE-10 comes before DATE-2, and both before DATE.
  const place = (key: string): string => key.replace(/(\d{4}-\d\d-\d\d)\.json$/, "$1-1.json");
  const names = files.map(({ key }) => key).sort((a, b) => place(a).localeCompare(place(b), "en", { numeric: true }));
  const stored = await Promise.all(names.slice(-EARLIER_FILES).map((key) => store.get(key)));
  return stored
    .flatMap((file) => (file && tryParseJson(decodeText(file.body), earlierSchema)) ?? [])
    .findLast((evidence) => evidence.runId !== runId && evidence.data.chainId === chainId)?.data;
}

/** Reads a protocol's health at one block, and keeps it as evidence. A value past a threshold fails the gate. */
export async function run(context: StepContext, needs: Needs): Promise<StepOutcome> {
  const settings = protocolSettings.parse(context.step.with);
  const { category, chain_id: chainId } = settings;
  const { takeSnapshot } = await withViem(() => import("./snapshot.ts"));
  const rpc = await needs.rpc({ secret: settings.rpc, batchSize: settings.batch });
  const { snapshot, checks } = await takeSnapshot(rpc, settings, await lastSnapshot(context, { category, chainId }));

  const failed = checks.filter(({ passed }) => !passed).map(({ name }) => name);
  const metrics = plural(checks.length, "metric");
  const verdict = failed.length > 0 ? "failed" : "passed";
  const result =
    verdict === "failed"
      ? `${failed.length} of ${metrics} past a threshold: ${clip(failed.join(", "), 300)}`
      : `${metrics}, none past a threshold`;
  const summary = `Block ${snapshot.block.number} of chain ${chainId}: ${result}.`;
  const evidence = await writeEvidence(context, {
    category,
    summary,
    checks,
    commit: null,
    verdict,
    public: true,
    data: snapshot,
  });
  return endStepWith(context, { verdict, reason: summary, basis: [], evidence });
}
