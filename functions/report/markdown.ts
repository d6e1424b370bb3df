import { Lexer, type MarkedToken, type Token } from "marked";
import { splitMarker } from "../ledger/marker.ts";
import { type Html, html, link, shown } from "./html.ts";

/** Quotes and lists that nest deeper are shown as they were typed. */
const DEEPEST = 8;
/** The lexer's time grows with the square of the unescaped emphasis marks. Text with more is shown as it was typed. */
const MOST_MARKS = 300;

/** An underscore inside a word, as in the name of a test, opens nothing. */
const MARK = /(?<!\\)\*|(?<![\\a-z0-9])_|(?<!\\)_(?![a-z0-9])/gi;

const ENTITIES: Readonly<Record<string, string>> = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&quot;": '"' };

function plain(text: string): string {
  return text.replace(/&(?:lt|gt|amp|quot);/g, (entity) => ENTITIES[entity] ?? entity);
}

function render(token: MarkedToken, depth: number): Html {
  if (depth > DEEPEST) return token.raw;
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
      return token.tokens ? inside(token.tokens) : plain(token.text);
    case "escape":
      return token.text;
    default:
      return token.raw;
  }
}

/** An issue's or a comment's body. Only the elements named above come out: markup and images stay text. */
export function markdown(body: string, limit: number): Html {
  const text = shown(splitMarker(body).text, limit);
  if ((text.match(MARK) ?? []).length > MOST_MARKS) return html`<pre>${text}</pre>`;
  try {
    return new Lexer().lex(text).map((token) => render(token as MarkedToken, 0));
  } catch {
    // The lexer recurses, and thousands of nested quotes overflow the stack.
    return html`<pre>${text}</pre>`;
  }
}
