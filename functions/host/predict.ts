import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type * as z from "zod";
import { modelId } from "../agent/catalog.ts";
import type { Progress } from "../agent/loop.ts";
import { createModel } from "../agent/model.ts";
import { researchTools } from "../agent/research/toolsets.ts";
import { systemClock } from "../base/clock.ts";
import { InputError, messageOf } from "../base/errors.ts";
import { type Log, silentLog } from "../base/log.ts";
import { Redactor } from "../base/redact.ts";
import { firstFault } from "../base/schema.ts";
import type { Config } from "../config/config.ts";
import { checkOwners, checkRoutes, modelRoutes } from "../config/destinations.ts";
import { DEFAULT_RUN_USD } from "../config/file-schema.ts";
import { RESEARCH_KEYS } from "../config/secrets.ts";
import { type Envelope, envelopeOf, NOTHING_YET } from "../features/forecast/envelope.ts";
import { forecast } from "../features/forecast/forecast.ts";
import { type ForecastRequest, questionSchema } from "../features/forecast/settings.ts";
import { MODEL_KEY } from "./clients.ts";

export interface PredictSetting {
  /** Where keys and addresses are read. `process.env` by default. */
  env?: Readonly<Record<string, string | undefined>>;
  /** USD per million tokens, by model id. By default those of `configFile`. */
  prices?: Config["prices"];
  /** By default goblin.toml in `cwd`, if there is one. */
  configFile?: string | undefined;
  cwd?: string;
  /** Ends the forecast as `aborted`. */
  signal?: AbortSignal;
  log?: Log;
  onProgress?: (progress: Progress) => void | Promise<void>;
}

export type PredictOptions = z.input<typeof questionSchema> & PredictSetting;

/** Forecasts one event with one model. Only unusable arguments throw: any other failure is in the envelope. */
export async function predict(options: PredictOptions): Promise<Envelope> {
  const question = questionSchema.safeParse(options);
  if (!question.success) throw new InputError(`predict(): ${firstFault(question.error)}.`);
  return (await runPrediction(question.data, options)).envelope;
}

/** `broken` tells a fault of the key, the settings or the service from a model's abstention. */
export async function runPrediction(
  asked: ForecastRequest,
  setting: PredictSetting,
): Promise<{ envelope: Envelope; broken: boolean }> {
  const { env = process.env, log = silentLog, signal = new AbortController().signal } = setting;
  const redactor = new Redactor();
  for (const name of ["ANTHROPIC_API_KEY", ...RESEARCH_KEYS]) redactor.add(env[name]?.trim() ?? "");
  // A caller that names a model with its maker knows it by that name.
  const label = asked.model.includes("/") ? asked.model : modelId(asked.model);
  let soFar = NOTHING_YET;
  try {
    const apiKey = env.ANTHROPIC_API_KEY;
    if (!apiKey?.trim())
      throw new InputError("ANTHROPIC_API_KEY is not set. Set it to your key, or to your gateway's.");
    checkOwners({ model: [MODEL_KEY] }, env);
    checkRoutes(modelRoutes(env), env);
    const prices = setting.prices ?? (await readPrices(setting));
    const model = createModel({ name: asked.model, apiKey, baseUrl: env.ANTHROPIC_BASE_URL, prices });
    const clock = systemClock;
    // With no price there are no dollars to count, and the turns and tool calls are the only limits.
    const usd = asked.maxSpend ?? (model.price ? DEFAULT_RUN_USD : undefined);
    const envelope = await forecast({
      question: asked.question,
      options: asked.options,
      model,
      tools: researchTools({ model, keys: env, clock, proxyUrl: env.GOBLIN_RESEARCH_URL }),
      limits: { turns: asked.maxTurns, toolCalls: asked.maxToolCalls, usd },
      redactor,
      clock,
      log,
      signal,
      onProgress: (progress) => {
        soFar = progress;
        return setting.onProgress?.(progress);
      },
    });
    if (envelope === "again") throw new Error("A forecast with no deadline asked to be resumed.");
    return { envelope: { ...envelope, model: label }, broken: false };
  } catch (error) {
    const ending = { reason: "error", message: redactor.redact(messageOf(error)) } as const;
    const question = redactor.redact(asked.question);
    return { envelope: envelopeOf({ model: label, question }, soFar, ending), broken: true };
  }
}

async function readPrices({
  configFile,
  cwd = process.cwd(),
  env = process.env,
}: PredictSetting): Promise<Config["prices"]> {
  if (configFile === undefined && !existsSync(resolve(cwd, "goblin.toml"))) return {};
  return (await import("../config/sources.ts")).readPrices({ configFile, cwd, env });
}
