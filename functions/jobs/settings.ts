import * as z from "zod";

/** Polling a build for longer would fill the execution's history. */
export const MAX_SCRIPT_MINUTES = 24 * 60;

export const shellText = z
  .string()
  .max(100_000)
  .regex(/^[^\0]*$/, "remove the NUL character");
export const shellCommand = shellText.regex(/\S/, "give the command to run");
export const jobMinutes = z.number().positive().max(MAX_SCRIPT_MINUTES);
const variableName = z.string().regex(/^[A-Za-z_]\w*$/, "use the name of an environment variable");

/** The settings of a job's environment, which every step that runs one takes. */
export const environmentFields = {
  env: z.record(variableName, shellText).default({}),
  pass_env: z.array(variableName).default([]),
};
