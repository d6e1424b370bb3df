import { Duration, Stack } from "aws-cdk-lib";
import {
  Alarm,
  AlarmStatusWidget,
  Dashboard,
  GraphWidget,
  GraphWidgetView,
  LogQueryWidget,
  Metric,
  TreatMissingData,
} from "aws-cdk-lib/aws-cloudwatch";
import { SnsAction } from "aws-cdk-lib/aws-cloudwatch-actions";
import { Construct } from "constructs";
import { InputError } from "../functions/base/errors.ts";
import type { Config } from "../functions/config/config.ts";
import { awsNames } from "../functions/host/aws/names.ts";
import { METRIC_NAMESPACE, type MetricName } from "../functions/host/aws/settings.ts";
import type { Shared } from "./worker.ts";

const HOUR = Duration.hours(1);
const SHARE_OF_CAP = 0.8;

/** Any 24 hours may hold the end of one morning and the start of the next, hence two runs for each project. */
function usualSpendUsd({ fleetDayUsd, projects }: Config): number {
  if (fleetDayUsd !== undefined) return fleetDayUsd * SHARE_OF_CAP;
  return projects.reduce((sum, { dayUsd, runUsd }) => sum + (dayUsd ?? 2 * runUsd), 0) || 1;
}

/** The alarms and the dashboard. Their number does not grow with the fleet. */
export class Monitoring extends Construct {
  constructor(scope: Construct, id: string, props: { shared: Shared; spendAlarmUsd: number | undefined }) {
    super(scope, id);
    const { blueprint, alerts } = props.shared;
    const { name } = blueprint;
    const spendUsd = props.spendAlarmUsd ?? usualSpendUsd(blueprint.deployment.config);
    if (!(spendUsd > 0)) throw new InputError("spendAlarmUsd must be a number of dollars above 0.");

    const sum = (metricName: MetricName, period = HOUR): Metric =>
      new Metric({
        namespace: METRIC_NAMESPACE,
        metricName,
        dimensionsMap: { service: name },
        statistic: "Sum",
        period,
      });
    const waiting = (queue: "lostStarts" | "lostEvents"): Metric =>
      alerts[queue].metricApproximateNumberOfMessagesVisible();
    const watched: Record<string, [metric: Metric, description: string, threshold?: number]> = {
      "run-broke": [sum("RunsBroken"), "A run broke. See: goblin runs --aws --outcome error"],
      "run-never-started": [sum("RunsMissed"), "A scheduled run never started. The dashboard names it."],
      "start-lost": [waiting("lostStarts"), "Scheduler could not start a run. Read its dead letters, then purge them."],
      "event-lost": [waiting("lostEvents"), "finish or the upkeep failed. Read their dead letters, then purge them."],
      "notification-failed": [sum("NotificationsFailed"), "A notification was not sent. The dashboard says why."],
      spend: [
        sum("SpendUsd", Duration.days(1)),
        "The model has cost more than usual. See: goblin status --aws",
        spendUsd,
      ],
    };
    const alarms = Object.entries(watched).map(([what, [metric, alarmDescription, threshold = 1]]) => {
      const alarmName = `${awsNames.prefix(name)}${what}`;
      const alarm = new Alarm(this, what, {
        alarmName,
        alarmDescription,
        metric,
        threshold,
        evaluationPeriods: 1,
        treatMissingData: TreatMissingData.NOT_BREACHING,
      });
      alarm.addAlarmAction(new SnsAction(alerts.topic));
      // By name, because moto, on which a deploy is tested, cannot look up an alarm's ARN.
      return Alarm.fromAlarmName(this, `Named-${what}`, alarmName);
    });

    const daily = (title: string, names: MetricName[]): GraphWidget =>
      new GraphWidget({
        title,
        left: names.map((each) => sum(each, Duration.days(1))),
        view: GraphWidgetView.TIME_SERIES,
        stacked: true,
        width: 8,
      });
    const logs = (title: string, queryLines: string[]): LogQueryWidget =>
      new LogQueryWidget({
        title,
        logGroupNames: [awsNames.finishFunction(name), awsNames.upkeepFunction(name)].map((it) => `/aws/lambda/${it}`),
        queryLines,
        width: 12,
      });
    new Dashboard(this, "Dashboard", {
      // Dashboards of all regions share one set of names.
      dashboardName: `${name}-${Stack.of(this).region}`,
      defaultInterval: Duration.days(14),
      widgets: [
        [new AlarmStatusWidget({ title: "Alarms", alarms, width: 24 })],
        [
          daily("Runs", ["RunsPassed", "GatesFailed", "RunsSkipped", "RunsBroken", "RunsMissed"]),
          daily("Issues filed", ["IssuesFiled"]),
          daily("The model's cost, USD", ["SpendUsd"]),
        ],
        [
          logs("Trouble", [
            "fields @timestamp, project, runId, message",
            'filter outcome = "error" or level in ["WARN", "ERROR"]',
            "sort @timestamp desc",
            "limit 50",
          ]),
          logs("Costliest projects", [
            "filter SpendUsd > 0",
            "stats sum(SpendUsd) as usd by project",
            "sort usd desc",
            "limit 20",
          ]),
        ],
      ],
    });
  }
}
