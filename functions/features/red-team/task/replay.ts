import { parseAmount } from "../../../adapters/chain/notation.ts";
import { type Query, queryOf, readAll } from "../../../adapters/chain/read.ts";
import { RpcRefusal } from "../../../adapters/chain/rpc.ts";
import { InputError, PermanentError } from "../../../base/errors.ts";
import { quote } from "../../../base/problem.ts";
import { clip } from "../../../base/text.ts";
import type { Check } from "../../../engine/evidence.ts";
import type { AttackStep } from "../attack.ts";
import type { Invariant } from "../settings.ts";
import type { LocalChain, Played } from "./local-chain.ts";

/** Checks the invariants on the chain as it stands: all of them, or only the one named. */
type CheckInvariants = (only?: string) => Promise<Check[]>;
type RunCommand = (what: string, script: string) => Promise<{ code: number | null; lastLine: string }>;

/** The project as deployed, and the test of whether an attack has worked. */
export interface Testbed {
  localChain: LocalChain;
  checkInvariants: CheckInvariants;
}

const RELATIONS = {
  min: { words: "at least", holds: (value: bigint, bound: bigint) => value >= bound },
  max: { words: "at most", holds: (value: bigint, bound: bigint) => value <= bound },
  equals: { words: "exactly", holds: (value: bigint, bound: bigint) => value === bound },
} as const;

interface View {
  query: Query;
  bounds: { relation: keyof typeof RELATIONS; bound: bigint | Query }[];
}

function viewOf(invariant: Invariant, { deployed }: LocalChain): View {
  try {
    const bounds = (["min", "max", "equals"] as const).flatMap((relation): View["bounds"] => {
      const written = invariant[relation];
      if (written === undefined) return [];
      if (typeof written === "object") return [{ relation, bound: queryOf(written, deployed) }];
      return [{ relation, bound: typeof written === "boolean" ? BigInt(written) : (parseAmount(written) ?? 0n) }];
    });
    return { query: queryOf(invariant, deployed), bounds };
  } catch (error) {
    throw error instanceof InputError ? new InputError(`Invariant ${quote(invariant.name)}: ${error.message}`) : error;
  }
}

/** A view that an attack has made unreadable is broken too. */
function judge({ query, bounds }: View, read: (query: Query) => bigint | RpcRefusal): Omit<Check, "name"> {
  const value = read(query);
  if (value instanceof RpcRefusal) return { passed: false, detail: `It cannot be read (${value.message}).` };
  const verdicts = bounds.map(({ relation, bound: written }) => {
    const bound = typeof written === "bigint" ? written : read(written);
    if (bound instanceof RpcRefusal)
      return { holds: false, text: `within a bound that cannot be read (${bound.message})` };
    return { holds: RELATIONS[relation].holds(value, bound), text: `${RELATIONS[relation].words} ${bound}` };
  });
  const detail = `It is ${value}, and must be ${verdicts.map(({ text }) => text).join(" and ")}.`;
  return { passed: verdicts.every(({ holds }) => holds), detail };
}

export function invariantChecker(
  invariants: readonly Invariant[],
  localChain: LocalChain,
  runCommand: RunCommand,
): CheckInvariants {
  const all = invariants.map((invariant) => ({
    ...invariant,
    view: invariant.command === undefined ? viewOf(invariant, localChain) : undefined,
  }));

  async function ask(name: string, command: string): Promise<Omit<Check, "name">> {
    const what = `The command of invariant ${quote(name)}`;
    const { code, lastLine } = await localChain.untouchedBy(() => runCommand(what, command));
    const detail = clip(lastLine, 200) || `Its command exited ${code}.`;
    if (code === 0 || code === 1) return { passed: code === 0, detail };
    throw new PermanentError(`${what} exited ${code}, where 0 means that it holds and 1 that it is broken. ${detail}`);
  }

  return async (only) => {
    const chosen = all.filter(({ name }) => only === undefined || name === only);
    const queries = chosen
      .flatMap(({ view }) => (view ? [view.query, ...view.bounds.map(({ bound }) => bound)] : []))
      .filter((query) => typeof query !== "bigint");
    const values = await readAll(localChain.rpc, queries, "latest");
    const read = (query: Query): bigint | RpcRefusal => values[queries.indexOf(query)] ?? new RpcRefusal("no answer");
    const checks: Check[] = [];
    for (const { name, view, command = "" } of chosen) {
      checks.push({ name, ...(view ? judge(view, read) : await ask(name, command)) });
    }
    return checks;
  };
}

/** Drops ever smaller runs of `items` while `stillWorks`, until no single one can go. */
export async function shrink<T>(items: readonly T[], stillWorks: (fewer: T[]) => Promise<boolean>): Promise<T[]> {
  let kept = [...items];
  for (let size = Math.ceil(kept.length / 2); ; size = Math.ceil(size / 2)) {
    const before = kept.length;
    // From the end, so that a step goes before the one that it depends on.
    for (let end = kept.length; end > 0; end -= size) {
      const fewer = [...kept.slice(0, Math.max(0, end - size)), ...kept.slice(end)];
      if (fewer.length > 0 && (await stillWorks(fewer))) kept = fewer;
    }
    if (size <= 1 && kept.length === before) return kept;
  }
}

export interface AttackReplay {
  played: Played[];
  broken: Check[];
}

/** Plays the steps from the snapshot, past any that revert, and then checks the invariants. */
export async function replay(
  { localChain, checkInvariants }: Testbed,
  steps: readonly AttackStep[],
  only?: string,
): Promise<AttackReplay> {
  await localChain.reset();
  const played: Played[] = [];
  for (const step of steps) played.push(await localChain.play(step));
  return { played, broken: (await checkInvariants(only)).filter(({ passed }) => !passed) };
}

/** One attack for each invariant that the steps break from the snapshot, with only the steps that it needs. */
export async function cutDown(
  testbed: Testbed,
  all: AttackStep[],
): Promise<(AttackReplay & { steps: AttackStep[] })[]> {
  const attacks = [];
  for (const { name } of (await replay(testbed, all)).broken) {
    const needed = await shrink(all, async (fewer) => (await replay(testbed, fewer, name)).broken.length > 0);
    const again = await replay(testbed, needed);
    if (!again.broken.some((check) => check.name === name)) continue;
    const steps: AttackStep[] = [];
    for (const [place, step] of needed.entries()) {
      const played = again.played[place];
      const reaches = played?.ok && played.hash ? await testbed.localChain.reachedBy(played.hash) : [];
      steps.push(step.op === "advance" ? step : { ...step, reaches: reaches.length > 0 ? reaches : undefined });
    }
    attacks.push({ ...again, steps });
  }
  return attacks;
}
