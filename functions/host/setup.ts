import { type Log, silentLog } from "../base/log.ts";
import type { Diagnosis } from "../features/operate/checks.ts";
import { examineLocal } from "../features/operate/doctor.ts";
import { type InitRequest, type WrittenConfig, writeConfig } from "../features/operate/init.ts";
import { connectForge, listRepositories } from "./forge.ts";
import { localClients } from "./local/clients.ts";
import { localSite } from "./local/site.ts";
import { registry as kinds } from "./registry.ts";
import { deploymentNamed, type SiteOptions } from "./site.ts";

// Hands their clients to the two commands that set Goblin up.

export function init(request: InitRequest): Promise<WrittenConfig> {
  return writeConfig({ ...request, kinds, listRepositories });
}

export async function doctor(given: SiteOptions, log: Log = silentLog): Promise<Diagnosis[]> {
  const options = { ...given, kinds, log };
  const name = deploymentNamed(options);
  if (name !== undefined) return (await import("./aws/doctor.ts")).awsDoctor(name, options);
  return examineLocal(options, {
    openSite: () => localSite(options),
    credentialsFor(deployment, stateFolder) {
      const loaded = { deployment, repoFolder: undefined };
      const { secret, clock, redactor } = localClients({ ...options, loaded, stateFolder, useModel: false });
      return { secret, redactor, connect: (forge) => connectForge(forge, { secret, clock, redactor, log }) };
    },
  });
}
