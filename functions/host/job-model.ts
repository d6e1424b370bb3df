import { resolveModel, unpricedError } from "../agent/catalog.ts";
import type { ModelAccess } from "../features/red-team/job.ts";
import { secretIdOf } from "./aws/names.ts";
import { functionEnvironmentSchema } from "./aws/settings.ts";
import type { Clients } from "./clients.ts";

/** A local job is handed the key. A build is told where it is, so the function that starts one never reads it. */
export async function openJobModel(
  host: Clients,
  { name, secret }: { name: string; secret: string },
): Promise<ModelAccess> {
  const { config } = host.deployment;
  const { prices, fleetDayUsd } = config;
  const baseUrl = host.endpoints.anthropic?.trim() || undefined;
  const { id, price } = resolveModel({ name, prices, hasGateway: baseUrl !== undefined });
  if (!price) throw unpricedError(id);
  if (host.local) return { id, fleetDayUsd, key: await host.secret(secret), forJob: { name, baseUrl, prices, secret } };
  const { GOBLIN_DEPLOYMENT: deployment } = functionEnvironmentSchema.parse(process.env);
  const forJob = { name, baseUrl, prices, secret: secretIdOf(secret, { deployment, config }) };
  return { id, fleetDayUsd, key: undefined, forJob };
}
