export { GoblinError, InputError } from "./base/errors.ts";
export type { Log } from "./base/log.ts";
export { type Evidence, evidenceSchema } from "./engine/evidence.ts";
export { type RunResult, runResultSchema } from "./engine/result.ts";
export type { Envelope } from "./features/forecast/envelope.ts";
export type { LocalResult } from "./host/local/run.ts";
export { type RunOptions, run } from "./host/local/run.ts";
export { type PredictOptions, predict } from "./host/predict.ts";
export { type Finding, type Plan, planSchema } from "./issues/findings/finding.ts";
