import { randomUUID } from "node:crypto";
import { existsSync, linkSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { codeOf, InputError } from "../../base/errors.ts";
import { swapFile } from "../../base/file-swap.ts";
import { decodeFile } from "../../base/text.ts";

const ISSUE_NAME = /^(\d{1,9})(?:[-_ ].*)?\.md$/i;

/** Paths by issue number, lowest first. Other files, an editor's backups among them, are left alone. */
export function issuePaths(folder: string): Map<number, string> {
  const paths = new Map<number, string>();
  for (const entry of existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : []) {
    const digits = ISSUE_NAME.exec(entry.name)?.[1];
    if (!digits || !entry.isFile()) continue;
    const [number, path] = [Number(digits), join(folder, entry.name)];
    if (paths.has(number)) {
      throw new InputError(`${paths.get(number)} and ${path} are both issue ${number}. Renumber or remove one.`);
    }
    paths.set(number, path);
  }
  return new Map([...paths].sort(([a], [b]) => a - b));
}

/** Writes the whole file or nothing. False when the name is taken. */
export function createFile(path: string, text: string, time: Date): boolean {
  const draft = join(dirname(path), `.${randomUUID()}.draft`);
  try {
    writeFileSync(draft, text, { flush: true });
    utimesSync(draft, time, time);
    linkSync(draft, path);
    return true;
  } catch (error) {
    if (codeOf(error) === "EEXIST") return false;
    throw error;
  } finally {
    rmSync(draft, { force: true });
  }
}

/**
 * `change` is applied afresh whenever someone else saved the file first. `read` sees the file before any other Goblin
 * process can change it again.
 */
export async function rewriteFile<T>(
  path: string,
  { time, change, read }: { time: Date; change: (text: string) => string; read: () => T },
): Promise<T> {
  for (;;) {
    const before = readFileSync(path);
    let seen: { value: T } | undefined;
    await swapFile({
      scratch: dirname(path),
      key: basename(path),
      file: path,
      body: change(decodeFile(before, path)),
      time,
      allowed: () => readFileSync(path).equals(before),
      written: () => {
        seen = { value: read() };
      },
    });
    if (seen) return seen.value;
  }
}
