import Table from "cli-table3";
import picocolors from "picocolors";
import wrapAnsi from "wrap-ansi";

export type Output = NodeJS.WritableStream & { isTTY?: boolean; columns?: number };

/** All that a command knows of the process that runs it. */
export interface Terminal {
  env: Readonly<Record<string, string | undefined>>;
  cwd: string;
  /** Read only to ask a person, and only if it is a terminal. */
  stdin?: (NodeJS.ReadableStream & { isTTY?: boolean }) | undefined;
  stdout: Output;
  stderr: Output;
}

const WIDEST = 100;

export type Colors = ReturnType<typeof picocolors.createColors>;

export function colorsFor(output: Output, env: Terminal["env"]): Colors {
  return picocolors.createColors(Boolean(output.isTTY) && !env.NO_COLOR && env.TERM !== "dumb");
}

/** Text from outside must not move the cursor or retitle the window. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "");
}

/** Wrapped to the terminal, each line indented. Long words such as paths are left whole, so that they can be copied. */
export function paragraph(text: string, output: Output, indent = 0): string {
  const width = Math.max(20, Math.min(output.columns || WIDEST, WIDEST) - indent);
  return wrapAnsi(text, width).replace(/^(?=.)/gm, " ".repeat(indent));
}

const BORDERS =
  "top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid";

/** Rows with their cells lined up, two spaces apart, and no borders. */
export function columns(rows: string[][], indent = 0): string {
  const borders = Object.fromEntries(BORDERS.split(" ").map((name) => [name, ""]));
  const table = new Table({
    chars: { ...borders, left: " ".repeat(indent), middle: "  " },
    style: { "padding-left": 0, "padding-right": 0, border: [], compact: true },
  });
  for (const row of rows) table.push(row);
  return table.toString().replace(/ +$/gm, "");
}
