import { RE2JS } from "re2js";
import { z } from "zod";
import { InputError, messageOf } from "../base/errors.ts";
import { REDACTED } from "../base/redact.ts";
import { MAX_PATTERN_INSTRUCTIONS, MAX_PATTERN_LENGTH } from "./limits.ts";
import type { SearchQuery } from "./repo.ts";

export interface LinePattern {
  expression: RE2JS;
  /**
   * Finds, in UTF-8 read as Latin-1, something that every matching line holds. It is a choice of plain strings, so the
   * built-in engine runs it in linear time, and many times faster than RE2.
   */
  prefilter: RegExp | undefined;
  /** More of the same kind, which redacting cannot make true: a file that fails one cannot match once it is redacted. */
  beforeRedaction: RegExp[];
}

export function compilePattern(query: Omit<SearchQuery, "limit">): LinePattern {
  if (query.pattern.length > MAX_PATTERN_LENGTH) {
    throw new InputError(`The pattern is longer than ${MAX_PATTERN_LENGTH} characters. Search for a part of it.`);
  }
  // Finding nothing would pass for proof that the text is absent.
  if (/[\r\n]/.test(query.pattern) || (!query.literal && /(?<![\\^])\\n(?![^[]*\]|[?*|)])/.test(query.pattern))) {
    throw new InputError("A pattern is matched within one line, so it cannot hold a line break. Search for one line.");
  }
  const written = query.literal ? RE2JS.quote(query.pattern) : query.pattern;
  const source = written.replace(/^\(\?i\)/, "");
  const ignoreCase = query.ignoreCase === true || source !== written;
  const expression = compile(source, ignoreCase);
  // RE2 derives no literals from a pattern that ignores case, so they come from its exact twin.
  const choices = requiredChoices(ignoreCase ? compile(source, false) : expression, ignoreCase);
  const finder = (literals: string[]): RegExp =>
    new RegExp(literals.map((literal) => asBytePattern(literal, ignoreCase)).join("|"), ignoreCase ? "gi" : "g");
  return {
    expression,
    prefilter: choices[0] && finder(choices[0]),
    beforeRedaction: choices.filter((literals) => !literals.some(overlapsRedaction)).map(finder),
  };
}

function overlapsRedaction(literal: string): boolean {
  const lower = literal.toLowerCase();
  if (REDACTED.includes(lower) || lower.includes(REDACTED)) return true;
  return [...REDACTED].some(
    (_, at) => lower.startsWith(REDACTED.slice(at)) || lower.endsWith(REDACTED.slice(0, at + 1)),
  );
}

function compile(source: string, ignoreCase: boolean): RE2JS {
  let expression: RE2JS;
  try {
    expression = RE2JS.compile(source, ignoreCase ? RE2JS.CASE_INSENSITIVE : 0);
  } catch (error) {
    throw new InputError(
      `The pattern is not valid (${messageOf(error)}). Use RE2 syntax, which has no look-around or back-references, ` +
        "or search for it as literal text.",
    );
  }
  if (expression.programSize() > MAX_PATTERN_INSTRUCTIONS) {
    throw new InputError("The pattern is too complex. Use smaller repeat counts.");
  }
  return expression;
}

/** What re2js works out that a match must hold. Should its shape change, searches slow down but stay right. */
const Requirement = z.object({
  type: z.number(),
  str: z.string(),
  get subs() {
    return z.array(Requirement);
  },
});
const [EXACT, ALL_OF, ANY_OF] = [1, 2, 3];

/** Every match holds one literal from each of these lists. The list that narrows a search most is first. */
function requiredChoices(expression: RE2JS, ignoreCase: boolean): string[][] {
  const shortest = (literals: string[]): number => Math.min(...literals.map((literal) => literal.length));
  const choicesOf = ({ type, str, subs }: z.infer<typeof Requirement>): string[][] => {
    if (type === EXACT) {
      // Bytes fold only as ASCII does.
      const [longest] = (ignoreCase ? str.split(/\P{ASCII}/u) : [str]).sort((a, b) => b.length - a.length);
      return longest ? [[longest]] : [];
    }
    const known = subs.map(choicesOf).filter((choices) => choices.length > 0);
    if (type === ALL_OF) return known.flat().sort((a, b) => shortest(b) - shortest(a));
    return type === ANY_OF && known.length === subs.length ? [known.flatMap(([best = []]) => best)] : [];
  };
  const requirement = Requirement.safeParse(expression.re2().prefilter).data;
  return requirement ? choicesOf(requirement) : [];
}

// The Kelvin sign and the long s: the only other characters that fold to ASCII letters.
const FOLDS: Record<string, string> = { k: "(?:k|\\xe2\\x84\\xaa)", s: "(?:s|\\xc5\\xbf)" };

function asBytePattern(literal: string, ignoreCase: boolean): string {
  const bytePattern = (byte: number): string =>
    (ignoreCase && FOLDS[String.fromCharCode(byte).toLowerCase()]) || `\\x${byte.toString(16).padStart(2, "0")}`;
  return [...Buffer.from(literal)].map(bytePattern).join("");
}
