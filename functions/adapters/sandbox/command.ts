import { spawn } from "node:child_process";
import { Socket } from "node:net";
import { stripVTControlCharacters } from "node:util";
import { LOG_HEAD_BYTES, LOG_TAIL_BYTES } from "./job.ts";

const LINE_FEED = 10;
const LAST_LINES = 30;
const LAST_CHARACTERS = 2000;

/** The start and the end of a command's output, in constant memory. */
export class CappedOutput {
  readonly #head: Buffer;
  readonly #ring: Buffer;
  #total = 0;

  constructor(headBytes = LOG_HEAD_BYTES, tailBytes = LOG_TAIL_BYTES) {
    this.#head = Buffer.alloc(headBytes);
    this.#ring = Buffer.alloc(tailBytes);
  }

  add(chunk: Buffer): void {
    let taken = this.#total < this.#head.length ? chunk.copy(this.#head, this.#total) : 0;
    while (taken < chunk.length) {
      taken += chunk.copy(this.#ring, (this.#total + taken - this.#head.length) % this.#ring.length, taken);
    }
    this.#total += chunk.length;
  }

  bytes(): Buffer {
    const head = this.#head.subarray(0, this.#total);
    const rest = this.#total - head.length;
    if (rest <= this.#ring.length) return Buffer.concat([head, this.#ring.subarray(0, rest)]);
    const oldest = rest % this.#ring.length;
    const tail = Buffer.concat([this.#ring.subarray(oldest), this.#ring.subarray(0, oldest)]);
    // Cut between lines where there are any: half a secret would no longer be recognised as one.
    const start = head.subarray(0, head.lastIndexOf(LINE_FEED) + 1 || head.length);
    const end = tail.subarray(tail.subarray(0, -1).indexOf(LINE_FEED) + 1);
    const gap = `\n[${this.#total - start.length - end.length} bytes left out]\n\n`;
    return Buffer.concat([start, Buffer.from(gap), end]);
  }

  /** Whole lines only, for the same reason. */
  lastLines(): string {
    const text = stripVTControlCharacters(this.bytes().toString("utf8")).trimEnd();
    const lines = text.slice(-LAST_CHARACTERS).split(/\r?\n|\r/);
    return lines
      .slice(text.length > LAST_CHARACTERS ? 1 : 0)
      .slice(-LAST_LINES)
      .join("\n");
  }
}

/**
 * Leads a process group, which takes its orders on descriptor 3: a line is SIGTERM, and the end of the input is SIGKILL.
 * So the group dies with the runner, however that dies, and no id is ever signalled that might have been reused.
 * The `cat` is there because Node's pipes are sockets, on which `> /dev/stderr` fails.
 */
const LEADER = `
trap : TERM INT HUP
(trap '' TERM INT HUP; while read -r order; do kill -s TERM 0; done <&3; kill -s KILL 0) >/dev/null 2>&1 &
if command -v bash >/dev/null; then set -- bash --norc "$@"; else set -- sh "$@"; fi
(trap : TERM INT HUP; "$@" 2>&1 3>&-; echo $? >&3) | (trap '' TERM INT HUP; exec cat 3>&-)
`;

interface CommandOptions {
  cwd: string;
  env: Record<string, string>;
  /** Stop at the first line that fails. */
  strict: boolean;
}

/** A shell command, and whatever it leaves running in its process group. */
export interface Command {
  output: CappedOutput;
  /** Its exit code, or null when its whole group was killed. */
  exited: Promise<number | null>;
  /** Nothing holds its output open any more. */
  drained: Promise<void>;
  terminate(): void;
  kill(): Promise<void>;
}

export function startCommand(script: string, { cwd, env, strict }: CommandOptions): Command {
  const child = spawn("/bin/sh", ["-c", LEADER, "goblin", strict ? "-ec" : "-c", script], {
    cwd,
    env,
    detached: true,
    stdio: ["ignore", "pipe", "ignore", "pipe"],
  });
  const output = new CappedOutput();
  child.on("error", (error) => output.add(Buffer.from(`${error.message}\n`)));
  const [, printed, , orders] = child.stdio;
  if (!printed || !(orders instanceof Socket)) throw new Error("The system gave the command no pipes.");
  printed.on("data", (chunk: Buffer) => output.add(chunk));
  // Writing fails once the group is gone, which is what the order was for.
  orders.on("error", () => {});

  const gone = new Promise<null>((resolve) => orders.once("close", () => resolve(null)));
  const code = new Promise<number>((resolve) => orders.on("data", (line) => resolve(Number(String(line)))));
  const drained = new Promise<void>((resolve) => printed.once("close", resolve));
  return {
    output,
    exited: Promise.race([code, gone]),
    drained,
    terminate: () => void orders.write("\n"),
    async kill() {
      orders.end();
      await Promise.all([gone, drained]);
    },
  };
}
