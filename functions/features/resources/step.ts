import { messageOf } from "../../base/errors.ts";
import { type Check, type NewEvidence, writeEvidence } from "../../engine/evidence.ts";
import type { StepContext, StepOutcome } from "../../engine/step.ts";
import { endStepWith } from "../../issues/conclusion.ts";
import type { Measurement, Meter } from "./meters.ts";
import { type ResourcesSettings, resourcesSettings } from "./settings.ts";

interface Needs {
  meters(woodpeckerUrl: string | undefined): Promise<Meter[]>;
}

type Reading = { name: string } & (
  | { status: "measured"; value: number; unit: string; limit: number; passed: boolean; detail: string }
  | { status: "not configured" | "unreadable"; detail: string }
);

async function readMeter({ name, unit, threshold, read }: Meter, settings: ResourcesSettings): Promise<Reading> {
  let figure: Measurement;
  try {
    figure = await read();
  } catch (error) {
    return { name, status: "unreadable", detail: messageOf(error) };
  }
  if ("notConfigured" in figure) return { name, status: "not configured", detail: figure.notConfigured };
  const limit = settings[threshold];
  const isFloor = threshold.startsWith("min");
  const value = Math.round(figure.value * 100) / 100;
  const detail = `${value} ${unit}${figure.note ? ` (${figure.note})` : ""}; ${isFloor ? "at least" : "at most"} ${limit} allowed`;
  return {
    name,
    status: "measured",
    value,
    unit,
    limit,
    passed: isFloor ? figure.value >= limit : figure.value <= limit,
    detail,
  };
}

/** A source that is not configured has no figure and no check. One that cannot be read makes the snapshot an error. */
export async function snapshot(
  meters: readonly Meter[],
  settings: ResourcesSettings,
): Promise<Omit<NewEvidence, "category" | "commit">> {
  const readings = await Promise.all(meters.map((meter) => readMeter(meter, settings)));
  const checks = readings.flatMap((reading): Check[] =>
    reading.status === "measured"
      ? [{ name: reading.name, passed: reading.passed, detail: reading.detail, measured: true }]
      : [],
  );
  const over = checks.filter(({ passed }) => !passed);
  const unreadable = readings.filter(({ status }) => status === "unreadable");
  const absent = readings.filter(({ status }) => status === "not configured");
  const sentences = [
    ...unreadable.map(({ name, detail }) => `Could not read ${name}: ${detail}`),
    ...over.map(({ name, detail }) => `Past its threshold: ${name}, ${detail}.`),
    over.length === 0 && `All ${checks.length} readings are within their thresholds.`,
    absent.length > 0 && `Not configured: ${absent.map(({ name }) => name).join(", ")}.`,
  ];
  const verdict = unreadable.length > 0 ? "error" : over.length > 0 ? "failed" : "passed";
  return { verdict, summary: sentences.filter(Boolean).join(" "), checks, data: { readings } };
}

/** Reads what the project could run out of, and holds each figure to its threshold. */
export async function run(context: StepContext, needs: Needs): Promise<StepOutcome> {
  const settings = resourcesSettings.parse(context.step.with);
  const found = await snapshot(await needs.meters(settings.woodpecker_url), settings);
  context.signal.throwIfAborted();
  const evidence = await writeEvidence(context, { category: "resources", commit: null, ...found });
  const over = found.checks.filter(({ passed }) => !passed).map(({ name }) => name);
  const plain = {
    passed: "Every reading is within its threshold.",
    failed: `Past a threshold: ${over.join(", ")}.`,
    error: "A figure could not be read.",
  }[found.verdict];
  return endStepWith(context, { verdict: found.verdict, reason: found.summary, plain, evidence });
}
