import * as z from "zod";
import { branchName, REPO_NAME } from "../../config/values.ts";
import { environmentFields, jobMinutes, shellCommand, shellText } from "../../jobs/settings.ts";

const insidePath = z
  .string()
  .min(1)
  .max(500)
  .refine((path) => !path.startsWith("/") && !path.split("/").includes(".."), "use a path inside the checkout");
const globs = z.union([insidePath, z.array(insidePath).max(50)], "use a path or glob inside the checkout, or a list");

/** The `with` table of a script step. */
export const scriptSettings = z.strictObject({
  category: z
    .string()
    .max(64)
    .regex(/^[a-z0-9][a-z0-9_-]*$/i, "use letters, digits, - and _")
    .optional(),
  setup: shellText.optional(),
  run: shellCommand,
  teardown: shellText.optional(),
  evidence: z.enum(["json", "exit-code"]).default("json"),
  failure_codes: z.array(z.number().int().min(1).max(125)).min(1).default([1]),
  report: globs.optional(),
  artifacts: globs.optional(),
  timeout_minutes: jobMinutes.optional(),
  ...environmentFields,

  start: shellText.optional(),
  url: z.url({ protocol: /^https?$/, error: "use an address like http://127.0.0.1:8080" }).optional(),
  health: z
    .string()
    .regex(/^\/\S*$/, "use a path like /healthz")
    .default("/"),
  start_seconds: z.number().positive().default(600),

  scenarios: insidePath.optional(),
  scenarios_repo: z
    .string()
    .refine((repo) => repo.startsWith("/") || REPO_NAME.test(repo), "use owner/name, or an absolute folder")
    .optional(),
  scenarios_branch: branchName.optional(),
  scenarios_setup: shellText.optional(),
});
export type ScriptSettings = z.infer<typeof scriptSettings>;
