import { z } from "zod";
import { HOUR } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import { matrixNotifier } from "../../notify/matrix.ts";
import type { Notifier } from "../../notify/notifier.ts";
import { FLEET, keys } from "../../run/keys.ts";
import type { News } from "../../run/news.ts";
import { updateJson } from "../../store/json.ts";
import type { Host } from "../host.ts";
import { hasNews, isTrouble, noticeOf } from "./notice.ts";
import { MATRIX_TOKEN, type MatrixVariables, matrixRoomOf } from "./settings.ts";

/** A scheduled formula of one project that keeps breaking, or failing its gate, says so this seldom. */
const REPEAT_TROUBLE_HOURS = 12;
/** For the whole fleet: one expired token breaks every project. */
export const MOST_TROUBLES_AN_HOUR = 10;

const TROUBLES_KEY = keys.cache(FLEET, "troubles");
export const troublesSchema = z.object({
  schemaVersion: z.literal(1),
  told: z.array(z.object({ subject: z.string(), at: z.iso.datetime() })),
});

/** By the name of the service. Each is made only when there is something to say. */
export type Channels = Record<string, () => Promise<Notifier>>;

export function matrixChannel(host: Host, variables: MatrixVariables): Channels[string] {
  const { clock, log } = host;
  return async () => matrixNotifier({ ...matrixRoomOf(variables), token: await host.secret(MATRIX_TOKEN), clock, log });
}

/** How many more troubles may be told this hour, this one included. */
async function claimTrouble({ store, clock }: Host, { execution, result }: News): Promise<number> {
  const now = clock.now();
  const subject = `${result.project}/${result.formula}/${result.outcome}`;
  let room = 0;
  await updateJson(store, TROUBLES_KEY, troublesSchema, (troubles) => {
    const within = (hours: number) =>
      (troubles?.told ?? []).filter(({ at }) => now.getTime() - Date.parse(at) < hours * HOUR);
    const recent = within(REPEAT_TROUBLE_HOURS);
    const isRepeat = execution.input.scheduledTime !== undefined && recent.some((told) => told.subject === subject);
    room = isRepeat ? 0 : MOST_TROUBLES_AN_HOUR - within(1).length;
    return room > 0 ? { schemaVersion: 1 as const, told: [...recent, { subject, at: now.toISOString() }] } : troubles;
  });
  return room;
}

/** Says what a run has to say on every channel. Throws for those that failed, once all have been tried. */
export async function notify(host: Host, channels: Channels, news: News): Promise<void> {
  // Whoever starts a dry run is watching it.
  if (news.result.dryRun && news.execution.input.scheduledTime === undefined) return;
  const room = isTrouble(news.result) ? await claimTrouble(host, news) : 0;
  if (room <= 0 && !hasNews(news.result)) return;
  const faults: string[] = [];
  const send = async ([name, open]: [string, Channels[string]]): Promise<void> => {
    try {
      const notifier = await open();
      const audience = (await notifier.isClosed()) ? "team" : "public";
      const notice = await noticeOf(host, news, { withTrouble: room > 0, audience });
      if (room === 1) notice.lines.push({ text: "Further troubles of this hour are not sent. See: goblin status" });
      await notifier.send(notice);
    } catch (error) {
      faults.push(`${name}: ${messageOf(error)}`);
    }
  };
  await Promise.all(Object.entries(channels).map(send));
  if (faults.length > 0) throw new Error(faults.join(" "));
}
