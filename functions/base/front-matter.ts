import { type Document, isMap, isScalar, parseDocument } from "yaml";

/** The parser's time grows with the square of the number of keys. */
const MAX_FRONT_MATTER_LENGTH = 20_000;

/** YAML as people type it: keys in any letter case, and every value text, so that `007` and `no` stay as they are. */
export function readFrontMatter(yaml: string): Document | { cause: string; fix: string; line: number } {
  if (yaml.length > MAX_FRONT_MATTER_LENGTH) {
    const cause = `Its front matter is longer than ${MAX_FRONT_MATTER_LENGTH.toLocaleString("en-US")} characters`;
    return { cause, fix: "Move the long text below it", line: 1 };
  }
  const plain = yaml
    // Editors put in tabs and no-break spaces, which YAML does not take as white space.
    .replace(/^[ \t\u00a0]+/gm, (indent) => indent.replaceAll("\t", "  ").replaceAll("\u00a0", " "))
    .replace(/^( *[\w-]+):\u00a0/gm, "$1: ")
    // To YAML, `#7` is a comment.
    .replace(/^( *[\w-]+: +)(#\d+)[ \t]*$/gm, '$1"$2"');
  const document = parseDocument(plain, { schema: "failsafe", logLevel: "error" });
  const [fault] = document.errors;
  if (fault) {
    const line = fault.linePos?.[0].line ?? 1;
    if (fault.code === "RESOURCE_EXHAUSTION") return { cause: "This is nested too deeply", fix: "Flatten it", line };
    return { cause: fault.message.replace(/ at line .*/s, ""), fix: 'Put quotes around a value that holds ": "', line };
  }
  for (const { key } of isMap(document.contents) ? document.contents.items : []) {
    if (isScalar(key)) key.value = String(key.value).toLowerCase();
  }
  return document;
}
