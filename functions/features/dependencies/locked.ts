import { parse as parseToml } from "smol-toml";
import { parseAllDocuments } from "yaml";
import * as z from "zod";
import { firstFault } from "../../base/schema.ts";
import { escapePattern } from "../../base/text.ts";

/** A release from a registry. Workspace, path and git packages are left out: a namesake's advisories are not theirs. */
export interface Locked {
  name: string;
  /** Empty when the file asks for the package and names no exact release. */
  version: string;
  /** Whether only development needs it. Undefined where the format does not say. */
  dev?: boolean | undefined;
  /** Text on the line where the lock file introduces it. */
  anchor: string;
}

/** Everything that `roots` need, directly or not, and the roots themselves. */
export function reachable(roots: string[], needs: (id: string) => string[]): Set<string> {
  const found = new Set(roots);
  for (const id of found) for (const needed of needs(id)) found.add(needed);
  return found;
}

const MAX_QUOTE_LINES = 3;
const MAX_QUOTE_LENGTH = 300;

/** The exact passage that shows a package: its line, and on to its version when that follows closely. */
export function passageOf(text: string, { anchor, version }: Locked): { line: number; quote: string } | undefined {
  const lines = text.split("\n");
  const shown = new RegExp(`${escapePattern(version)}(?![\\d.])`);
  let best: { line: number; quote: string; rank: number } | undefined;
  for (const [index, line] of lines.entries()) {
    if (!line.includes(anchor) || /^\s*(?:#|\/\/)/.test(line)) continue;
    const near = lines.slice(index, index + MAX_QUOTE_LINES);
    const last = near.findIndex((each) => shown.test(each));
    const opensLine = /^\s*['"]?$/.test(line.slice(0, line.indexOf(anchor)));
    const rank = (last >= 0 ? 2 : 0) + (opensLine ? 1 : 0);
    if (best && rank <= best.rank) continue;
    const quote = near.slice(0, Math.max(last, 0) + 1).join("\n");
    best = { line: index + 1, quote: quote.trim(), rank };
  }
  return best && { line: best.line, quote: best.quote.length > MAX_QUOTE_LENGTH ? anchor : best.quote };
}

// A parser takes a hundred times a text's size in memory, so a lock file is parsed a part at a time.
// Parsed whole, an ordinary pnpm lock of 7 MB does not fit in a heap of 256 MB.

const MAX_TOML_ENTRY_LENGTH = 1024 * 1024;
const MAX_YAML_ENTRY_LENGTH = 256 * 1024;
const YAML_PART_LENGTH = 16 * 1024;

/** A list or a map whose members are left to `membersOf`. YAML gives "" for a key with nothing under it. */
export const Members = z
  .custom<object | "">((value) => typeof value === "object" || value === "", "expected a list or a map")
  .nullish();

/** Stops at the first fault, where zod would keep one for each of a million members. */
export function* membersOf<T>(members: z.infer<typeof Members>, schema: z.ZodType<T>): Generator<[string, T]> {
  if (!members) return;
  for (const key of Array.isArray(members) ? members.keys() : Object.keys(members)) {
    const { data, error } = schema.safeParse(Reflect.get(members, key));
    if (error) throw new Error(`${key}: ${firstFault(error)}`);
    yield [String(key), data];
  }
}

function checkLength(length: number, longest: number): void {
  if (length > longest) throw new Error(`an entry is longer than ${longest / 1024} KiB`);
}

const TomlLock = z.object({ package: Members });

/** Each `[[package]]`, with the tables under it. */
export function* tomlPackages<T>(text: string, schema: z.ZodType<T>): Generator<T> {
  for (const part of text.split(/\n(?=\[\[package\]\]|\[metadata[.\]])/)) {
    // Older files list every hash there.
    if (part.startsWith("[metadata")) continue;
    checkLength(part.length, MAX_TOML_ENTRY_LENGTH);
    for (const [, entry] of membersOf(TomlLock.parse(parseToml(part)).package, schema)) yield entry;
  }
}

/** The documents of a YAML file, a long one as several that each hold some of its keys. Every value is text. */
export function* yamlParts(text: string): Generator<unknown> {
  for (const part of cutAtKeys(text)) {
    // Repeated keys, aliases and the excerpts in errors each take quadratic time.
    for (const document of parseAllDocuments(part, { schema: "failsafe", uniqueKeys: false, prettyErrors: false })) {
      if (document.errors[0]) throw document.errors[0];
      yield document.toJS({ maxAliasCount: 0 });
    }
  }
}

/** A part that begins inside a map repeats the keys that lead to it. */
function* cutAtKeys(text: string): Generator<string> {
  // `keys` is undefined inside anything but plain block maps, where no cut is safe.
  const open: { indent: number; keys: string | undefined }[] = [{ indent: -1, keys: "" }];
  let [start, lead] = [0, ""];
  for (const { 0: line, index } of text.matchAll(/[^\n]+/g)) {
    const indent = line.search(/[^ ]/);
    if (indent < 0 || line[indent] === "#") continue;
    while ((open.at(-1)?.indent ?? -1) >= indent) open.pop();
    const keys = /[-:[\]{}]/.test(line.charAt(indent)) ? undefined : open.at(-1)?.keys;
    if (keys !== undefined && index - start > YAML_PART_LENGTH + keys.length) {
      checkLength(index - start, MAX_YAML_ENTRY_LENGTH);
      yield lead + text.slice(start, index);
      [start, lead] = [index, keys];
    }
    open.push({ indent, keys: keys !== undefined && line.endsWith(":") ? `${keys}${line}\n` : undefined });
  }
  checkLength(text.length - start, MAX_YAML_ENTRY_LENGTH);
  yield lead + text.slice(start);
}
