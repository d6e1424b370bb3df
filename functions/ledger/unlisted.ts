import { z } from "zod";
import { daysBetween } from "../base/clock.ts";
import { RetryableError } from "../base/errors.ts";
import { actsIn, triagersIn } from "./handling.ts";
import { hasLabel, hasPredictionLabel, LABELS } from "./labels.ts";
import { splitMarker } from "./marker.ts";
import type { Mirror, MirrorSource } from "./mirror.ts";
import { trustedLogins } from "./trust.ts";

// Where a forge's list of writers may leave people out, it is asked about them one by one, at a request each.

/** In one reading of the forge. A workflow's token has 1,000 requests an hour. */
const MOST_PEOPLE_ASKED = 500;
/** What a reading spends on questions that can wait. */
const SPARE_QUESTIONS = { usual: 1, whole: 20 };
const WRITER_DAYS = 1;
const STRANGER_DAYS = 7;

export const standingSchema = z.object({ login: z.string(), mayWrite: z.boolean(), askedAt: z.string() });
export type Standing = z.infer<typeof standingSchema>;

interface Speaker {
  login: string;
  /** When they last wrote on, labelled or closed a prediction or an action. Other issues only a model reads. */
  decidedAt: string | undefined;
  spokeAt: string;
  standing: Standing | undefined;
}

export function isListed({ writers, bots }: Mirror, trusted: readonly string[]): (login: string) => boolean {
  return trustedLogins({ writers, bots }, trusted);
}

/** Undefined when the forge will not say. */
export async function ask(
  { tracker, clock }: Pick<MirrorSource, "tracker" | "clock">,
  login: string,
  triagedAt: string | undefined,
): Promise<Standing | undefined> {
  const askedAt = clock.now().toISOString();
  const mayWrite = await tracker.mayWrite?.(login, triagedAt);
  return mayWrite === undefined ? undefined : { login, mayWrite, askedAt };
}

const later = (a: string | undefined, b: string): string => (a && a > b ? a : b);

function speakersIn(mirror: Mirror, known: readonly Standing[]): Speaker[] {
  const { issues, comments } = mirror;
  const standings = new Map(known.map((standing) => [standing.login, standing]));
  const speakers = new Map<string, Speaker>();
  function hear(login: string, at: string, decides: boolean): void {
    const heard = speakers.get(login);
    speakers.set(login, {
      login,
      decidedAt: decides ? later(heard?.decidedAt, at) : heard?.decidedAt,
      spokeAt: later(heard?.spokeAt, at),
      standing: standings.get(login),
    });
  }
  const decisive = new Map<number, boolean>();
  for (const issue of issues) {
    const decides =
      hasPredictionLabel(issue) || hasLabel(issue, LABELS.action) || splitMarker(issue.body).tag !== undefined;
    decisive.set(issue.number, decides);
    hear(issue.author, issue.createdAt, decides);
  }
  for (const { issue, author, updatedAt } of comments) {
    const decides = decisive.get(issue);
    if (decides !== undefined) hear(author, updatedAt, decides);
  }
  for (const { by, at } of actsIn(mirror)) hear(by, at, true);
  return [...speakers.values()];
}

/** Who else is worth a request, the most pressing first. */
function doubts(speakers: readonly Speaker[], now: Date): Speaker[] {
  const age = ({ standing }: Speaker): number => (standing ? daysBetween(standing.askedAt, now) : 0);
  const spokeSince = ({ standing, spokeAt }: Speaker): boolean => standing !== undefined && spokeAt > standing.askedAt;
  const oldestFirst = speakers.toSorted((a, b) => age(b) - age(a));
  const writers = oldestFirst.filter(({ standing }) => standing?.mayWrite);
  const strangers = oldestFirst.filter(({ standing, decidedAt }) => decidedAt && standing?.mayWrite === false);
  const queue = [
    ...writers.filter(spokeSince),
    ...strangers.filter(spokeSince),
    ...speakers.filter(({ standing }) => !standing).sort((a, b) => b.spokeAt.localeCompare(a.spokeAt)),
    ...writers.filter((writer) => age(writer) >= WRITER_DAYS),
    ...strangers.filter((stranger) => age(stranger) >= STRANGER_DAYS),
  ];
  return [...new Set(queue)];
}

/** Keeps the answers of `old` about those who have written something, and renews them. No writer's outlives a whole read. */
export async function askAboutUnlisted(source: MirrorSource, mirror: Mirror, old?: Mirror): Promise<Standing[]> {
  const listed = isListed(mirror, source.trusted);
  const speakers = speakersIn(mirror, old?.unlisted ?? []).filter(({ login }) => !listed(login));
  const isWhole = mirror.readWholeAt !== old?.readWholeAt;

  const triagers = triagersIn(mirror);
  const isSurelyIn = ({ login, standing }: Speaker): number =>
    Number(triagers.has(login) || standing?.mayWrite === true);
  // In the order in which they wrote, so that a crowd cannot keep anyone waiting.
  const pressing = new Set(
    speakers
      .filter(
        ({ standing, decidedAt = "" }) => decidedAt > (standing?.askedAt ?? "") || (isWhole && standing?.mayWrite),
      )
      .sort((a, b) => isSurelyIn(b) - isSurelyIn(a) || a.spokeAt.localeCompare(b.spokeAt)),
  );
  const others = doubts(
    speakers.filter((speaker) => !pressing.has(speaker)),
    source.clock.now(),
  ).slice(0, isWhole ? SPARE_QUESTIONS.whole : SPARE_QUESTIONS.usual);

  try {
    for (const speaker of [...pressing, ...others].slice(0, MOST_PEOPLE_ASKED)) {
      speaker.standing = await ask(source, speaker.login, triagers.get(speaker.login));
    }
  } catch (error) {
    // Any stranger's comment leads to a question, so one that fails must not end the run. The next reading asks again.
    if (!(error instanceof RetryableError)) throw error;
  }
  return speakers.flatMap(({ standing }) => standing ?? []);
}
