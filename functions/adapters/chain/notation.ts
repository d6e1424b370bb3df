import * as z from "zod";

// How settings and attacks write amounts, names and readings. Apart from abi.ts, so that validation does not need viem.

const UNITS: Readonly<Record<string, number>> = { wei: 0, gwei: 9, ether: 18 };
const DECIMAL = /^(-?)(\d{1,100})(?:\.(\d{1,100}))?(?:e([+-]?\d{1,2}))? ?(wei|gwei|ether)?$/;

export const AMOUNT_HELP = 'write an exact number in quotes, like "1500", "1e18" or "1.5 ether"';

/** `written` times ten to the `decimals`. Undefined when that is no whole number, or may have lost digits already. */
export function parseAmount(written: string | number, decimals = 0): bigint | undefined {
  if (typeof written === "number" && Math.abs(written) > Number.MAX_SAFE_INTEGER) return undefined;
  const text = String(written).trim().toLowerCase().replaceAll("_", "");
  if (/^0x[0-9a-f]{1,64}$/.test(text)) return BigInt(text) * 10n ** BigInt(decimals);
  const [, sign, whole, fraction = "", exponent = "0", unit] = DECIMAL.exec(text) ?? [];
  if (whole === undefined) return undefined;
  // A unit says by itself how large the number is.
  const shift = (UNITS[unit ?? ""] ?? decimals) + Number(exponent) - fraction.length;
  const [digits, scale] = [BigInt(sign + whole + fraction), 10n ** BigInt(Math.abs(shift))];
  if (shift >= 0) return digits * scale;
  return digits % scale === 0n ? digits / scale : undefined;
}

export const amountSchema = z
  .union([z.string(), z.number()], AMOUNT_HELP)
  .refine((written) => parseAmount(written) !== undefined, AMOUNT_HELP);

export const ADDRESS = /^0x[0-9a-f]{40}$/i;
export const NAME = /^[A-Za-z_][\w#.-]{0,99}$/;

export const nameSchema = z.string().regex(NAME, "use letters, digits, - and _");
export const targetSchema = z
  .string()
  .refine((text) => ADDRESS.test(text) || NAME.test(text), "use a contract's name, or an address");

export type Argument = string | number | boolean | Argument[];
export const argumentSchema: z.ZodType<Argument> = z.lazy(() =>
  z.union([z.string(), z.number(), z.boolean(), z.array(argumentSchema)]),
);

export const readingFields = {
  /** Whose balance: of the chain's own coin, or of `token`. */
  balance: targetSchema.optional(),
  token: targetSchema.optional(),
  to: targetSchema.optional(),
  fn: z.string().min(1).max(2000).optional(),
  args: z.array(argumentSchema).optional(),
  /** Which of several returned values, by name or by place. */
  pick: z.union([z.string(), z.number().int().min(0)]).optional(),
};
export type ChainReading = z.infer<z.ZodObject<typeof readingFields>>;

export function isReading({ balance, token, to, fn, args, pick }: ChainReading): boolean {
  if (balance !== undefined) return [to, fn, args, pick].every((field) => field === undefined);
  return to !== undefined && fn !== undefined && token === undefined;
}

export const readingSchema = z.strictObject(readingFields).refine(isReading, "give either balance, or to and fn");

export function hasDistinctNames(items: readonly { name: string }[]): boolean {
  return new Set(items.map(({ name }) => name.toLowerCase())).size === items.length;
}
