import { resolveModel, unpricedError } from "../agent/catalog.ts";
import type { ModelAccess } from "../features/red-team/job.ts";
import type { Clients } from "./clients.ts";

/** A local job is handed the key. A build is told where it is, so the function that starts one never reads it. */
export async function openJobModel(
  clients: Clients,
  { name, secret }: { name: string; secret: string },
): Promise<ModelAccess> {
  const { prices, fleetDayUsd } = clients.deployment.config;
  const baseUrl = clients.endpoints.anthropic?.trim() || undefined;
  const { id, price } = resolveModel({ name, prices, hasGateway: baseUrl !== undefined });
  if (!price) throw unpricedError(id);
  const key = clients.local ? await clients.secret(secret) : undefined;
  return { id, fleetDayUsd, key, forJob: { name, baseUrl, prices, secret: clients.secretId?.(secret) ?? secret } };
}
