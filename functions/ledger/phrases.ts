import { oneLine, withUnixLineEnds } from "../base/text.ts";

// A few phrases, each of which counts only where it opens a line. A dismissal that is missed costs one lesson, while
// one that is imagined silences a kind of finding, so whatever is in doubt says nothing.

/** `undone` takes back what was said before. */
export type Said = "actioned" | "dismissed" | "watching" | "superseded" | "duplicate" | "undone";
type Phrases = readonly (readonly [Said, RegExp])[];

const NOT_OWN_WORDS = [
  /^[ \t]*(```|~~~)[\s\S]*?(?:^[ \t]*\1|$(?![\s\S]))/gm,
  /<!--[\s\S]*?(?:-->|$)/g,
  /<(blockquote|details|pre|del)\b[\s\S]*?(?:<\/\1>|$)/gi,
  /^-{2,10} ?(?:original|forwarded) message[\s\S]*/gim,
  /^(?: {0,3}>| {4}|\t).*/gm,
  /~~[^~\n]*~~/g,
];
const DECORATION = /[*`\p{Extended_Pictographic}]|\uFE0F|\b_+|_+\b|:[a-z_+\d-]{2,40}:|^#{1,6} |^- (?!.*\n- )/gu;

const COURTESY =
  /^(?:@\S+ |(?:thanks(?: for the \w+)?|thank you|(?:good|nice) catch|ok|yes|no|sorry|actually|closing)[,.:!] (?:but )?){0,3}/;
const SUBJECT = /^(?:(?:this|that|it)(?:'s| is| was| has been) |(?:i|we)(?:'ve| have)? |clos(?:ed|ing)(?: this)? as )/;

/** The phrase has to be all of its clause: "Won't fix itself" is not "Won't fix". */
function clause(phrase: string): RegExp {
  return new RegExp(`^(?:${phrase})(?: this one| this| it)?(?=$|[,;:!：]|\\.(?: |$)| ?[—–(]| -| because | since )`);
}

/** The words that the manual teaches. */
const NAMED: Phrases = [
  ["dismissed", clause("dismiss(?:ed|ing)")],
  ["actioned", clause("actioned")],
  ["watching", clause("watching")],
  [
    "watching",
    /^watching(?: this one| this| it)? (?:for(?! years| months| ages)|until|till|while|in case|to see|pending|closely)\b/,
  ],
  ["superseded", clause("superseded(?: by .+)?")],
];

/** They need no punctuation where they open a comment. "Dismissed the dialog" and "Dismissed alerts" are no verdicts. */
const NAMED_FIRST: Phrases = [
  ["dismissed", /^dismissed (?!the |my |#|[a-z]{3,}[^isu' ]s\b)|^dismissing(?: this| it)? (?:as|for now)\b/],
  ["actioned", /^actioned (?![a-z]{3,}[^isu' ]s\b)/],
];

const PLAIN: Phrases = [
  ["undone", /^(?:reopen(?:ed|ing)|(?:this |it )?(?:still )?(?:not|isn't) (?:fixed|by design|a false positive))\b/],
  ["undone", /^(?:still (?:broken|fails|happens)|was wrong|a real (?:bug|problem))\b/],
  ["duplicate", clause("(?:a )?(?:duplicate|dupe?)(?: of \\S+)?")],
  ["actioned", /^(?:now |already )?fixed(?: this| it)? (?:in|on|by|with) (?!part)/],
  [
    "actioned",
    clause("(?:now |already )?(?:fixed|resolved|done)(?: (?:in|on|by) (?:commit |pr )?(?:\\S*\\d\\w*|main|master))?"),
  ],
  ["dismissed", clause("not a bug|won'?t[ -]?fix|by design|(?:a )?false positive|(?:works|working) as intended")],
];

/** Anywhere after a plain fix or dismissal, these make it a mixed answer. */
const DOUBT =
  /\?|\b(?:but|however|(?:al)?though|yet|except|if|unless|or|maybe|perhaps|probably|actually|wait|still|real|worse|wrong|sure|think|guess|should|need|will|\w+'ll|moved|the other|is a bug)\b/;
/** "Not a bug, a disaster" and "False positive: no". */
const CORRECTION = /^[,.:;] (?:(?:it's |it is )?an? (?!feature)|(?:no|nope|0)\W*$)/;
const SLIP =
  /\b(?:oops|accident\w*|(?:my|by) mistake|in error|too (?:early|soon|quickly|hastily)|prematurely|wrongly)\b/;

const OF_FIXING = /\b(?:fixed|resolved|addressed|actioned|(?:good|nice) catch|(?:will|'ll) fix)\b/;
const OF_REPEATING = /\b(?:duplicates?|dupe?|superseded|(?:same as|tracked|tracking|covered)\b.{0,20}#\d+)\b/;
const OF_REJECTING =
  /\b(?:dismiss\w*|won'?t[ -]?fix|not a (?:bug|problem)|by design|false positive|as intended|intentional\w*|on purpose)\b/;
const OF_DENYING =
  /n't\b|\b(?:no|not|never|nothing|cannot|noise|nonsense|wrong|invalid|irrelevant|refuted|stale|spam|sill(?:y|iest))\b/;

/** In lower case, without what the writer quoted or struck out, and without emphasis or emoji. */
function ownLines(body: string): string[] {
  const own = NOT_OWN_WORDS.reduce((text, pattern) => text.replace(pattern, ""), withUnixLineEnds(body).trim());
  // The items of a list are often choices, so they keep a dash, which no phrase starts with.
  const plain = own
    .trim()
    .replace(/^ {0,3}[*+] /gm, "- ")
    .replace(DECORATION, "");
  return plain.replace(/[‘’]/g, "'").toLowerCase().split("\n").map(oneLine).filter(Boolean);
}

function lookUp(phrases: Phrases, words: string): { said: Said; rest: string } | undefined {
  const [said, pattern] = phrases.find(([, each]) => each.test(words)) ?? [];
  return said && pattern && { said, rest: words.replace(pattern, "") };
}

function namedIn(line: string, opensComment: boolean): Said | undefined {
  const found = lookUp(NAMED, line.replace(COURTESY, "")) ?? (opensComment ? lookUp(NAMED_FIRST, line) : undefined);
  if (!found || /^[^.!]*\?/.test(found.rest)) return undefined;
  if (found.said !== "dismissed") return found.said;
  if (SLIP.test(found.rest)) return undefined;
  // People dismiss in order to close, and "Dismissed: fixed in #9" is no complaint.
  const reason = found.rest.replace(/^\W*(?:as |because |since )?/, "").replace(SUBJECT, "");
  if (/^(?:already |now )?fixed\b(?!-)/.test(reason)) return "actioned";
  return lookUp(PLAIN, reason)?.said === "duplicate" ? "duplicate" : "dismissed";
}

function plainIn(line: string, { whole, below }: { whole: string; below: string }): Said | undefined {
  const found = lookUp(PLAIN, line.replace(COURTESY, "").replace(SUBJECT, ""));
  if (found?.said !== "actioned" && found?.said !== "dismissed") return found?.said;
  const opposite = found.said === "actioned" ? OF_REJECTING : OF_FIXING;
  const isMixed = opposite.test(whole) || CORRECTION.test(found.rest) || DOUBT.test(`${found.rest} ${below}`);
  return isMixed ? undefined : found.said;
}

/** What a comment decides. In an issue file, later words are written below, so the last line that decides stands. */
export function saidIn(body: string): Said | undefined {
  const lines = ownLines(body);
  const whole = lines.join("\n");
  let said: Said | undefined;
  let isNewSentence = true;
  let end = 0;
  for (const [place, line] of lines.entries()) {
    end += line.length + 1;
    // A line may only go on with the sentence above it, which "Dismissed:" never does.
    const mayDecide: boolean = isNewSentence || /^\w+(?::| [—–-] )/.test(line);
    const below = whole.slice(end);
    const found: Said | undefined = mayDecide
      ? (namedIn(line, place === 0 || said !== undefined) ?? plainIn(line, { whole, below }))
      : undefined;
    said = found ?? said;
    isNewSentence = found !== undefined || /[.!?]$/.test(line);
  }
  return said;
}

/** Whether a comment that decides nothing is at odds with taking the closing for this. */
export function castsDoubt(body: string, on: "actioned" | "dismissed"): boolean {
  const words = ownLines(body).join(" ");
  const against = on === "actioned" ? [OF_REJECTING, OF_DENYING] : [OF_FIXING];
  return [OF_REPEATING, ...against].some((pattern) => pattern.test(words));
}
