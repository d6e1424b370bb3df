import * as z from "zod";

const percent = z.number().min(0).max(100);
const count = z.number().min(0);

export const resourcesSettings = z.strictObject({
  min_free_disk_percent: percent.default(10),
  min_free_memory_mb: count.default(500),
  max_budget_percent: percent.default(90),
  max_broken_runs: count.default(0),
  max_ci_waiting: count.default(10),
  max_bucket_gb: count.default(50),
  max_throttles: count.default(10),
  woodpecker_url: z.url({ protocol: /^https?$/ }).optional(),
});
export type ResourcesSettings = z.infer<typeof resourcesSettings>;
