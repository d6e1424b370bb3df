import { SECOND } from "../base/clock.ts";
import type { Redactor } from "../base/redact.ts";
import { clip } from "../base/text.ts";
import { MAX_LINE_STEPS, MAX_MATCH_LENGTH, MAX_SEARCH_SECONDS } from "./limits.ts";
import type { Pack, PackedFile } from "./pack.ts";
import { compilePattern, type LinePattern } from "./pattern.ts";
import type { SearchQuery, SearchResult } from "./repo.ts";

// Node keeps a string of about 1 MB or more outside the heap, where it is slow to make and late to be freed.
const BLOCK_BYTES = 512 * 1024;

/** Files that lie side by side in the pack, and so are read and scanned as one. */
interface Block {
  files: PackedFile[];
  offset: number;
  size: number;
}

type ReadBlock = Block & { bytes: Buffer };
type Match = SearchResult["matches"][number];

/** Searches `files` in their order. Those that it has no time for are `unsearched`. */
export async function searchPack(pack: Pack, files: readonly PackedFile[], query: SearchQuery): Promise<SearchResult> {
  const pattern = compilePattern(query);
  const deadline = performance.now() + MAX_SEARCH_SECONDS * SECOND;
  const shared = Buffer.allocUnsafe(BLOCK_BYTES);
  const matches: Match[] = [];
  const givenUp = new Set<string>();
  let filesSearched = 0;
  for (const block of blocksOf(files)) {
    if (performance.now() > deadline) break;
    const room = block.size <= BLOCK_BYTES ? shared.subarray(0, block.size) : Buffer.allocUnsafe(block.size);
    const bytes = await pack.readInto(room, block.offset);
    filesSearched += block.files.length;
    const read = { ...block, bytes };
    for (const part of query.redactor ? redactedFiles(read, pattern, query.redactor) : [read]) {
      for (const match of matchesIn(part, pattern, { deadline, givenUp })) {
        if (matches.length >= query.limit) return { matches, truncated: true, filesSearched, unsearched: [] };
        matches.push(match);
      }
    }
  }
  const unsearched = [...givenUp, ...files.slice(filesSearched).map(({ path }) => path)];
  return { matches, truncated: false, filesSearched: filesSearched - givenUp.size, unsearched };
}

function* blocksOf(files: readonly PackedFile[]): Generator<Block> {
  let block: Block | undefined;
  for (const file of files) {
    if (block && (file.offset !== block.offset + block.size || block.size + file.size >= BLOCK_BYTES)) {
      yield block;
      block = undefined;
    }
    block ??= { files: [], offset: file.offset, size: 0 };
    block.files.push(file);
    block.size += file.size + 1;
  }
  if (block) yield block;
}

/**
 * Each file that may match once it is redacted, as a block of its own. Redacting is slow, so the others are passed over.
 * To redact only the files that match as they are would not do: `guess|redacted` would tell whether a guess is right.
 */
function* redactedFiles(
  { files, bytes, offset: start }: ReadBlock,
  { beforeRedaction }: LinePattern,
  redactor: Pick<Redactor, "redact">,
): Generator<ReadBlock> {
  const raw = bytes.toString("latin1");
  for (const { path, offset, size } of files) {
    const [from, to] = [offset - start, offset - start + size];
    if (beforeRedaction.some((required) => raw.slice(from, to).search(required) < 0)) continue;
    const clean = Buffer.from(`${redactor.redact(bytes.toString("utf8", from, to))}\n`);
    yield { files: [{ path, offset: 0, size: clean.length - 1 }], offset: 0, size: clean.length, bytes: clean };
  }
}

function* matchesIn(
  { bytes, ...block }: ReadBlock,
  { expression, prefilter }: LinePattern,
  { deadline, givenUp }: { deadline: number; givenUp: Set<string> },
): Generator<Match> {
  const instructions = expression.programSize();
  // Only a large pattern can overrun within one block, so only then is the clock worth reading for each line.
  const mayOverrun = block.size * instructions > MAX_LINE_STEPS;
  // One character a byte, so a place in it is a place in the pack.
  const raw = bytes.toString("latin1");
  const nextCandidate = (from: number): number => {
    if (!prefilter) return from;
    prefilter.lastIndex = from;
    return prefilter.test(raw) ? raw.lastIndexOf("\n", prefilter.lastIndex - 1) + 1 : raw.length;
  };
  let start = nextCandidate(0);
  for (const { path, offset, size } of block.files) {
    let counted = offset - block.offset;
    const fileEnd = counted + size;
    let line = 1;
    while (start <= fileEnd) {
      const end = raw.indexOf("\n", start);
      const text = bytes.toString("utf8", start, end);
      if (mayOverrun && ((end - start) * instructions > MAX_LINE_STEPS || performance.now() > deadline)) {
        givenUp.add(path);
      } else if (start < fileEnd && expression.test(text)) {
        for (; counted < start; line++) counted = raw.indexOf("\n", counted) + 1;
        yield { path, line, text: aroundMatch(text, expression) };
      }
      start = Math.max(end + 1, nextCandidate(end + 1));
    }
  }
}

function aroundMatch(line: string, expression: LinePattern["expression"]): string {
  if (line.length <= MAX_MATCH_LENGTH) return line;
  const matcher = expression.matcher(line);
  const start = matcher.find() ? matcher.start() - MAX_MATCH_LENGTH / 5 : 0;
  const rest = start > 0 ? `…${line.slice(start).replace(/^[\udc00-\udfff]/, "")}` : line;
  return clip(rest, MAX_MATCH_LENGTH);
}
