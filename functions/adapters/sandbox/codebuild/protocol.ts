import * as z from "zod";
import { jobSchema } from "../job.ts";

// What a step, the stack and the runner in a build agree on.

/**
 * A build's role may read under the first and write under the second, and may list neither. So it reaches only the
 * job whose random id it was given. Both are under the prefix that the bucket expires.
 */
export const JOBS_PREFIX = "_work/_jobs/";
export const INBOX_PREFIX = "_work/_inbox/";

export const buildKeys = {
  job: (id: string, name: string): string => `${JOBS_PREFIX}${id}/${name}`,
  inbox: (id: string, name: string): string => `${INBOX_PREFIX}${id}/${name}`,
} as const;

export const ARCHIVES = { project: "project.tar.gz", scenarios: "scenarios.tar.gz" } as const;

/** Deleting it is the order to stop. StopBuild would end the container with no teardown. */
export const buildJobSchema = z.object({ job: jobSchema, hasScenarios: z.boolean() });
export type BuildJob = z.infer<typeof buildJobSchema>;

export const buildEnvironmentSchema = z.object({ GOBLIN_BUCKET: z.string(), GOBLIN_JOB_ID: jobSchema.shape.id });
export type BuildEnvironment = z.infer<typeof buildEnvironmentSchema>;
