import { html as template } from "htm/preact";
import { Lexer, type MarkedToken, type Token } from "marked";
import { type ComponentChildren, Fragment, h } from "preact";
import { renderToString } from "preact-render-to-string";
import { daysBetween } from "../../../base/clock.ts";
import { clip, plural } from "../../../base/text.ts";
import { isFault, type Trouble, wordFor } from "../../../engine/troubles.ts";
import { splitMarker } from "../../../issues/marker.ts";

/** Elements and text. A string in it is always shown as text. */
export type Html = ComponentChildren;

/** It drops white space that touches a line break, so keep a sentence on one line. */
export const html: (strings: TemplateStringsArray, ...values: unknown[]) => Html = template;

const MAX_ADDRESS_LENGTH = 1000;
/** How many items of a list are shown before the rest is folded away. */
const IN_SIGHT = 5;
/** Quotes and lists that nest deeper are shown as they were typed. */
const MAX_DEPTH = 8;
/** The lexer's time grows with the square of the unescaped emphasis marks. Text with more is shown as it was typed. */
const MAX_MARKS = 300;

/** An underscore inside a word, as in the name of a test, opens nothing. */
const EMPHASIS_MARK = /(?<!\\)\*|(?<![\\a-z0-9])_|(?<!\\)_(?![a-z0-9])/gi;

const ENTITIES: Readonly<Record<string, string>> = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&quot;": '"' };

export interface PageContext {
  now: Date;
  isFleet: boolean;
  /** What a command needs after it, to find the same store. */
  flags: string;
}

export type Tone = "good" | "bad" | "warn" | "plain" | "secret";

/** Text from outside, cut to size, without the marks that would reorder what follows it. */
export function shown(text: string, limit: number): string {
  return clip(text, limit).replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "");
}

/** Only a web address becomes a link. Any other, such as `javascript:` or a path, leaves the content as it is. */
export function link(address: string, content: Html): Html {
  const isWeb = /^https?:\/\//i.test(address) && address.length <= MAX_ADDRESS_LENGTH && URL.canParse(address);
  return isWeb ? html`<a href=${address} rel="noreferrer">${content}</a>` : content;
}

export function badge(text: string, tone: Tone): Html {
  return html`<span class="badge ${tone}">${text}</span>`;
}

export function troubleBadge(trouble: Trouble): Html {
  return badge(wordFor(trouble), isFault(trouble) ? "bad" : "warn");
}

export function section({ id, title }: { id: string; title: string }, ...content: Html[]): Html {
  return html`<section id=${id} aria-labelledby="${id}-title"><h2 id="${id}-title">${title}</h2>${content}</section>`;
}

export function note(text: Html): Html {
  return html`<p class="note">${text}</p>`;
}

export function leftOut(count: number, noun: string, where: string): Html {
  return count > 0 && note(`Not shown: ${plural(count, `more ${noun}`)}. ${where}`);
}

export function folded(items: readonly Html[], noun: string): Html {
  const rest = items.slice(IN_SIGHT);
  const more = html`<details class="rest"><summary>${plural(rest.length, `more ${noun}`)}</summary>${rest}</details>`;
  return [items.slice(0, IN_SIGHT), rest.length > 0 && more];
}

/** On a narrow screen it scrolls by itself, which a keyboard can do too. */
export function table(name: string, columns: readonly string[], rows: readonly Html[][]): Html {
  const row = ([first, ...rest]: Html[]): Html =>
    html`<tr><th scope="row">${first}</th>${rest.map((cell) => html`<td>${cell}</td>`)}</tr>`;
  return html`<div class="scroll" tabindex="0" role="group" aria-label=${name}><table>
    <thead><tr>${columns.map((column) => html`<th scope="col">${column}</th>`)}</tr></thead>
    <tbody>${rows.map(row)}</tbody>
  </table></div>`;
}

export function ago(time: string, now: Date): string {
  const days = daysBetween(time.slice(0, 10), now);
  return days > 1 ? `${days} days ago` : days === 1 ? "yesterday" : "today";
}

export function toText(content: Html): string {
  return renderToString(h(Fragment, null, content));
}

/** As many from the start of `items` as fit in `bytes`, so that no history can make the page large. */
export function fitting<T>(items: readonly T[], bytes: number, draw: (item: T, index: number) => Html): Html[] {
  const drawn: Html[] = [];
  let left = bytes;
  for (const [index, item] of items.entries()) {
    const element = draw(item, index);
    left -= Buffer.byteLength(toText(element));
    if (left < 0) break;
    drawn.push(element);
  }
  return drawn;
}

function decodeEntities(text: string): string {
  return text.replace(/&(?:lt|gt|amp|quot);/g, (entity) => ENTITIES[entity] ?? entity);
}

function render(token: MarkedToken, depth: number): Html {
  if (depth > MAX_DEPTH) return token.raw;
  const inside = (tokens: Token[]): Html[] => tokens.map((child) => render(child as MarkedToken, depth + 1));
  switch (token.type) {
    case "space":
    case "hr":
      return null;
    case "paragraph":
    case "heading":
      return html`<p>${inside(token.tokens)}</p>`;
    case "blockquote":
    case "strong":
    case "em":
      return html`<${token.type}>${inside(token.tokens)}<//>`;
    case "list":
      return html`<${token.ordered ? "ol" : "ul"}>${token.items.map((item) => html`<li>${inside(item.tokens)}</li>`)}<//>`;
    case "codespan":
      return html`<code>${token.text}</code>`;
    case "code":
      return html`<pre>${token.text}</pre>`;
    case "table":
      return html`<table class="checks">
        <thead><tr>${token.header.map((cell) => html`<th scope="col">${inside(cell.tokens)}</th>`)}</tr></thead>
        <tbody>${token.rows.map((row) => html`<tr>${row.map((cell) => html`<td>${inside(cell.tokens)}</td>`)}</tr>`)}</tbody>
      </table>`;
    case "link":
      return link(token.href, inside(token.tokens));
    case "text":
      return token.tokens ? inside(token.tokens) : decodeEntities(token.text);
    case "escape":
      return token.text;
    default:
      return token.raw;
  }
}

/** An issue's or a comment's body. Only the elements named above come out: markup and images stay text. */
export function markdown(body: string, limit: number): Html {
  const text = shown(splitMarker(body).text, limit);
  if ((text.match(EMPHASIS_MARK) ?? []).length > MAX_MARKS) return html`<pre>${text}</pre>`;
  try {
    return new Lexer().lex(text).map((token) => render(token as MarkedToken, 0));
  } catch {
    // The lexer recurses, and thousands of nested quotes overflow the stack.
    return html`<pre>${text}</pre>`;
  }
}
