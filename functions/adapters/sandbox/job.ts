import * as z from "zod";

// What passes between a step and the runner, which carries out a job on this machine or in a build.

const MB = 1024 * 1024;

/** A step has five minutes to clean up, and teardown must fit inside them. */
export const TEARDOWN_SECONDS = 180;
/** Of each command's output, the start and the end are kept. */
export const LOG_HEAD_BYTES = MB / 4;
export const LOG_TAIL_BYTES = MB - LOG_HEAD_BYTES;
export const MAX_LOG_BYTES = 7 * MB;
export const MAX_RESULT_BYTES = 2 * MB;
const fileRole = z.enum(["report", "second-report", "artifact"]);
export type FileRole = z.infer<typeof fileRole>;
type FileLimits = Readonly<{ files: number; bytes: number }>;
export const FILE_LIMITS: Readonly<Record<"report" | "artifact", FileLimits>> = {
  report: { files: 2000, bytes: 20 * MB },
  artifact: { files: 100, bytes: 100 * MB },
};

export function limitsOf(role: FileRole): FileLimits {
  return FILE_LIMITS[role === "artifact" ? role : "report"];
}

export const JOB_FILE = "job.json";
export const RESULT_FILE = "result.json";
export const LOG_FILE = "log";
/** The name of the report that a script wrote to `$EVIDENCE_FILE`. */
export const EVIDENCE_FILE = "$EVIDENCE_FILE";

export const jobSchema = z.object({
  schemaVersion: z.literal(1),
  /** Random, and so the key to the job's inbox. */
  id: z.string().regex(/^[0-9a-f]{32}$/),
  setup: z.string().optional(),
  /** A server or a stack that stays up while `run` goes on. */
  stack: z
    .object({ start: z.string(), url: z.string().optional(), health: z.string(), seconds: z.number() })
    .optional(),
  /** Where `run` works: a folder of the scenarios' own tree if there is one, or else of the project's. */
  scenarios: z.object({ folder: z.string(), setup: z.string().optional() }).optional(),
  run: z.string(),
  /** The exit codes after which `run` is run once more, to tell a failure from a flake. */
  againOn: z.array(z.number()).optional(),
  /** A regular expression. The result says whether any file of the checkouts matches it. */
  lookFor: z.string().optional(),
  /** The order for a `Task`, which then takes the place of `run`. */
  task: z.unknown().optional(),
  teardown: z.string().optional(),
  timeoutSeconds: z.number(),
  env: z.record(z.string(), z.string()),
  /** Globs. Only files that `run` wrote are brought back. */
  reports: z.array(z.string()),
  artifacts: z.array(z.string()),
});
export type Job = z.infer<typeof jobSchema>;

const commandName = z.enum(["setup", "scenarios_setup", "start", "deploy", "run", "run_again", "teardown"]);
export type CommandName = z.infer<typeof commandName>;

/** A job's own code can write this, so it is read like any other input. */
export const jobResultSchema = z.object({
  schemaVersion: z.literal(1),
  /** Why `run` did not reach an end of its own. */
  fault: z.string().max(2000).optional(),
  /** In the order they began. The code is null for one that was killed or was still going. */
  commands: z
    .array(z.object({ name: commandName, code: z.number().int().nullable(), lastLines: z.string().max(4000) }))
    .max(commandName.options.length),
  /** The content of the nth is in the inbox under `fileName(n)`. */
  files: z
    .array(z.object({ role: fileRole, name: z.string().max(1000) }))
    .max(2 * FILE_LIMITS.report.files + FILE_LIMITS.artifact.files),
  /** Files that were over a limit. */
  leftOut: z.object({ report: z.number(), artifact: z.number() }),
  /** The answer to the job's `lookFor`. */
  found: z.boolean().optional(),
});
export type JobResult = z.infer<typeof jobResultSchema>;

export function fileName(index: number): string {
  return `file-${index}`;
}
