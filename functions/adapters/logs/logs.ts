import { InputError } from "../../base/errors.ts";
import { encodingOf, withUnixLineEnds } from "../../base/text.ts";

export interface LogEntry {
  name: string;
  modifiedAt: string;
  size?: number;
}

export interface LogPage {
  text: string;
  /** Pass it to `read` for the part before this one. Undefined at the start of the log. */
  earlier?: string;
}

/** The logs of a project's own agents: files in a folder, objects under an S3 prefix, or a log group's streams. */
export interface LogSource {
  /** Newest first. */
  list(limit: number): Promise<LogEntry[]>;
  /** The end of a log, or the part before `cursor`. Undefined when there is no such log. */
  read(name: string, page: { maxBytes: number; cursor?: string }): Promise<LogPage | undefined>;
}

// What logs kept as files and as objects have in common.

export const MAX_LISTED_LOGS = 100_000;
const MIN_PAGE_BYTES = 8;

interface LogFile {
  size: number;
  /** From `start` up to, but not including, `end`. */
  bytes(start: number, end: number): Promise<Buffer>;
}

/** Hidden names are not logs. That rules out `..`, and a stray `.env` too. */
export function isLogName(name: string): boolean {
  return !/[\\\p{Cc}]/u.test(name) && name.split("/").every((part) => part !== "" && !part.startsWith("."));
}

export function newest(entries: LogEntry[], limit: number): LogEntry[] {
  return entries
    .sort((a, b) => b.modifiedAt.localeCompare(a.modifiedAt) || b.name.localeCompare(a.name))
    .slice(0, limit);
}

export function badCursor(): InputError {
  return new InputError("That cursor does not belong to this log. Read it again without one.");
}

/** Where a page that was cut begins: at a line if one starts in it, or else at a character. */
function firstWhole(window: Buffer, encoding: string): number {
  const newline = Buffer.from({ "utf-16le": [10, 0], "utf-16be": [0, 10] }[encoding] ?? [10]);
  const at = window.indexOf(newline);
  if (at >= 0 && at % newline.length === 0 && at + newline.length < window.length) return at + newline.length;
  let skipped = 0;
  while (encoding === "utf-8" && skipped < 3 && ((window[skipped] ?? 0) & 0xc0) === 0x80) skipped++;
  return skipped;
}

/** A cursor is the offset at which the later page began. */
export async function readPage(
  file: LogFile,
  { maxBytes, cursor }: { maxBytes: number; cursor?: string },
): Promise<LogPage> {
  if (cursor && !/^\d+$/.test(cursor)) throw badCursor();
  const end = cursor ? Math.min(Number(cursor), file.size) : file.size;
  if (end === 0) return { text: "" };
  const mark = await file.bytes(0, Math.min(2, end));
  if (mark.toString("hex") === "1f8b") return { text: "[This log is compressed, and is not read.]" };
  const encoding = encodingOf(mark);
  let start = Math.max(0, end - Math.max(maxBytes, MIN_PAGE_BYTES));
  if (encoding !== "utf-8") start += start % 2;
  const window = await file.bytes(start, end);
  const skipped = start > 0 ? firstWhole(window, encoding) : 0;
  // A log that was emptied while it was open is padded with NULs.
  const text = withUnixLineEnds(new TextDecoder(encoding).decode(window.subarray(skipped))).replaceAll("\0", "");
  return start > 0 ? { text, earlier: String(start + skipped) } : { text };
}
