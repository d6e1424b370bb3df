import {
  type CloudWatchLogsClient,
  GetLogEventsCommand,
  paginateDescribeLogStreams,
} from "@aws-sdk/client-cloudwatch-logs";
import { awsFault, explainAws } from "../../base/aws-error.ts";
import { RetryableError } from "../../base/errors.ts";
import { clipBytes, withUnixLineEnds } from "../../base/text.ts";
import { badCursor, type LogEntry, type LogPage, type LogSource, newest } from "./logs.ts";

const STREAMS_PER_PAGE = 50;
/** CloudWatch may send empty pages in the middle of a stream. */
const MAX_REQUESTS_PER_READ = 100;

interface LogEvent {
  timestamp: number;
  message: string;
}

/** A cursor is the time of the earliest event shown, and how many events of that millisecond were shown. */
async function takePage(events: AsyncIterable<LogEvent>, maxBytes: number, from: [number, number]): Promise<LogPage> {
  let [time, shown] = from;
  let toSkip = shown;
  let text = "";
  let size = 0;
  for await (const { timestamp, message } of events) {
    if (timestamp === time && toSkip-- > 0) continue;
    const line = `${new Date(timestamp).toISOString()} ${withUnixLineEnds(message).trimEnd()}\n`;
    size += Buffer.byteLength(line);
    if (text && size > maxBytes) return { text, earlier: `${time}:${shown}` };
    text = clipBytes(line, maxBytes) + text;
    if (timestamp !== time) [time, shown, toSkip] = [timestamp, 0, 0];
    shown++;
  }
  return { text };
}

/** Each stream of the log group is one log. */
export function cloudWatchLogs({ client, group }: { client: CloudWatchLogsClient; group: string }): LogSource {
  const fail = (error: unknown): never => {
    const rights = "logs:DescribeLogStreams and logs:GetLogEvents";
    throw explainAws(error, { place: `the log group ${group}`, rights });
  };

  async function list(limit: number): Promise<LogEntry[]> {
    const entries: LogEntry[] = [];
    const input = { logGroupName: group, orderBy: "LastEventTime", descending: true, limit: STREAMS_PER_PAGE } as const;
    for await (const page of paginateDescribeLogStreams({ client }, input)) {
      for (const { logStreamName: name, lastEventTimestamp, creationTime = 0 } of page.logStreams ?? []) {
        if (name) entries.push({ name, modifiedAt: new Date(lastEventTimestamp ?? creationTime).toISOString() });
      }
      if (entries.length >= limit) break;
    }
    return newest(entries, limit);
  }

  async function* newestFirst(logStreamName: string, endTime: number | undefined): AsyncGenerator<LogEvent> {
    let nextToken: string | undefined;
    for (let request = 0; request < MAX_REQUESTS_PER_READ; request++) {
      const input = { logGroupName: group, logStreamName, startFromHead: false, endTime, nextToken };
      const { events = [], nextBackwardToken } = await client.send(new GetLogEventsCommand(input));
      for (const { timestamp = 0, message = "" } of events.toReversed()) {
        if (endTime === undefined || timestamp < endTime) yield { timestamp, message };
      }
      if (!nextBackwardToken || nextBackwardToken === nextToken) return;
      nextToken = nextBackwardToken;
    }
    throw new RetryableError(`CloudWatch sent ${MAX_REQUESTS_PER_READ} pages of ${logStreamName} without filling one.`);
  }

  return {
    list: (limit) => list(limit).catch(fail),
    read: async (name, { maxBytes, cursor }) => {
      if (!/^[^:*]{1,512}$/.test(name)) return undefined;
      if (cursor && !/^\d+:\d+$/.test(cursor)) throw badCursor();
      const [time = -1, shown = 0] = cursor ? cursor.split(":").map(Number) : [];
      return takePage(newestFirst(name, cursor ? time + 1 : undefined), maxBytes, [time, shown]).catch((error) =>
        awsFault(error).name === "ResourceNotFoundException" ? undefined : fail(error),
      );
    },
  };
}
