import { oneLine, withUnixLineEnds } from "../base/text.ts";

// A few plain phrases, each of which counts only as a whole clause. A dismissal that is missed costs one lesson, while
// one that is imagined silences a kind of finding, so whatever is in doubt says nothing.

/** `undone` takes back what was said before. */
export type Said = "actioned" | "dismissed" | "watching" | "superseded" | "duplicate" | "undone";

const NOT_OWN_WORDS = [
  /^[ \t]*(```|~~~)[\s\S]*?(?:^[ \t]*\1|$(?![\s\S]))/gm,
  /<!--[\s\S]*?(?:-->|$)/g,
  /<(blockquote|details|pre|del)\b[\s\S]*?(?:<\/\1>|$)/gi,
  /^-{2,10} ?(?:original|forwarded) message[\s\S]*/gim,
  /^(?: {0,3}>| {4}|\t).*/gm,
  /~~[^~\n]*~~/g,
];

const OPENER = "(?:(?:but|and|so|yes|no|sorry) )?";
const SUBJECT = "(?:(?:this|that|it)(?: one)?(?:'s| is| was| has been) |(?:clos|mark)(?:ed|ing)(?: this| it)? as )?";
const DOER = "(?:(?:i|we)(?:'ve| have|'m| am|'re| are)? )?";
const OBJECT = "(?: this one| this| it| that)?";
/** "Addressed by the gateway" names no change. */
const CHANGE = "(?:(?:commit |pr )?\\S*\\d\\S*|main|master)";
const WHY = "(?: (?:because|since) .+)?";

function clause(phrase: string): RegExp {
  return new RegExp(`^${OPENER}${SUBJECT}${DOER}(?:${phrase})$`);
}

/** The words that the manual teaches. Whatever follows them is the reason. */
const NAMED: readonly (readonly [Said, RegExp])[] = [
  ["dismissed", clause(`dismiss(?:ed|ing)${OBJECT}(?: (?:for )?now| (?:as|because|since|due to|per) .+)?`)],
  ["actioned", clause(`actioned${OBJECT}(?: (?:as|in|by|via|with) .+| #\\d+)?`)],
  ["watching", clause(`watching${OBJECT}(?: closely)?(?: for now| (?:because|until|while|in case|to see) .+)?`)],
  ["superseded", clause("superseded(?: by .+)?")],
];

const PLAIN: readonly (readonly [Said, RegExp])[] = [
  [
    "undone",
    clause(
      `reopen(?:ed|ing)${OBJECT}${WHY}|(?:(?:this|it) isn't|(?:still )?not) (?:\\w+ )?(?:fixed|by design|a false positive)(?: .+)?|` +
        "(?:(?:this|it) )?still (?:broken|fails|happens)(?: .+)?|i was wrong|a real (?:bug|problem)(?: after all)?",
    ),
  ],
  ["duplicate", clause("(?:a )?(?:duplicate|dupe?)(?: of .+)?|(?:duplicates|same as|(?:already )?tracked in) #\\d+")],
  [
    "actioned",
    clause(
      `(?:now |just |already )?(?:fixed${OBJECT}(?: now| (?:in|on|by|with|via) (?!purpose|design).+)?|` +
        `(?:resolved|addressed|(?<!am |'m )done)${OBJECT}(?: now| (?:in|on|by) ${CHANGE})?)`,
    ),
  ],
  [
    "dismissed",
    clause(
      `(?:dismiss|not a bug|(?:won'?t|will not)[ -]?fix${OBJECT}|by[ -]design|(?:a )?false[ -]positive|` +
        `(?:works|working) as (?:intended|designed)|intentional|intended|not planned)${WHY}`,
    ),
  ],
  ["watching", clause("keeping an eye on (?:this one|this|it)(?: for now)?")],
];

const COURTESY =
  /^(?:(?:thanks|thank you)(?: .+)?|hi|ok(?:ay)?|yes|yep|no|nope|sorry|agreed|closing|update|verdict|triage|@\S+)$/;
const HEDGE = /\b(?:if|unless|or|maybe|perhaps|probably|mostly|partly|not sure|i think|i guess)\b/;
const TURN = /\?|\b(?:but|however|(?:al)?though|yet|except|actually|wait|still|not sure)\b/;
/** "Not a bug, a disaster", "False positive: no" and "Won't fix, we need a rewrite" do not call the finding noise. */
const SECOND_THOUGHT =
  /^(?:[,:.;] (?:it's |more )?an? (?!feature)|[,:] (?:no|0)\b\W*$)|\b(?:real|worse|nope|turn(?:s|ed) out|the (?:first|second|other)|(?:i|we)(?:'ll| will| should| need))\b/;
const SLIP = /\b(?:oops|accident\w*|my mistake|by mistake|in error)\b/;
const OF_FIXING = /\b(?:fixed|resolved|addressed|actioned|(?:good|nice) catch|(?:will|'ll) fix)\b/;
const OF_REPEATING = /\b(?:duplicates?|dupe?|superseded|(?:tracked|tracking|covered)\b.{0,20}#\d+)\b/;
const OF_REJECTING =
  /\b(?:dismiss\w*|won'?t[ -]?fix|not a (?:bug|problem)|by design|false positive|as intended|intentional\w*|on purpose)\b/;
const OF_DENYING =
  /n't\b|\b(?:no|not|never|nothing|cannot|noise|nonsense|wrong|invalid|irrelevant|refuted|stale|spam|sill(?:y|iest))\b/;

/** In lower case, without what the writer quoted or struck out, and without emphasis. */
function ownWords(body: string): string {
  const own = NOT_OWN_WORDS.reduce((text, pattern) => text.replace(pattern, ""), withUnixLineEnds(body).trim());
  // The items of a list are often choices, so they keep a dash, which no phrase starts with. A line that starts in
  // lower case, or follows a colon, goes on with the sentence above.
  return own
    .replace(/^ {0,3}(?:\d{1,3}\.|[*+]) /gm, "- ")
    .replace(/^- (?![\s\S]*\n- )/, "")
    .replace(/(?<=[\p{L},]) {0,9}\n(?=\p{Ll})(?!\p{L}+(?::| [—–-] ))/gu, " ")
    .replace(/:\s*\n\s*/g, ": ")
    .replace(/[*_`](?! )|(?<=\S)[*_`]/g, "")
    .replace(/[‘’]/g, "'")
    .toLowerCase();
}

function clausesOf(sentence: string): string[] {
  return oneLine(sentence.replace(/:[a-z_+\d-]{2,40}:|\p{Extended_Pictographic}|\uFE0F/gu, ","))
    .replace(/^(?:#{1,6}|@\S+) |[.!]$/g, "")
    .split(/[,;()[\]—–!：，。]|:(?!\/)| --? /)
    .map((part) => part.trim())
    .filter(Boolean);
}

function lookUp(phrases: typeof PLAIN, words: string | undefined): Said | undefined {
  return phrases.find(([, pattern]) => pattern.test(words ?? ""))?.[0];
}

/** A question decides nothing, and courtesies are passed over. */
function statementOf(sentence: string): string[] {
  if (/\?[^\p{L}\p{N}]{0,9}$/u.test(sentence)) return [];
  return clausesOf(sentence).filter((words) => !COURTESY.test(words));
}

function namedIn(sentence: string): Said | undefined {
  const [first, ...rest] = statementOf(sentence);
  const said = lookUp(NAMED, first);
  if (said !== "dismissed") return said;
  if (SLIP.test(rest[0] ?? "")) return undefined;
  // People dismiss in order to close, and "Dismissed: fixed in #9" is no complaint.
  const reasons = [first?.split(/ (?:as|because|since) /)[1] ?? "", ...rest]
    .filter((words) => /fixed|dup|#\d/.test(words))
    .map((words) => lookUp(PLAIN, words));
  return reasons.find((it) => it === "duplicate" || it === "actioned") ?? said;
}

/** A plain dismissal has to open its sentence: further on, it may be someone else's view, or be denied. */
function plainIn(sentence: string): Said | undefined {
  const [first, ...later] = statementOf(sentence).map((words) => lookUp(PLAIN, words));
  return first ?? later.find((it) => it !== undefined && it !== "dismissed");
}

/** Whether the rest of the comment leaves a plain fix or dismissal in doubt. */
function isQualified(said: Said, sentence: string, whole: string): boolean {
  if (said !== "actioned" && said !== "dismissed") return false;
  const [first = ""] = statementOf(sentence);
  const start = whole.lastIndexOf(sentence);
  const after = whole.slice(start + Math.max(0, sentence.indexOf(first)) + first.length);
  if (HEDGE.test(sentence) || TURN.test(after)) return true;
  if (said === "actioned") return OF_REJECTING.test(whole);
  // In the middle of a paragraph it is more often part of a story.
  const lineBefore = whole.slice(0, start).split("\n").at(-1) ?? "";
  const isMidway = statementOf(lineBefore).length > 0 && /^ \S/.test(whole.slice(start + sentence.length));
  return isMidway || OF_FIXING.test(whole) || SECOND_THOUGHT.test(after);
}

/** What a comment decides. Of several sentences that decide something, the last stands. */
export function saidIn(body: string): Said | undefined {
  const whole = ownWords(body);
  // Neither "e.g." nor dots that trail off end a sentence.
  const sentences = whole.split(/\n+|(?<=[^.]\.|[!?])(?<!\be\.g\.|\bi\.e\.) /).map((sentence) => sentence.trim());
  const place = sentences.findLastIndex((sentence) => namedIn(sentence) ?? plainIn(sentence));
  const sentence = sentences[place] ?? "";
  const said = plainIn(sentence);
  const plain = said && !isQualified(said, sentence, whole) ? said : undefined;
  const named = sentences
    .slice(0, place + 1)
    .map(namedIn)
    .findLast(Boolean);
  // A phrase that is in doubt leaves a named dismissal standing only if that is what it would have said too.
  const fallback = named === "dismissed" && said !== "dismissed" ? undefined : named;
  return namedIn(sentence) ?? plain ?? fallback;
}

/** Whether a comment that decides nothing is at odds with taking the closing for this. */
export function castsDoubt(body: string, on: "actioned" | "dismissed"): boolean {
  const words = ownWords(body);
  const against = on === "actioned" ? [OF_REJECTING, OF_DENYING] : [OF_FIXING];
  return [OF_REPEATING, ...against].some((pattern) => pattern.test(words));
}
