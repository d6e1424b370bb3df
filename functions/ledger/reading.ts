import type { Tracker } from "../forge/forge.ts";
import type { StepContext } from "../run/step.ts";
import { triagersIn } from "./handling.ts";
import { type History, readHistory } from "./history.ts";
import { type Mirror, seenWriting } from "./mirror.ts";
import { saveMirror, syncMirror } from "./mirror-store.ts";
import { ask, isListed } from "./unlisted.ts";

/** What one invocation knows of a forge: the mirror as last read, and its own writes since. */
export class Reading {
  readonly #context: StepContext;
  readonly #tracker: Tracker;
  #mirror: Mirror;
  #history: History | undefined;

  constructor(context: StepContext, tracker: Tracker, mirror: Mirror) {
    this.#context = context;
    this.#tracker = tracker;
    this.#mirror = mirror;
  }

  get mirror(): Mirror {
    return this.#mirror;
  }

  get history(): History {
    this.#history ??= readHistory(this.#mirror, this.#context.project.trusted);
    return this.#history;
  }

  async reread(): Promise<void> {
    this.note(await syncMirror(this.#context, this.#tracker, this.#mirror));
  }

  /** For what the next reading of the forge will show anyway. */
  note(change: Partial<Mirror>): void {
    this.#mirror = { ...this.#mirror, ...change };
    this.#history = undefined;
  }

  async keep(change: Partial<Mirror>): Promise<void> {
    this.note(change);
    await saveMirror(this.#context, this.#mirror);
  }

  /** Asks the forge about each that it does not list, up to the first who may not write. */
  async recheck(logins: readonly string[]): Promise<void> {
    const { clock, project } = this.#context;
    const listed = isListed(this.#mirror, project.trusted);
    for (const login of this.#tracker.mayWrite ? new Set(logins) : []) {
      if (listed(login)) continue;
      const standing = await ask({ tracker: this.#tracker, clock }, login, triagersIn(this.#mirror).get(login));
      const others = this.#mirror.unlisted?.filter((other) => other.login !== login) ?? [];
      await this.keep({ unlisted: standing ? [...others, standing] : others });
      if (!standing?.mayWrite) return;
    }
  }

  /** Goblin learns the name of its own account from what it posts. */
  async postedAs(author: string): Promise<void> {
    if (this.#mirror.seen) this.note({ seen: seenWriting(this.#mirror, [author]) });
    if (!this.history.trusts(author)) await this.keep({ bots: [...this.#mirror.bots, author] });
  }
}
