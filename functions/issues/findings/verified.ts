import type { LineRange } from "../../adapters/forge/forge.ts";
import { shortHash } from "../../base/hash.ts";
import { REDACTED } from "../../base/redact.ts";
import { OPS_PREFIX } from "../../features/leads/documents.ts";
import type { RememberedCitation } from "../marker.ts";
import type { Citation } from "./finding.ts";
import type { QuotableText, QuoteSpan } from "./quotable.ts";
import { loosen } from "./quotable.ts";

/** A citation that was found true. Its `ref` is spelled one way. */
export interface VerifiedCitation extends Citation {
  /** For a source that is quoted. */
  found?: { text: QuotableText; span: QuoteSpan };
  /** Set when the source is not in the repository, and so has no link: a log, the store, the ops repository. */
  isInternal?: boolean;
}

export const REMEMBERED_CHARACTERS = 160;
export const MAX_PATTERN_LENGTH = 400;
// A longer line is generated or minified, and holds many unrelated things.
const MAX_CODE_LINE_LENGTH = 300;
const PROSE = /\.(md|markdown|mdx|rst|txt|adoc|org)$|(^|\/)readme$/i;

/** What a quote stands for. In code that is its whole lines. In prose one line can be a paragraph, so only itself. */
function passageOf({ source, ref }: Citation, text: QuotableText, span: QuoteSpan): QuoteSpan {
  if (source !== "file" || PROSE.test(ref)) return span;
  const whole = text.wholeLines(span);
  return whole.end - whole.start - (span.end - span.start) > MAX_CODE_LINE_LENGTH ? span : whole;
}

export function isInOps({ ref }: Pick<Citation, "ref">): boolean {
  return ref.startsWith(OPS_PREFIX);
}

export function linesOf({ source, found }: VerifiedCitation): LineRange | undefined {
  return source === "file" && found ? found.text.lines(found.span) : undefined;
}

/** `src/cart.js:12-14`, or the name of whatever else was cited. */
export function placeOf(proof: VerifiedCitation): string {
  const lines = linesOf(proof);
  if (!lines) return proof.source === "commit" ? proof.ref.slice(0, isInOps(proof) ? 14 : 10) : proof.ref;
  return `${proof.ref}:${lines.start}${lines.end > lines.start ? `-${lines.end}` : ""}`;
}

export function remember(proof: VerifiedCitation): RememberedCitation {
  const { source, ref, quote, found } = proof;
  if (source === "search") {
    return {
      source,
      ref,
      hash: shortHash(quote),
      ...(quote.length <= MAX_PATTERN_LENGTH && { pattern: quote }),
    };
  }
  if (!found) return { source, ref, hash: shortHash("") };
  const { text, span } = found;
  const hash = text.hash(passageOf(proof, text, span));
  const length = span.end - span.start;
  const passage = text.squeezed.slice(span.start, span.start + Math.min(length, REMEMBERED_CHARACTERS));
  if (length === passage.length) return { source, ref, hash, passage };
  const loose = loosen(text.squeezed.slice(span.start, span.end));
  // What is redacted depends on the secrets that a run knows.
  const whole = loose.includes(REDACTED) ? undefined : { hash: shortHash(loose), length: loose.length };
  return { source, ref, hash, passage, length, ...(whole && { whole }) };
}

/** Each place where a remembered quote stands in today's text. */
export function placesOf(old: RememberedCitation, proof: VerifiedCitation): QuoteSpan[] {
  const { passage } = old;
  if (!proof.found || !passage) return [];
  const { text } = proof.found;
  const places: QuoteSpan[] = [];
  for (
    let start = text.squeezed.indexOf(passage);
    start >= 0;
    start = text.squeezed.indexOf(passage, start + passage.length)
  ) {
    const end = Math.min(text.squeezed.length, start + (old.length ?? passage.length));
    places.push(passageOf(proof, text, { start, end }));
    if (places.length === 100) break;
  }
  return places;
}

function isSameSource(old: RememberedCitation, proof: VerifiedCitation): boolean {
  return old.source === proof.source && old.ref === proof.ref;
}

/** Whether a new citation points at what an old one did, with a longer, shorter or shifted quote. */
export function isSamePassage(old: RememberedCitation, proof: VerifiedCitation): boolean {
  if (!isSameSource(old, proof)) return false;
  if (!proof.found) return old.hash === remember(proof).hash;
  const { text, span } = proof.found;
  const mine = passageOf(proof, text, span);
  if (old.hash === text.hash(mine)) return true;
  const places = placesOf(old, proof);
  const unchanged = places.filter((place) => text.hash(place) === old.hash);
  return (unchanged.length > 0 ? unchanged : places).some((place) => place.start < mine.end && mine.start < place.end);
}

/** Whether the file that `proof` cites no longer holds what `old` cited in it. Only a file counts as changing. */
export function hasChanged(old: RememberedCitation, proof: VerifiedCitation): boolean {
  const text = proof.found?.text;
  if (!text || proof.source !== "file" || !isSameSource(old, proof) || !old.passage) return false;
  return !placesOf(old, proof).some((place) => text.hash(place) === old.hash);
}
