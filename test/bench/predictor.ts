import { wordReader } from "../../functions/features/predictor/check/same-cause.ts";
import { selectFindings } from "../../functions/features/predictor/check/select.ts";
import { verifyFindings } from "../../functions/features/predictor/check/verify.ts";
import { crowdedHistory, fileOf, lineOf, openCrowded, titleOf } from "../predictor/crowded.ts";
import { toolCall } from "../support/messages.ts";
import { cite, finding, plan } from "../support/plans.ts";
import type { Row } from "./row.ts";

const REPEATS = 5;
const MAX_GATE_MS = 300;
const MAX_REQUEST_BYTES = 40_000;
const TURNS = 20;
const MIN_CACHED = 0.85;

type Crowded = Awaited<ReturnType<typeof openCrowded>>;

async function medianMs(work: () => unknown) {
  const times: number[] = [];
  for (let repeat = 0; repeat < REPEATS; repeat++) {
    const start = performance.now();
    await work();
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[Math.floor(REPEATS / 2)];
}

async function gateRow({ sourcesWith }: Crowded, issues: number): Promise<Row> {
  const history = crowdedHistory(issues * 0.8);
  const sources = sourcesWith(history);
  const findings = Array.from({ length: 20 }, (_, nth) =>
    finding(0, {
      // Half have the key of an earlier prediction, and all are worded like many.
      key: nth % 2 ? `cause-${nth}` : `new-${nth}`,
      title: titleOf(nth + 100_003),
      citations: [cite(fileOf(nth), lineOf(nth))],
    }),
  );
  const rules = { runId: "today", maxIssues: 5, exploitProbability: 0.7, formulas: [] };
  const measured = await medianMs(async () => {
    const checked = await verifyFindings(findings, { sources, urls: [] });
    if (checked.some((item) => "fault" in item)) throw new Error("A finding of the benchmark is not sound.");
    return selectFindings(checked, history, rules);
  });
  const baseline = await medianMs(() => {
    const readWords = wordReader();
    for (const { issue } of history.entries.values()) readWords(`${issue.title} ${issue.body}`);
  });
  return {
    work: `Check: 20 findings against ${history.entries.size.toLocaleString("en-US")} issues`,
    measured: `${Math.round(measured)} ms`,
    baseline: `${Math.round(baseline)} ms to read every issue's words once`,
    ratio: measured / baseline,
    target: "under 0.3 s",
    met: measured < MAX_GATE_MS,
  };
}

async function requestRow({ requestsOf }: Crowded, predictions: number): Promise<Row> {
  const [first] = await requestsOf(predictions, [plan()]);
  const bytes = Buffer.byteLength(first.raw);
  const whole = crowdedHistory(predictions).predictions.reduce(
    (sum, { issue }) => sum + issue.title.length + issue.body.length,
    0,
  );
  return {
    work: `First request, at ${predictions.toLocaleString("en-US")} predictions`,
    measured: `${(bytes / 1000).toFixed(1)} KB`,
    baseline: `${Math.round(whole / 1000)} KB of predictions`,
    ratio: bytes / whole,
    target: "under 40 KB",
    met: bytes < MAX_REQUEST_BYTES,
  };
}

async function prefixRow({ requestsOf }: Crowded): Promise<Row> {
  const requests = await requestsOf(50, ({ turn }) =>
    turn < TURNS - 1 ? toolCall("read_file", { path: fileOf(turn) }) : plan(),
  );
  const total = (field: string) => requests.reduce((sum, { usage }) => sum + usage[field], 0);
  const cached = total("cache_read_input_tokens");
  const all = cached + total("cache_creation_input_tokens") + total("input_tokens");
  return {
    work: `Input tokens of a ${requests.length}-turn run that repeat a cached prefix`,
    measured: `${Math.round((100 * cached) / all)}%`,
    baseline: `${all.toLocaleString("en-US")} input tokens, as the stand-in counts them`,
    ratio: cached / all,
    target: "85% or more",
    met: cached / all >= MIN_CACHED,
  };
}

export async function predictorRows(): Promise<Row[]> {
  const crowded = await openCrowded();
  try {
    return [
      await gateRow(crowded, 1000),
      await gateRow(crowded, 10_000),
      await requestRow(crowded, 50),
      await requestRow(crowded, 5000),
      await prefixRow(crowded),
    ];
  } finally {
    await crowded.close();
  }
}
