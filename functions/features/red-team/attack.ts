import * as z from "zod";
import { amountSchema, argumentSchema, nameSchema, parseAmount, targetSchema } from "../../adapters/chain/notation.ts";
import { InputError } from "../../base/errors.ts";
import { firstFault, isTooDeep, MAX_JSON_DEPTH, parseJson } from "../../base/schema.ts";

// The attack format: one JSON object a line.

export const MAX_ATTACK_STEPS = 200;
export const MAX_ATTACK_FILES = 2000;
const MAX_SOURCE_CHARACTERS = 50_000;
const MAX_CODE_BYTES = 64 * 1024;
const MAX_ADVANCE_SECONDS = 100 * 366 * 86_400;

/** The only accounts that an attack acts as. */
export const ATTACKERS = ["attacker", "attacker2", "attacker3"] as const;

const bytes = z
  .string()
  .max(2 + 2 * MAX_CODE_BYTES)
  .regex(/^0x(?:[0-9a-fA-F]{2})*$/, "use hex bytes that start with 0x");
const anyCase = <T extends z.ZodType>(schema: T) =>
  z.preprocess((value) => (typeof value === "string" ? value.toLowerCase() : value), schema);

const transactionFields = {
  from: anyCase(z.enum(ATTACKERS)).optional(),
  args: z.array(argumentSchema).optional(),
  value: amountSchema.refine((value) => (parseAmount(value) ?? 0n) >= 0n, "use no negative amount").optional(),
};

/** The project's functions that a helper contract called, as `Vault:0x2e1a7d4d`. Goblin fills it in. */
const reaches = z.array(z.string().max(200)).optional();

export const sendSchema = z.strictObject({
  op: z.literal("send"),
  from: transactionFields.from,
  to: targetSchema,
  fn: z.string().max(2000).optional(),
  args: transactionFields.args,
  data: bytes.optional(),
  value: transactionFields.value,
  reaches,
});

export const deploySchema = z.strictObject({
  op: z.literal("deploy"),
  from: transactionFields.from,
  name: nameSchema,
  /** The constructor's, like `(address,uint256)`. */
  types: z.string().max(2000).optional(),
  args: transactionFields.args,
  value: transactionFields.value,
  reaches,
  /** For readers. Only the bytecode is run. */
  source: z.string().max(MAX_SOURCE_CHARACTERS).optional(),
  bytecode: bytes,
});

export const advanceSchema = z.strictObject({
  op: z.literal("advance"),
  seconds: z.number().int().min(1).max(MAX_ADVANCE_SECONDS),
});

export const attackStepSchema = z.discriminatedUnion("op", [sendSchema, deploySchema, advanceSchema]);
export type AttackStep = z.infer<typeof attackStepSchema>;

const lineSchema = z.discriminatedUnion("op", [
  ...attackStepSchema.options,
  z.strictObject({ op: z.literal("note"), text: z.string() }),
]);

export const attackFileSchema = z.object({ name: z.string(), text: z.string() });
type AttackFile = z.infer<typeof attackFileSchema>;

export interface Attack extends AttackFile {
  steps: AttackStep[];
  /** The line of each step. */
  lines: number[];
}

export function lineFault({ name }: AttackFile, line: number, cause: string): InputError {
  return new InputError(`${name}, line ${line}: ${cause} Correct the line, or remove it.`);
}

export function parseAttack(file: AttackFile): Attack {
  const attack: Attack = { ...file, steps: [], lines: [] };
  for (const [index, line] of file.text.split("\n").entries()) {
    if (line.trim() === "") continue;
    const json = parseJson(line.trim());
    if (json === undefined) throw lineFault(file, index + 1, "This is not one JSON object on one line.");
    if (isTooDeep(json)) throw lineFault(file, index + 1, `It is nested more than ${MAX_JSON_DEPTH} levels deep.`);
    const { data, error } = lineSchema.safeParse(json);
    if (!data) throw lineFault(file, index + 1, `${firstFault(error)}.`);
    if (data.op === "note") continue;
    if (attack.steps.push(data) > MAX_ATTACK_STEPS) {
      throw new InputError(`${file.name} has more than ${MAX_ATTACK_STEPS} steps. Split it, or use a helper contract.`);
    }
    attack.lines.push(index + 1);
  }
  if (attack.steps.length === 0) throw new InputError(`${file.name} has no steps. Add some, or remove the file.`);
  return attack;
}

export function formatAttack(steps: readonly AttackStep[], note?: string): string {
  const lines = [...(note ? [{ op: "note", text: note }] : []), ...steps.map((step) => attackStepSchema.parse(step))];
  return lines.map((line) => `${JSON.stringify(line)}\n`).join("");
}

export function isAttackPath(path: string, folder: string): boolean {
  return path.startsWith(`${folder}/`) && /\.jsonl$/i.test(path);
}
