import { localSource } from "../../../adapters/repo/local.ts";
import type { Repo } from "../../../adapters/repo/repo.ts";
import type { TaskPlace } from "../../../adapters/sandbox/task.ts";
import { InputError } from "../../../base/errors.ts";
import { type Attack, type AttackStep, formatAttack, isAttackPath, MAX_ATTACK_FILES, parseAttack } from "../attack.ts";
import { type AttackReport, type AttackResult, REPORT_FILE, type RedTeamInput, redTeamInputSchema } from "../job.ts";
import { shapeOf } from "../shape.ts";
import { checkAttack } from "./local-chain.ts";
import { type AttackReplay, cutDown, replay, type Testbed } from "./replay.ts";
import { startChain } from "./start-chain.ts";

async function readKnown(repo: Repo, folder: string): Promise<Attack[]> {
  const paths = (await repo.paths()).filter((path) => isAttackPath(path, folder)).sort();
  if (paths.length > MAX_ATTACK_FILES) {
    throw new InputError(`${folder}/ has more than ${MAX_ATTACK_FILES} attacks. Remove those that repeat others.`);
  }
  const attacks: Attack[] = [];
  for (const name of paths) {
    const file = await repo.read(name);
    if (file.status === "withheld") throw new InputError(`${name} cannot be read: it is ${file.reason}.`);
    if (file.status === "text") attacks.push(parseAttack({ name, text: file.text }));
  }
  return attacks;
}

function resultOf({ played, broken }: AttackReplay, attack: Omit<AttackResult, "broken" | "setbacks">): AttackResult {
  return { ...attack, broken, setbacks: played.map((step) => (step.ok ? null : step.why)) };
}

/** A kept attack lapses once the project no longer has a contract that it names. */
function stillKept({ kept }: RedTeamInput, { localChain }: Testbed): Attack[] {
  return kept.map(parseAttack).filter((attack) => {
    try {
      checkAttack(attack, localChain.deployed);
      return true;
    } catch {
      return false;
    }
  });
}

/** The suspects that break an invariant from the snapshot, cut down, and unlike any attack that works already. */
async function confirm(
  testbed: Testbed,
  suspects: AttackStep[][],
  working: readonly Attack[],
): Promise<AttackResult[]> {
  if (suspects.length === 0) return [];
  const seen = new Set(working.map(({ steps }) => shapeOf(steps)));
  // One that a person wrote may have steps to spare.
  for (const { steps } of working) for (const cut of await cutDown(testbed, steps)) seen.add(shapeOf(cut.steps));
  const found: AttackResult[] = [];
  for (const suspect of suspects) {
    for (const cut of await cutDown(testbed, suspect)) {
      const shape = shapeOf(cut.steps);
      if (seen.has(shape)) continue;
      seen.add(shape);
      const note = `Found by Goblin. Breaks: ${cut.broken.map(({ name }) => name).join(", ")}.`;
      found.push(resultOf(cut, { name: `${shape}.jsonl`, origin: "new", text: formatAttack(cut.steps, note) }));
    }
  }
  return found;
}

async function attackAll(place: TaskPlace, input: RedTeamInput, repo: Repo): Promise<void> {
  const { settings, only, search } = input;
  const known = only ? [parseAttack(only)] : await readKnown(repo, settings.attacks);
  const testbed = await startChain(place, settings);
  for (const attack of known) checkAttack(attack, testbed.localChain.deployed);
  const kept = stillKept(input, testbed);

  const attacks: AttackResult[] = [];
  const working: Attack[] = [];
  for (const attack of [...known, ...kept]) {
    const { name, text, steps } = attack;
    const isKept = kept.includes(attack);
    // The repository has gained the same attack since it was kept.
    if (isKept && working.some((other) => shapeOf(other.steps) === shapeOf(steps))) continue;
    const played = await replay(testbed, steps);
    attacks.push(resultOf(played, isKept ? { name, origin: "kept", text } : { name, origin: "known" }));
    if (played.broken.length > 0) working.push(attack);
  }
  const shapes = new Set(known.map(({ steps }) => shapeOf(steps)));
  const markDuplicate = (result: AttackResult): AttackResult => {
    const { name, text } = result;
    return text === undefined ? result : { ...result, hasTwin: shapes.has(shapeOf(parseAttack({ name, text }).steps)) };
  };
  const report = (ending?: AttackReport["search"]): Promise<void> =>
    place.keep(
      REPORT_FILE,
      JSON.stringify({ attacks: attacks.map(markDuplicate), search: ending } satisfies AttackReport),
    );
  await report();
  if (!search) return;

  const { searchForAttacks } = await import("./search.ts");
  const found = await searchForAttacks({ place, settings, order: search, testbed, repo, known: [...known, ...kept] });
  attacks.push(...(await confirm(testbed, found.suspects, working)));
  await report(found.ending);
}

/** The red team's job, from an empty chain to its report. It runs in the job's own process, or in its build. */
export async function redTeamTask(place: TaskPlace): Promise<void> {
  const source = await localSource({ folder: place.cwd, scratchFolder: place.work });
  const repo = await source.open(await source.pin());
  await attackAll(place, redTeamInputSchema.parse(place.order), repo).finally(() => repo.close());
}
