import * as z from "zod";
import type { Comment, Issue, LabelChange } from "../adapters/forge/forge.ts";
import { daysBetween } from "../base/clock.ts";
import { RetryableError } from "../base/errors.ts";
import { actsIn, changesOf, type Handled, isPredictionLabel, mayDecide, triagersIn } from "./handling.ts";
import { hasLabel, hasPredictionLabel, LABELS } from "./labels.ts";
import { type Marker, readMarker, splitMarker } from "./marker.ts";
import type { Mirror, MirrorSource } from "./mirror.ts";

export interface Remark extends Comment {
  trusted: boolean;
  /** Only on a trusted comment. */
  marker: Marker | undefined;
}

/** An issue, with what Goblin may believe about it. */
export interface Entry {
  /** Without what people who cannot write have done to triage it. Of their closing, only its time is left. */
  issue: Issue;
  trusted: boolean;
  /** Only on a trusted issue. */
  marker: Marker | undefined;
  comments: Remark[];
  /** Closed by someone who cannot write, so the closing is no part of any verdict. */
  closedByOutsider?: true;
  /** Perhaps a former writer's prediction. It is not believed, and all that it may do is keep a repeat from being filed. */
  doubtful?: { marker: Marker | undefined };
}

export interface Entries {
  /** Every issue, by number, oldest first. */
  entries: ReadonlyMap<number, Entry>;
  trusts(login: string): boolean;
}

export function trustedLogins(
  { writers, unlisted = [], bots }: Pick<Mirror, "writers" | "unlisted" | "bots">,
  alsoTrusted: readonly string[],
): (login: string) => boolean {
  const asked = unlisted.flatMap(({ login, mayWrite }) => (mayWrite ? login : []));
  const logins = new Set([...writers, ...asked, ...bots, ...alsoTrusted].map((login) => login.toLowerCase()));
  return (login) => logins.has(login.toLowerCase());
}

/** Who may write, who could once, and who might have: no forge says what rights someone used to have. */
class People {
  readonly trusts: (login: string) => boolean;
  readonly #isNamed: (login: string) => boolean;
  readonly #wroteUntil: ReadonlyMap<string, string>;
  readonly #triagers: ReadonlyMap<string, string>;
  readonly #firstWatched: number;

  constructor(mirror: Mirror, alsoTrusted: readonly string[]) {
    this.trusts = trustedLogins(mirror, alsoTrusted);
    this.#isNamed = trustedLogins({ writers: [], bots: [] }, alsoTrusted);
    this.#wroteUntil = new Map(mirror.seen?.writers.map(({ login, until }) => [login, until]));
    this.#triagers = triagersIn(mirror);
    this.#firstWatched = Math.min(mirror.seen?.fromIssue ?? Infinity, this.#firstOfPresentBot(mirror.issues));
  }

  couldWrite(login: string, at: string): boolean {
    return this.trusts(login) || at <= (this.#wroteUntil.get(login) ?? "");
  }

  /** Goblin may share its account with every workflow, such as one that closes stale issues or obeys strangers. */
  isSharedBot(login: string): boolean {
    return login.endsWith("[bot]") && !this.#isNamed(login);
  }

  /** Has done what takes more rights than opening an issue does. */
  hasTriaged(login: string): boolean {
    return this.#triagers.has(login);
  }

  /** Whether its author may have been a writer before Goblin could see it, as a bot that has been replaced was. */
  mayBeEarlierWriter({ number, author }: Issue): boolean {
    return number < this.#firstWatched || this.hasTriaged(author);
  }

  #firstOfPresentBot(issues: readonly Issue[]): number {
    const isFiled = ({ author, body }: Issue): boolean => this.trusts(author) && readMarker(body) !== undefined;
    const bot = issues.findLast(isFiled)?.author;
    return issues.find((issue) => issue.author === bot && isFiled(issue))?.number ?? Infinity;
  }
}

/** Goblin gives one label, to what it files. */
function isAutomatic({ by, name, added }: LabelChange, { author }: Issue, people: People): boolean {
  return people.isSharedBot(by) && !(by === author && added && name.toLowerCase() === LABELS.unreviewed);
}

/** The labels as they would be if only writers had changed them. */
function labelsThatCount(issue: Issue, handled: Handled, people: People): string[] {
  const counts = (change: LabelChange): boolean =>
    people.couldWrite(change.by, change.at) && !isAutomatic(change, issue, people);
  const present = issue.labels.filter((name) => {
    if (!mayDecide(name, issue)) return true;
    const changes = changesOf(handled, name);
    const lastAdded = changes.findLast(({ added }) => added);
    return (lastAdded && counts(lastAdded)) || changes.findLast(counts)?.added;
  });
  const takenOff = Object.values(LABELS).filter((name) => {
    const changes = changesOf(handled, name);
    const isOn = issue.labels.some((label) => label.toLowerCase() === name);
    return !isOn && changes.at(-1)?.added === false && changes.findLast(counts)?.added;
  });
  return [...present, ...takenOff];
}

function asItCounts(issue: Issue, handled: Handled, people: People): Pick<Entry, "issue" | "closedByOutsider"> {
  const labelled = { ...issue, labels: labelsThatCount(issue, handled, people) };
  const { closedAs: _closedAs, closedBy, ...rest } = labelled;
  const isByWriter =
    closedBy && !people.isSharedBot(closedBy) && people.couldWrite(closedBy, issue.closedAt ?? issue.updatedAt);
  // Whoever is named, it takes a writer to put a commit in the repository.
  const counts = isByWriter || issue.closedByCommit;
  return issue.state === "open" || counts ? { issue: labelled } : { issue: rest, closedByOutsider: true };
}

/** On some forges anyone can label an issue while opening it, and on all of them its author can close it. */
function isDoubtful(issue: Issue, handled: Handled, people: People): boolean {
  const changes = issue.labels.filter(isPredictionLabel).map((name) => changesOf(handled, name).at(-1));
  if (changes.every((change) => change && isAutomatic(change, issue, people))) return false;
  if (people.hasTriaged(issue.author) || changes.some((change) => change?.by !== issue.author)) return true;
  return people.mayBeEarlierWriter(issue) && (issue.state === "open" || issue.closedBy !== issue.author);
}

function readEntry(given: Issue, handled: Handled | undefined, people: People): Entry {
  const counted = handled ? asItCounts(given, handled, people) : { issue: given };
  const isVouchedFor = hasPredictionLabel(counted.issue);
  const trusted = people.trusts(given.author) || isVouchedFor;
  // A writer who takes up a stranger's issue vouches for what can be seen of it, and not for a marker.
  const mayBeOwn = people.couldWrite(given.author, given.createdAt) || people.mayBeEarlierWriter(given);
  const marker = mayBeOwn ? readMarker(given.body) : undefined;
  const entry = { ...counted, trusted, marker: trusted ? marker : undefined, comments: [] };
  const isInDoubt = handled && !isVouchedFor && !entry.marker && isDoubtful(given, handled, people);
  return isInDoubt ? { ...entry, doubtful: { marker } } : entry;
}

/** An entry as the search for repeats takes it. Nothing else may believe what this gives. */
export function asRemembered(entry: Entry): Entry {
  return entry.doubtful ? { ...entry, trusted: true, marker: entry.doubtful.marker } : entry;
}

/** Reads a mirror with the rules of trust: writers, the bot and `alsoTrusted` are believed, and nobody else. */
export function readEntries(mirror: Mirror, alsoTrusted: readonly string[]): Entries {
  const people = new People(mirror, alsoTrusted);
  const { trusts } = people;
  const handled = new Map(mirror.handled?.map((one) => [one.number, one]));
  const entries = new Map(
    mirror.issues.map((issue) => [issue.number, readEntry(issue, handled.get(issue.number), people)]),
  );
  for (const comment of mirror.comments) {
    const entry = entries.get(comment.issue);
    if (!entry) continue;
    const marker = readMarker(comment.body);
    const isByWriter = trusts(comment.author) && (marker !== undefined || !people.isSharedBot(comment.author));
    // A bot account that has since been replaced still speaks for the issues that it filed.
    const trusted = isByWriter || Boolean(marker && entry.marker && comment.author === entry.issue.author);
    entry.comments.push({ ...comment, trusted, marker: trusted ? marker : undefined });
  }
  return { entries, trusts };
}

// Where a forge's list of writers may leave people out, it is asked about them one by one, at a request each.

/** In one reading of the forge. A workflow's token has 1,000 requests an hour. */
const MAX_PEOPLE_ASKED = 500;
/** What a reading spends on questions that can wait. */
const SPARE_QUESTIONS = { usual: 1, whole: 20 };
const WRITER_DAYS = 1;
const STRANGER_DAYS = 7;

export const permissionSchema = z.object({ login: z.string(), mayWrite: z.boolean(), askedAt: z.string() });
export type Permission = z.infer<typeof permissionSchema>;

interface Speaker {
  login: string;
  /** When they last wrote on, labelled or closed a prediction or an action. Other issues only a model reads. */
  decidedAt: string | undefined;
  spokeAt: string;
  permission: Permission | undefined;
}

export function isListed({ writers, bots }: Mirror, trusted: readonly string[]): (login: string) => boolean {
  return trustedLogins({ writers, bots }, trusted);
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
  function hear(login: string, at: string, decides: boolean): void {
    const heard = speakers.get(login);
    speakers.set(login, {
      login,
      decidedAt: decides ? later(heard?.decidedAt, at) : heard?.decidedAt,
      spokeAt: later(heard?.spokeAt, at),
      permission: permissions.get(login),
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
  return [...new Set(queue)];
}

/** Keeps the answers of `old` about those who have written something, and renews them. No writer's outlives a whole read. */
export async function askAboutUnlisted(source: MirrorSource, mirror: Mirror, old?: Mirror): Promise<Permission[]> {
  const listed = isListed(mirror, source.trusted);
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
