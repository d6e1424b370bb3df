import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, renameSync, rmdirSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { DAY, SECOND, systemClock } from "./clock.ts";
import { codeOf, RetryableError } from "./errors.ts";
import { shortHash } from "./hash.ts";

// Compare-and-swap for a file. A writer prepares `<claim>/<owner>/draft` and renames `<claim>` to the file's lock,
// which succeeds only while no other owner is in it. Its last act is a rename through its owner's folder, so a writer
// whose lock was taken away can no longer write. That makes it safe to break a lock after a very short wait.

const BREAK_LOCK_AFTER_MS = SECOND;
const POLL_MS = 5;
const ATTEMPTS = 20;

interface Swap {
  /** Holds locks and drafts. It must be on the same file system as `file`. */
  scratch: string;
  key: string;
  file: string;
  /** Null deletes the file. */
  body: Uint8Array | string | null;
  /** The time to give the file, in place of the present. */
  time?: Date;
  allowed(): boolean;
  /** Called after the write, before another writer has its turn. */
  written?(): void;
}

/** Runs `act`, and gives undefined where it fails only because another process got there first. */
export function unlessRaced<T>(act: () => T): T | undefined {
  try {
    return act();
  } catch (error) {
    if (["ENOENT", "ENOTEMPTY", "EEXIST"].includes(codeOf(error) ?? "")) return undefined;
    throw error;
  }
}

function remove(folder: string): void {
  unlessRaced(() => rmSync(folder, { recursive: true, force: true }));
}

function tryLock(claim: string, lock: string): boolean {
  try {
    renameSync(claim, lock);
    return true;
  } catch (error) {
    if (codeOf(error) === "ENOTEMPTY" || codeOf(error) === "EEXIST") return false;
    throw error;
  }
}

async function waitForHolder(lock: string): Promise<void> {
  const holderNow = (): string | undefined => unlessRaced(() => readdirSync(lock))?.[0];
  const holder = holderNow();
  if (holder === undefined) return;
  for (let waited = 0; waited < BREAK_LOCK_AFTER_MS; waited += POLL_MS) {
    await systemClock.sleep(POLL_MS);
    if (holderNow() !== holder) return;
  }
  remove(join(lock, holder));
}

function commit({ file, body, allowed }: Swap, draft: string): boolean {
  if (!allowed()) return false;
  if (body !== null) {
    mkdirSync(dirname(file), { recursive: true });
    renameSync(draft, file);
  } else if (statSync(file, { throwIfNoEntry: false })?.isFile()) {
    renameSync(file, draft);
  }
  return true;
}

/** False when `allowed`, asked under the lock, says no. */
export async function swapFile(swap: Swap): Promise<boolean> {
  const lock = join(swap.scratch, `${shortHash(swap.key.toLowerCase(), 24)}.lock`);
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const owner = randomUUID();
    const claim = join(swap.scratch, owner);
    try {
      mkdirSync(join(claim, owner), { recursive: true });
      const draft = join(claim, owner, "draft");
      if (swap.body !== null) writeFileSync(draft, swap.body, { flush: true });
      if (swap.time) utimesSync(draft, swap.time, swap.time);
      while (!tryLock(claim, lock)) await waitForHolder(lock);
      const written = unlessRaced(() => commit(swap, join(lock, owner, "draft")));
      if (written) swap.written?.();
      if (written !== undefined) return written;
    } finally {
      remove(claim);
      remove(join(lock, owner));
      unlessRaced(() => rmdirSync(lock));
    }
  }
  throw new RetryableError(`Other processes kept interrupting a write to ${swap.file}.`);
}

/** Removes the drafts of writers that were killed. */
export function sweepDrafts(scratch: string): void {
  for (const name of unlessRaced(() => readdirSync(scratch)) ?? []) {
    const stats = statSync(join(scratch, name), { throwIfNoEntry: false });
    if (stats && !name.endsWith(".lock") && Date.now() - stats.mtimeMs > DAY) remove(join(scratch, name));
  }
}
