import * as z from "zod";
import {
  ADDRESS,
  hasDistinctNames,
  isReading,
  nameSchema,
  parseAmount,
  readingFields,
} from "../../adapters/chain/notation.ts";
import { secretFor } from "../../config/secrets.ts";

const MAX_METRICS = 500;

const bound = z.union([z.string(), z.number()]).optional();
const percent = z.number().min(0).max(1e9).optional();
const blocks = z.number().int().min(0);

const metricFields = z.strictObject({
  name: z.string().min(1).max(100),
  ...readingFields,
  event: z.string().max(2000).optional(),
  sum: z.string().optional(),
  where: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).optional(),
  from_block: blocks.optional(),
  last_blocks: blocks.min(1).optional(),
  decimals: z.number().int().min(0).max(77).default(0),
  unit: z.string().max(20).optional(),
  min: bound,
  max: bound,
  max_rise_percent: percent,
  max_drop_percent: percent,
});
export type Metric = z.infer<typeof metricFields>;

const given = (...fields: unknown[]): number => fields.filter((field) => field !== undefined).length;

function isOneKind(metric: Metric): boolean {
  const { event, sum, where, from_block, last_blocks, to, balance, token, fn, args, pick } = metric;
  if (event === undefined) return isReading(metric) && given(sum, where, from_block, last_blocks) === 0;
  return to !== undefined && given(balance, token, fn, args, pick) === 0 && given(from_block, last_blocks) === 1;
}

const metricSchema = metricFields
  .refine(isOneKind, "give either balance, or to and fn, or to and event with one of from_block and last_blocks")
  .refine(
    ({ min, max, decimals }) => [min, max].every((at) => at === undefined || parseAmount(at, decimals) !== undefined),
    'write min and max like "1500.25", in quotes if they are large, with no more places than decimals',
  );

/** The `with` table of a protocol step. */
export const protocolSettings = z.strictObject({
  rpc: secretFor("node").default("RPC_URL"),
  chain_id: z.number().int().positive(),
  contracts: z.record(nameSchema, z.string().regex(ADDRESS, "use an address, in quotes")).default({}),
  metrics: z.array(metricSchema).min(1).max(MAX_METRICS).refine(hasDistinctNames, "give each metric its own name"),
  confirmations: blocks.default(0),
  log_range: blocks.min(1).default(10_000),
  batch: z.number().int().min(1).max(1000).default(50),
  category: z
    .string()
    .regex(/^[a-z0-9][a-z0-9_-]{0,63}$/i, "use letters, digits, - and _")
    .default("protocol"),
});
export type ProtocolSettings = z.infer<typeof protocolSettings>;
