import { Parser } from "htmlparser2";
import { MAX_JSON_DEPTH } from "../base/depth.ts";

/** What is done with an element's content. Whatever a reader leaves out is passed over. */
export interface ElementReader {
  /** Tags are in lower case. Attributes are as they were written. */
  child?(tag: string, attributes: Record<string, string>): ElementReader | undefined;
  text?(text: string): void;
  comment?(text: string): void;
  end?(): void;
}

const CHARACTERS: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

const ENTITY = /&(?:#x([\da-f]{1,6})|#(\d{1,7})|(amp|lt|gt|quot|apos));/gi;
/** `replace` holds all of its matches at once, so a long text goes through in parts that cut no entity. */
const PART = /.{1,65536}[^&]*/gs;

function character(whole: string, hex?: string, decimal?: string, name?: string): string {
  if (name) return CHARACTERS[name] ?? whole;
  const point = hex ? Number.parseInt(hex, 16) : Number(decimal);
  return point <= 0x10ffff ? String.fromCodePoint(point) : whole;
}

/** Only what XML itself defines. Java writes an emoji as its two halves, which the parser's own decoding would spoil. */
export function unescaped(text: string): string {
  return text.includes("&") ? text.replace(PART, (part) => part.replace(ENTITY, character)) : text;
}

function notWellFormed(xml: string, place: number): Error {
  let line = 1;
  for (let at = 0; at < place; at++) if (xml[at] === "\n") line++;
  return new Error(`is not well-formed XML (line ${line})`);
}

/**
 * Builds no tree, which would take fifty times the file's size. The parser forgives everything, so what would change
 * the tests in a damaged file is refused here, with an Error whose message completes "The report ...".
 */
export function readXml(xml: string, document: ElementReader): void {
  const readers: (ElementReader | undefined)[] = [document];
  let [readTo, closesItself, isRaw, hasEnded] = [0, false, false, false];

  /** The parser passes over a closing tag that matches nothing, which leaves a gap before the next piece. */
  function accept(isSound = true): void {
    if (!isSound || parser.startIndex > readTo) throw notWellFormed(xml, readTo);
    readTo = parser.endIndex + 1;
  }
  const parser: Parser = new Parser(
    {
      onopentag(tag, attributes) {
        accept(!hasEnded);
        if (readers.length > MAX_JSON_DEPTH) throw new Error(`is nested more than ${MAX_JSON_DEPTH} levels deep`);
        readers.push(readers.at(-1)?.child?.(tag, attributes));
        closesItself = xml[parser.endIndex - 1] === "/";
      },
      onclosetag(_tag, isImplied) {
        accept(!isImplied || closesItself);
        readers.pop()?.end?.();
        [closesItself, hasEnded] = [false, readers.length === 1];
      },
      ontext(text) {
        accept(!hasEnded || text.trim() === "");
        readers.at(-1)?.text?.(isRaw ? text : unescaped(text));
        isRaw = false;
      },
      oncdatastart() {
        isRaw = true;
      },
      oncomment(text) {
        accept();
        readers.at(-1)?.comment?.(text);
      },
      onprocessinginstruction: () => accept(),
      onend: () => accept(xml.endsWith(">")),
    },
    { xmlMode: true, lowerCaseTags: true, decodeEntities: false },
  );
  parser.end(xml);
}
