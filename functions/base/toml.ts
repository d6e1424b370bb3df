import { readFileSync, statSync } from "node:fs";
import { parse, TomlError } from "smol-toml";
import { codeOf, messageOf } from "./errors.ts";
import type { Fault, KeyPath, Problem } from "./problem.ts";
import { decodeText } from "./text.ts";
import { type ReportFault, TomlTable } from "./toml-table.ts";

const MAX_TOML_DEPTH = 32;
export const MAX_TOML_BYTES = 1024 * 1024;
export const MAX_PROBLEMS_PER_FILE = 200;

const TOO_LARGE: Fault = { cause: "The file is larger than 1 MiB.", fix: "Shorten or split it." };
const TOO_DEEP: Fault = { cause: "This is nested too deeply.", fix: `Nest at most ${MAX_TOML_DEPTH} lists or tables.` };

export interface TomlDocument {
  file: string;
  text: string;
  /** Undefined when the file could not be read or parsed. */
  root: TomlTable | undefined;
  /** Grows as the tables are checked. */
  problems: Problem[];
}

/** `shownAs` is the file's name in messages. */
export function readToml(path: string, shownAs = path): TomlDocument {
  const bytes = readBytes(path);
  if (bytes instanceof Uint8Array) return parseToml(decodeText(bytes), shownAs);
  const problem: Problem = { severity: "error", file: shownAs, line: bytes === TOO_LARGE ? 1 : null, ...bytes };
  return { file: shownAs, text: "", root: undefined, problems: [problem] };
}

export function parseToml(text: string, file: string): TomlDocument {
  const refuse = (line: number, fault: Fault): TomlDocument => ({
    file,
    text,
    root: undefined,
    problems: [{ severity: "error", file, line, ...fault }],
  });
  const lines = text.split("\n");
  const undecoded = lines.findIndex((line) => line.includes("\uFFFD") || line.includes("\0"));
  if (undecoded >= 0)
    return refuse(undecoded + 1, { cause: "This is not UTF-8 text.", fix: "Save the file as UTF-8." });
  try {
    const data = parse(text, { unsafeKeyBehaviour: "throw", maxDepth: MAX_TOML_DEPTH });
    const tooDeep = pathTooDeep(data, 0);
    if (tooDeep) return refuse(lineFinder(text)(tooDeep), TOO_DEEP);
    const problems: Problem[] = [];
    return { file, text, problems, root: new TomlTable(data, [], reporter({ file, text, problems })) };
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    return refuse(error.line, syntaxFault(error, lines[error.line - 1] ?? ""));
  }
}

/** The parser's own limit does not count the parts of a dotted key. */
function pathTooDeep(value: unknown, depth: number): KeyPath | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  if (depth > MAX_TOML_DEPTH) return [];
  for (const [key, item] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    const rest = pathTooDeep(item, depth + 1);
    if (rest) return [key, ...rest];
  }
  return undefined;
}

function reporter({ file, text, problems }: Omit<TomlDocument, "root">): ReportFault {
  let lineOf: ((path: KeyPath) => number) | undefined;
  const counts = { error: 0, warning: 0 };
  return (severity, path, explain) => {
    if (++counts[severity] > MAX_PROBLEMS_PER_FILE + 1) return;
    lineOf ??= lineFinder(text);
    const overflow = {
      cause: `There are over ${MAX_PROBLEMS_PER_FILE} ${severity}s.`,
      fix: "Correct these to see the rest.",
    };
    const fault = counts[severity] > MAX_PROBLEMS_PER_FILE ? overflow : explain();
    problems.push({ severity, file, line: lineOf(path), ...fault });
  };
}

function readBytes(path: string): Uint8Array | Fault {
  try {
    const stats = statSync(path);
    if (!stats.isFile()) return { cause: "This is not a file.", fix: "Name a TOML file." };
    if (stats.size > MAX_TOML_BYTES) return TOO_LARGE;
    return readFileSync(path);
  } catch (error) {
    if (codeOf(error) === "ENOENT") return { cause: "There is no such file.", fix: "Check the path." };
    return {
      cause: `The file cannot be read (${codeOf(error) ?? messageOf(error)}).`,
      fix: "Check its path and permissions.",
    };
  }
}

/** Leaves out the parser's excerpt of the file, which could show a secret. */
function syntaxFault(error: TomlError, line: string): Fault {
  const reason = error.message.split("\n")[0]?.replace("Invalid TOML document: ", "") ?? "";
  const cause = `Invalid TOML at column ${error.column}: ${reason}.`;
  if (/escape/.test(reason)) {
    return { cause, fix: "Double the backslash (\\\\), or use ''' quotes, in which a backslash is plain text." };
  }
  if (/redefine/.test(reason)) return { cause, fix: "Write each key and each [table] once." };
  if (/nested/.test(reason)) return TOO_DEEP;
  if (line.startsWith("```")) return { cause, fix: "Remove the Markdown code fence." };
  if (/unsafe/.test(reason)) return { cause, fix: 'Use a name other than "constructor" or "__proto__".' };
  if (/[“”‘’]/.test(line)) return { cause, fix: "Replace the curly quotes with straight ones." };
  if (/[^\S \t]|\u200b|\uFEFF/.test(line)) return { cause, fix: "Replace the invisible character with a plain space." };
  return { cause, fix: 'Write key = "text", key = 2 or key = true, and close every quote and bracket.' };
}

// smol-toml keeps no positions. This walks a document that it has accepted, so nothing here checks syntax.

const TOKEN =
  /#[^\n]*|"""(?:[^\\]|\\[\s\S])*?"{3,5}|'''[\s\S]*?'{3,5}|"(?:[^"\\]|\\.)*"|'[^']*'|[\n[\]{},=]|[^\s#"'[\]{},=]+/g;

interface Token {
  text: string;
  line: number;
}

/** Finds the line where a key is written, or else the line of the nearest table around it. */
export function lineFinder(toml: string): (path: KeyPath) => number {
  const lines = new Map<string, number>();
  const listLengths = new Map<string, number>();
  const tokens = tokenise(toml).reverse();
  const peek = (): string | undefined => tokens.at(-1)?.text;

  // Each key gets a number for use in ids, so that a long key is not copied into the id of every key below it.
  const numbers = new Map<string | number, number>();
  const idOf = (path: KeyPath): string =>
    path.map((key) => numbers.get(key) ?? numbers.set(key, numbers.size).size - 1).join();

  function note(path: KeyPath, line: number): void {
    for (let length = Math.min(path.length, MAX_TOML_DEPTH + 1); length > 0; length--) {
      const id = idOf(path.slice(0, length));
      if (lines.has(id)) return;
      lines.set(id, line);
    }
  }

  function takeUntil(...ends: string[]): string {
    let text = "";
    while (tokens.length > 0 && !ends.includes(peek() ?? "")) text += tokens.pop()?.text;
    return text;
  }

  function value(path: KeyPath): void {
    const opening = tokens.pop()?.text;
    if (opening !== "[" && opening !== "{") return void takeUntil("\n", ",", "]", "}");
    let index = 0;
    for (let next = tokens.at(-1); next && next.text !== "]" && next.text !== "}"; next = tokens.at(-1)) {
      if (next.text === "\n" || next.text === ",") tokens.pop();
      else if (opening === "{") pair(path, next.line);
      else {
        note([...path, index], next.line);
        value([...path, index++]);
      }
    }
    tokens.pop();
  }

  function pair(table: KeyPath, line: number): void {
    const path = [...table, ...splitKey(takeUntil("="))];
    tokens.pop();
    note(path, line);
    value(path);
  }

  function header(line: number): KeyPath {
    const text = takeUntil("\n");
    const brackets = text.startsWith("[[") ? 2 : 1;
    const keys = splitKey(text.slice(brackets, -brackets));
    const path: (string | number)[] = [];
    for (const [position, key] of keys.entries()) {
      path.push(key);
      const id = idOf(path);
      if (brackets === 2 && position === keys.length - 1) listLengths.set(id, (listLengths.get(id) ?? 0) + 1);
      const length = listLengths.get(id);
      if (length !== undefined) path.push(length - 1);
    }
    note(path, line);
    return path;
  }

  let table: KeyPath = [];
  for (let next = tokens.at(-1); next; next = tokens.at(-1)) {
    if (next.text === "\n") tokens.pop();
    else if (next.text === "[") table = header(next.line);
    else pair(table, next.line);
  }
  const find = (path: KeyPath): number => (path.length === 0 ? 1 : (lines.get(idOf(path)) ?? find(path.slice(0, -1))));
  return find;
}

function tokenise(toml: string): Token[] {
  const tokens: Token[] = [];
  let line = 1;
  for (const [text] of toml.matchAll(TOKEN)) {
    if (!text.startsWith("#")) tokens.push({ text, line });
    line += text.split("\n").length - 1;
  }
  return tokens;
}

function splitKey(dotted: string): string[] {
  const parts = dotted.match(/"(?:[^"\\]|\\.)*"|'[^']*'|[^."']+/g) ?? [];
  return parts
    .slice(0, MAX_TOML_DEPTH + 1)
    .map((part) => (/^["']/.test(part) ? String(parse(`key = ${part}`).key) : part));
}
