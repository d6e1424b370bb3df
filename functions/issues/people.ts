import * as z from "zod";
import { handlingSchema, type Issue, type LabelChange, type Tracker } from "../adapters/forge/forge.ts";
import { daysBetween, MINUTE } from "../base/clock.ts";
import { RetryableError } from "../base/errors.ts";
import { unique } from "../base/lists.ts";
import { hasLabel, hasPredictionLabel, LABELS } from "./labels.ts";
import { readMarker, splitMarker } from "./marker.ts";
import type { Mirror, MirrorSource } from "./mirror.ts";

// What a forge's lists leave out about people. Asking costs requests, so the mirror keeps the answers.

export function trustedLogins(
  { writers, unlisted = [], bots }: Pick<Mirror, "writers" | "unlisted" | "bots">,
  alsoTrusted: readonly string[],
): (login: string) => boolean {
  const asked = unlisted.flatMap(({ login, mayWrite }) => (mayWrite ? login : []));
  const logins = new Set([...writers, ...asked, ...bots, ...alsoTrusted].map((login) => login.toLowerCase()));
  return (login) => logins.has(login.toLowerCase());
}

// Who labelled and closed each prediction.

export const handledSchema = handlingSchema.extend({
  /** What the issue was like when the forge was asked. */
  asOf: z.string(),
  updatedAt: z.string(),
});
export type Handled = z.infer<typeof handledSchema>;

export const isPredictionLabel = (name: string): boolean => hasPredictionLabel({ labels: [name] });

/** On a closed issue any label may be a verdict, as `wontfix` is. */
export function mayDecide(label: string, { state }: Issue): boolean {
  return state === "closed" || isPredictionLabel(label);
}

function triageLabels(issue: Issue): string[] {
  return unique(issue.labels.filter((name) => mayDecide(name, issue)).map((name) => name.toLowerCase())).sort();
}

function stateOf(issue: Issue): string {
  return [issue.state, issue.closedAt, issue.closedAs, ...triageLabels(issue)].filter(Boolean).join(" ");
}

export function changesOf({ labels }: Handled, name: string): LabelChange[] {
  return labels.filter((change) => change.name.toLowerCase() === name.toLowerCase());
}

interface Act {
  by: string;
  at: string;
  /** False for labelling an issue while opening it and for closing one's own, which anyone may be able to do. */
  tookRights: boolean;
}

/** Each change of a prediction's labels, and its closing. */
export function actsIn({ issues, handled = [] }: Mirror): Act[] {
  const labelled = new Map(handled.map(({ number, labels }) => [number, labels]));
  return issues.flatMap(({ number, author, createdAt, closedBy, closedAt }) => {
    const labels = labelled.get(number);
    if (!labels) return [];
    const isLater = (at: string): boolean => Date.parse(at) - Date.parse(createdAt) > MINUTE;
    const acts = labels.map(({ by, at, added }) => ({ by, at, tookRights: by !== author || !added || isLater(at) }));
    return closedBy && closedAt ? [...acts, { by: closedBy, at: closedAt, tookRights: closedBy !== author }] : acts;
  });
}

/** When each person last used the right to triage. */
export function triagersIn(mirror: Mirror): Map<string, string> {
  const acts = actsIn(mirror).filter(({ tookRights }) => tookRights);
  return new Map(acts.sort((a, b) => a.at.localeCompare(b.at)).map(({ by, at }) => [by, at]));
}

/** A writer may do again what someone else did, which leaves the issue looking the same. And a forge's record may lag. */
function isOpenToDoubt(issue: Issue, known: Handled, writes: (login: string) => boolean): boolean {
  const labellers = triageLabels(issue).map((name) => changesOf(known, name).at(-1)?.by);
  const isUnsigned = issue.state === "closed" && known.closedBy === undefined;
  return isUnsigned || labellers.some((login) => login === undefined || !writes(login));
}

function isWorthAsking(issue: Issue, known: Handled | undefined, writes: (login: string) => boolean): boolean {
  if (known) {
    return (
      known.asOf !== stateOf(issue) || (known.updatedAt !== issue.updatedAt && isOpenToDoubt(issue, known, writes))
    );
  }
  if (readMarker(issue.body)?.type !== "prediction") return hasPredictionLabel(issue);
  const isAsFiled = writes(issue.author) && stateOf(issue) === `open ${LABELS.unreviewed}`;
  return !isAsFiled;
}

/** Asks about each prediction whose labels or state have changed since `old`, and writes the closings into the issues. */
export async function askAboutHandling(
  tracker: Pick<Tracker, "handling">,
  issues: readonly Issue[],
  { old, writes }: { old: readonly Handled[]; writes(login: string): boolean },
): Promise<{ issues: Issue[]; handled: Handled[] }> {
  const known = new Map(old.map((handled) => [handled.number, handled]));
  const asked = issues.filter((issue) => isWorthAsking(issue, known.get(issue.number), writes));
  const answers = new Map((await tracker.handling?.(asked))?.map((answer) => [answer.number, answer]));
  for (const issue of asked) {
    const { number, updatedAt } = issue;
    known.set(number, { number, labels: [], ...answers.get(number), asOf: stateOf(issue), updatedAt });
  }
  return {
    issues: issues.map((issue) => {
      const { closedBy, closedByCommit } = known.get(issue.number) ?? {};
      return closedBy ? { ...issue, closedBy, ...(closedByCommit && { closedByCommit }) } : issue;
    }),
    handled: issues.flatMap(({ number }) => known.get(number) ?? []),
  };
}

// Where a forge's list of writers may leave people out, it is asked about them one by one, at a request each.

/** In one reading of the forge. A workflow's token has 1,000 requests an hour. */
const MAX_PEOPLE_ASKED = 500;
/** How many questions that could wait are asked in a usual reading, and in a whole one. */
const SPARE_QUESTIONS = { usual: 1, whole: 20 };
/** An answer is renewed after this long. */
const WRITER_DAYS = 1;
const STRANGER_DAYS = 7;

export const permissionSchema = z.object({ login: z.string(), mayWrite: z.boolean(), askedAt: z.string() });
type Permission = z.infer<typeof permissionSchema>;

interface Speaker {
  login: string;
  /** When they last wrote on, labelled or closed a prediction or an action. Other issues only a model reads. */
  decidedAt: string | undefined;
  spokeAt: string;
  permission: Permission | undefined;
}

/** Undefined when the forge will not say. */
export async function askPermission(
  { tracker, clock }: Pick<MirrorSource, "tracker" | "clock">,
  login: string,
  triagedAt: string | undefined,
): Promise<Permission | undefined> {
  const askedAt = clock.now().toISOString();
  const mayWrite = await tracker.mayWrite?.(login, triagedAt);
  return mayWrite === undefined ? undefined : { login, mayWrite, askedAt };
}

const later = (a: string | undefined, b: string): string => (a && a > b ? a : b);

function speakersIn(mirror: Mirror, known: readonly Permission[]): Speaker[] {
  const { issues, comments } = mirror;
  const permissions = new Map(known.map((permission) => [permission.login, permission]));
  const speakers = new Map<string, Speaker>();
  function note(login: string, at: string, decides: boolean): void {
    const before = speakers.get(login);
    speakers.set(login, {
      login,
      decidedAt: decides ? later(before?.decidedAt, at) : before?.decidedAt,
      spokeAt: later(before?.spokeAt, at),
      permission: permissions.get(login),
    });
  }
  const decisive = new Map<number, boolean>();
  for (const issue of issues) {
    const decides =
      hasPredictionLabel(issue) || hasLabel(issue, LABELS.action) || splitMarker(issue.body).tag !== undefined;
    decisive.set(issue.number, decides);
    note(issue.author, issue.createdAt, decides);
  }
  for (const { issue, author, updatedAt } of comments) {
    const decides = decisive.get(issue);
    if (decides !== undefined) note(author, updatedAt, decides);
  }
  for (const { by, at } of actsIn(mirror)) note(by, at, true);
  return [...speakers.values()];
}

/** Who else is worth a request, the most pressing first. */
function worthAsking(speakers: readonly Speaker[], now: Date): Speaker[] {
  const age = ({ permission }: Speaker): number => (permission ? daysBetween(permission.askedAt, now) : 0);
  const spokeSince = ({ permission, spokeAt }: Speaker): boolean =>
    permission !== undefined && spokeAt > permission.askedAt;
  const oldestFirst = speakers.toSorted((a, b) => age(b) - age(a));
  const writers = oldestFirst.filter(({ permission }) => permission?.mayWrite);
  const strangers = oldestFirst.filter(({ permission, decidedAt }) => decidedAt && permission?.mayWrite === false);
  const queue = [
    ...writers.filter(spokeSince),
    ...strangers.filter(spokeSince),
    ...speakers.filter(({ permission }) => !permission).sort((a, b) => b.spokeAt.localeCompare(a.spokeAt)),
    ...writers.filter((writer) => age(writer) >= WRITER_DAYS),
    ...strangers.filter((stranger) => age(stranger) >= STRANGER_DAYS),
  ];
  return unique(queue);
}

/** Keeps and renews the answers of `old` about those who have spoken. A whole read asks about every writer again. */
export async function askAboutUnlisted(source: MirrorSource, mirror: Mirror, old?: Mirror): Promise<Permission[]> {
  const listed = trustedLogins({ writers: mirror.writers, bots: mirror.bots }, source.trusted);
  const speakers = speakersIn(mirror, old?.unlisted ?? []).filter(({ login }) => !listed(login));
  const isWhole = mirror.readWholeAt !== old?.readWholeAt;

  const triagers = triagersIn(mirror);
  const isSurelyIn = ({ login, permission }: Speaker): number =>
    Number(triagers.has(login) || permission?.mayWrite === true);
  // In the order in which they wrote, so that a crowd cannot keep anyone waiting.
  const pressing = new Set(
    speakers
      .filter(
        ({ permission, decidedAt = "" }) =>
          decidedAt > (permission?.askedAt ?? "") || (isWhole && permission?.mayWrite),
      )
      .sort((a, b) => isSurelyIn(b) - isSurelyIn(a) || a.spokeAt.localeCompare(b.spokeAt)),
  );
  const others = worthAsking(
    speakers.filter((speaker) => !pressing.has(speaker)),
    source.clock.now(),
  ).slice(0, isWhole ? SPARE_QUESTIONS.whole : SPARE_QUESTIONS.usual);

  try {
    for (const speaker of [...pressing, ...others].slice(0, MAX_PEOPLE_ASKED)) {
      speaker.permission = await askPermission(source, speaker.login, triagers.get(speaker.login));
    }
  } catch (error) {
    // Any stranger's comment leads to a question, so one that fails must not end the run. The next reading asks again.
    if (!(error instanceof RetryableError)) throw error;
  }
  return speakers.flatMap(({ permission }) => permission ?? []);
}
