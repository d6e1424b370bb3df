import { statfs } from "node:fs/promises";
import type { CiQueue } from "../adapters/forge/delivery.ts";
import type { Forge } from "../adapters/forge/forge.ts";
import { PermanentError } from "../base/errors.ts";
import { httpClient } from "../base/http.ts";
import { WOODPECKER_TOKEN } from "../config/secrets.ts";
import type { StepContext } from "../engine/step.ts";
import { queueMeter, storeMeters, woodpeckerQueue } from "../features/resources/meters.ts";
import type { Measurement, Meter } from "../features/resources/step.ts";
import type { Clients } from "./clients.ts";

async function freeDisk(folder: string): Promise<Measurement> {
  const { bavail, bfree, blocks, bsize } = await statfs(folder);
  // As df counts: blocks that are kept for root are neither used nor free.
  return { value: (100 * bavail) / (blocks - bfree + bavail), note: `${((bavail * bsize) / 2 ** 30).toFixed(1)} GB` };
}

function machineMeters({ stateFolder, machine }: NonNullable<Clients["local"]>): Meter[] {
  return [
    { name: "free disk", unit: "%", threshold: "min_free_disk_percent", read: () => freeDisk(stateFolder) },
    {
      name: "free memory",
      unit: "MB",
      threshold: "min_free_memory_mb",
      read: async () => ({ value: Math.floor(machine.freeMemoryMb()) }),
    },
  ];
}

/** The machine's own figures locally, the deployment's on AWS, and the project's in both. */
export async function openMeters(
  host: Clients,
  context: StepContext,
  { forge, woodpeckerUrl }: { forge(): Promise<Forge>; woodpeckerUrl: string | undefined },
): Promise<Meter[]> {
  const { project, clock, log, signal } = context;
  const none = (reason: string): CiQueue => ({ available: false, reason });

  async function woodpecker(): Promise<CiQueue> {
    if (!woodpeckerUrl || !project.forge) return none("It needs woodpecker_url, and a repository on a forge.");
    // A public repository needs no token.
    const token = await host.secret(WOODPECKER_TOKEN).catch((error: unknown) => {
      if (!(error instanceof PermanentError)) throw error;
    });
    const credentials = token ? { authorization: `Bearer ${token}` } : undefined;
    return woodpeckerQueue(
      httpClient({ baseUrl: woodpeckerUrl.replace(/(\/api)?\/*$/, ""), credentials, clock, log, signal }),
      project.forge.repo,
    );
  }

  return [
    ...(host.local ? machineMeters(host.local) : ((await host.meters?.()) ?? [])),
    ...storeMeters(context, host.deployment.config.fleetDayUsd),
    queueMeter("forge CI queue", async () =>
      project.forge ? (await forge()).ciQueue() : none("The project has no forge."),
    ),
    queueMeter("Woodpecker queue", woodpecker),
  ];
}
