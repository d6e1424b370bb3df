import {
  CloudWatchClient,
  type CloudWatchClientConfig,
  GetMetricDataCommand,
  type MetricStat,
} from "@aws-sdk/client-cloudwatch";
import { type Clock, DAY, SECOND } from "../../base/clock.ts";
import type { Formula } from "../../config/formula/formula.ts";
import type { Measurement, Meter } from "../../features/resources/meters.ts";
import { awsNames } from "./names.ts";

/** What one GetMetricData request takes. */
const MAX_QUERIES = 500;

interface AwsMeterOptions {
  name: string;
  bucket: string;
  formulas: readonly Formula[];
  clock: Clock;
  config: CloudWatchClientConfig;
}

/** What can run short on AWS. A function's own disk and memory say nothing about the next one's. */
export function awsMeters({ name, bucket, formulas, clock, config }: AwsMeterOptions): Meter[] {
  const client = new CloudWatchClient(config);

  /** Every data point of the last `days`, the newest of each metric first. */
  async function points(stats: readonly Omit<MetricStat, "Period">[], days: number): Promise<number[]> {
    const span = { StartTime: new Date(clock.now().getTime() - days * DAY), EndTime: clock.now() };
    const values: number[] = [];
    for (let from = 0; from < stats.length; from += MAX_QUERIES) {
      const MetricDataQueries = stats
        .slice(from, from + MAX_QUERIES)
        .map((stat, place) => ({ Id: `m${place}`, MetricStat: { ...stat, Period: DAY / SECOND } }));
      const { MetricDataResults = [] } = await client.send(
        new GetMetricDataCommand({ ...span, MetricDataQueries, ScanBy: "TimestampDescending" }),
      );
      values.push(...MetricDataResults.flatMap(({ Values = [] }) => Values));
    }
    return values;
  }

  async function bucketSize(): Promise<Measurement> {
    const Dimensions = [
      { Name: "BucketName", Value: bucket },
      { Name: "StorageType", Value: "StandardStorage" },
    ];
    // S3 reports this once a day, and late.
    const [bytes] = await points(
      [{ Metric: { Namespace: "AWS/S3", MetricName: "BucketSizeBytes", Dimensions }, Stat: "Average" }],
      4,
    );
    return bytes === undefined ? { notConfigured: "S3 has not reported a size yet." } : { value: bytes / 2 ** 30 };
  }

  async function throttles(): Promise<Measurement> {
    const steps = formulas.flatMap((formula) =>
      formula.steps.map(({ id }) => awsNames.stepFunction(name, formula.name, id)),
    );
    const stats = [awsNames.finishFunction(name), ...steps].map((Value) => ({
      Metric: { Namespace: "AWS/Lambda", MetricName: "Throttles", Dimensions: [{ Name: "FunctionName", Value }] },
      Stat: "Sum",
    }));
    const sums = await points(stats, 1);
    return sums.length === 0
      ? { notConfigured: "Lambda has reported nothing in the last day." }
      : { value: sums.reduce((a, b) => a + b) };
  }

  return [
    { name: "bucket size", unit: "GB", threshold: "max_bucket_gb", read: bucketSize },
    { name: "Lambda throttles", unit: "in 24 hours", threshold: "max_throttles", read: throttles },
  ];
}
