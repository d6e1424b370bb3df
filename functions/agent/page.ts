import * as z from "zod";
import { clip } from "../base/text.ts";

/** The most that one call of a tool returns, in characters. */
export const PAGE_CHARACTERS = 16_000;
const MAX_LINE_LENGTH = 2000;

export const fromLine = z.number().int().min(1).optional().describe("The first line to show. 1 by default.");

/** As many of `lines` as fit, from line `from` on. A page that is cut says so, and how to go on. */
export function page(
  lines: readonly string[],
  { from = 1, numbered = false }: { from?: number; numbered?: boolean },
): string {
  if (from > Math.max(1, lines.length)) return `There are only ${lines.length} lines.`;
  const shown: string[] = [];
  let room = PAGE_CHARACTERS;
  for (let number = from; number <= lines.length; number++) {
    const whole = lines[number - 1] ?? "";
    const text =
      whole.length > MAX_LINE_LENGTH ? `${clip(whole, MAX_LINE_LENGTH)} [line cut; search to see more]` : whole;
    const line = numbered ? `${number}\t${text}` : text;
    room -= line.length + 1;
    if (room < 0) {
      shown.push(
        `[Cut: lines ${from} to ${number - 1} of ${lines.length}. Call again with from=${number}, or search.]`,
      );
      break;
    }
    shown.push(line);
  }
  return shown.join("\n");
}
