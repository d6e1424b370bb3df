import { stemmer } from "stemmer";
import { squeeze } from "../../../issues/findings/quotable.ts";
import { isSamePassage, type VerifiedFinding } from "../../../issues/findings/verified.ts";
import type { RememberedCitation } from "../../../issues/marker.ts";

/** Only the start of a body is compared. What an issue is about is said there. */
export const COMPARED_CHARACTERS = 2000;

const FILLER: ReadonlySet<string> = new Set(
  (
    "a an and any are as at be been but by can could did do does for from get gets had has have if in into is it its " +
    "lack lacks may might missing no not of on or our so still than that the their then there this to too was we were when which while " +
    "will with without would bug issue prediction fix t s doesn isn don"
  ).split(" "),
);

const UNSPACED = "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Thai}\\u30fc";
const TOKEN = new RegExp(
  `([${UNSPACED}]+)|(?:(?![${UNSPACED}])[\\p{L}\\p{M}\\p{N}])+|\\p{Extended_Pictographic}`,
  "gu",
);
const ASCII_TOKEN = /[a-z0-9]+/g;
const FILE_NAME =
  /(?<![\w.-])[\w-]{2,80}(?:\.[\w-]{1,20}){0,3}\.(?:[cm]?[jt]sx?|py|rb|go|rs|java|kt|cs|c|cc|cpp|h|php|sh|sql|sol|swift|md|toml|ya?ml|json)\b/g;

/** Turns text into the set of its stemmed words. Languages written without spaces give pairs of characters. */
export function wordReader(): (text: string) => Set<string> {
  // A filler word's stem is empty, so it is dropped.
  const stems = new Map<string, string>([...FILLER].map((word) => [word, ""]));
  function add(word: string, words: Set<string>): void {
    let stem = stems.get(word);
    if (stem === undefined) {
      stem = stemmer(word);
      stems.set(word, stem);
    }
    if (stem !== "") words.add(stem);
  }
  return (text) => {
    const words = new Set<string>();
    if (/^[\t-~]*$/.test(text)) {
      for (const word of text.toLowerCase().match(ASCII_TOKEN) ?? []) add(word, words);
      return words;
    }
    for (const [word, unspaced] of text.normalize("NFKC").replaceAll("\u200b", "").toLowerCase().matchAll(TOKEN)) {
      if (!unspaced) add(word, words);
      else for (let at = 0; at < Math.max(1, unspaced.length - 1); at++) words.add(unspaced.slice(at, at + 2));
    }
    return words;
  };
}

/** Names of files, without their folders, since people often leave those out. */
export function fileNamesIn(text: string): Set<string> {
  return new Set((text.toLowerCase().match(FILE_NAME) ?? []).filter((name) => name !== "node.js"));
}

function countShared(a: ReadonlySet<string>, b: ReadonlySet<string>): number {
  let shared = 0;
  for (const word of a) if (b.has(word)) shared++;
  return shared;
}

interface Wording {
  title: ReadonlySet<string>;
  /** The title's words and the body's. */
  all: ReadonlySet<string>;
  files: ReadonlySet<string>;
}

interface Likeness {
  /** Words that both titles have, as a share of the words that either has. */
  titles: number;
  sharedInTitles: number;
  /** How much of each title the other's whole text accounts for: the lesser share, and the greater. */
  leastCover: number;
  mostCover: number;
  /** How much of the second title the first's whole text accounts for. */
  secondCover: number;
  /** Of the words that set each title apart from the other, the share that the other's body has: the lesser, and the mean. */
  leastEcho: number;
  meanEcho: number;
  texts: number;
  /** Undefined unless both name files. */
  shareFile: boolean | undefined;
  /** Each title has a number that the other's text lacks, as two objectives or two versions would. */
  otherNumbers: boolean;
}

export function likeness(a: Wording, b: Wording): Likeness {
  const ratio = (part: number, whole: number): number => (whole === 0 ? 0 : part / whole);
  // One or two words are found in many texts by chance.
  const cover = (of: Wording, by: Wording): number => ratio(countShared(of.title, by.all), Math.max(3, of.title.size));
  const hasOwnNumber = (of: Wording, by: Wording): boolean =>
    [...of.title].some((word) => /\d/.test(word) && !by.title.has(word));
  const sharedInTitles = countShared(a.title, b.title);
  const echo = (of: Wording, by: Wording): number =>
    ratio(countShared(of.title, by.all) - sharedInTitles, of.title.size - sharedInTitles);
  const sharedInTexts = countShared(a.all, b.all);
  return {
    titles: ratio(sharedInTitles, a.title.size + b.title.size - sharedInTitles),
    sharedInTitles,
    leastCover: Math.min(cover(a, b), cover(b, a)),
    mostCover: Math.max(cover(a, b), cover(b, a)),
    secondCover: cover(b, a),
    leastEcho: Math.min(echo(a, b), echo(b, a)),
    meanEcho: (echo(a, b) + echo(b, a)) / 2,
    texts: ratio(sharedInTexts, Math.sqrt(a.all.size * b.all.size)),
    shareFile: a.files.size > 0 && b.files.size > 0 ? countShared(a.files, b.files) > 0 : undefined,
    otherNumbers: hasOwnNumber(a, b) && hasOwnNumber(b, a),
  };
}

/** For ranking only: it has no meaningful threshold. */
export function closeness({ texts, titles, meanEcho, shareFile }: Likeness): number {
  return texts + (titles + meanEcho) / 2 + (shareFile ? 0.15 : 0);
}

// A shorter quote could be in an issue about something else.
const MIN_QUOTE_LENGTH = 25;

/** Something said before: an issue, or a finding further up the plan. Only Goblin's have a key and citations. */
export interface EarlierClaim {
  title: string;
  body: string;
  key: string | undefined;
  citations: readonly RememberedCitation[];
}

export type MatchedBy = "key" | "passage" | "wording";

/** A claim with its words picked out. */
export interface Reading {
  earlier: EarlierClaim;
  wording: Wording;
}

export function wordingOf({ title, body, citations }: EarlierClaim, readWords: (text: string) => Set<string>): Wording {
  const text = `${title}\n${body.slice(0, COMPARED_CHARACTERS)}`;
  const files = fileNamesIn(citations.length > 0 ? citations.map(({ ref }) => ref).join(" ") : text);
  return { title: readWords(title), all: readWords(text), files };
}

/**
 * A finding's first citation is its defect, and the rest are support. Two defects may lean on one sentence of the
 * docs, so a passage that is only support for both makes a duplicate only if they also sound alike.
 */
function sharesPassage({ verified }: VerifiedFinding, { citations }: EarlierClaim, like: Likeness): boolean {
  return citations.some((old, oldPlace) =>
    verified.some(
      (citation, place) => (place === 0 || oldPlace === 0 || like.titles >= 0.5) && isSamePassage(old, citation),
    ),
  );
}

/**
 * One fault under two unlike titles, as when one names the cause and the other its effect: the texts agree, and each
 * body says what the other's title does. Two faults in one function share words too, but not each other's titles.
 */
function retells({ titles, texts, leastEcho, meanEcho }: Likeness): boolean {
  return titles < 0.5 && leastEcho > 0 && Math.min(texts, meanEcho) >= 0.4 && texts + meanEcho >= 0.88;
}

function sharesDefectFile({ verified }: VerifiedFinding, { citations }: EarlierClaim): boolean {
  return citations.some(({ ref }) => ref === verified[0]?.ref) || verified.some(({ ref }) => ref === citations[0]?.ref);
}

/** Both have citations, and they differ, so the words have to leave no doubt. */
function rewordsFinding(like: Likeness): boolean {
  return like.titles === 1 || (like.shareFile === true && like.titles >= 0.5 && like.leastCover === 1);
}

function rewordsIssue(like: Likeness): boolean {
  if (like.titles === 1) return true;
  if (like.shareFile === false) return false;
  if (like.titles >= 0.75 || like.texts >= 0.8 || retells(like)) return true;
  // A title with no body, such as "backup.sh always exits 0", all of which the finding says.
  if (like.shareFile && like.secondCover === 1 && like.meanEcho >= 0.5 && like.texts >= 0.5) return true;
  if (like.sharedInTitles >= 2 && like.mostCover >= 0.85 && like.leastCover >= 0.5) return true;
  return like.shareFile === true && like.leastCover >= 0.4 && like.mostCover >= 0.6;
}

function isQuotedIn({ verified }: VerifiedFinding, body: string): boolean {
  const [defect] = verified;
  const quote = defect?.source === "file" ? squeeze(defect.quote) : "";
  return quote.length >= MIN_QUOTE_LENGTH && squeeze(body).includes(quote);
}

/** How a finding repeats something said before, if it does. */
export function sameCause(item: VerifiedFinding, wording: Wording, other: Reading): MatchedBy | undefined {
  const { earlier } = other;
  if (earlier.key === item.finding.key) return "key";
  const like = likeness(wording, other.wording);
  const isCited = earlier.citations.length > 0;
  if (isCited ? sharesPassage(item, earlier, like) : isQuotedIn(item, earlier.body)) return "passage";
  if (like.otherNumbers) return undefined;
  if (!isCited) return rewordsIssue(like) ? "wording" : undefined;
  return rewordsFinding(like) || (retells(like) && sharesDefectFile(item, earlier)) ? "wording" : undefined;
}
