import type { Forge } from "../adapters/forge/forge.ts";
import { marketResults } from "../agent/research/market-results.ts";
import type { ForgeSettings } from "../config/config.ts";
import type { ScoreSources } from "../features/scores/scores.ts";
import type { Clients } from "./clients.ts";
import { connectForge, openTracker } from "./forge.ts";

/** Apart from projects.ts, so that the upkeep's Lambda does not carry what only a command needs. */
export function scoreSources(clients: Clients): ScoreSources {
  const { store, clock, log, redactor, local } = clients;
  const secret = (name: string): Promise<string> => clients.secret(name);
  const connect = (forge: ForgeSettings): Promise<Forge> => connectForge(forge, { secret, clock, log, redactor });
  return {
    store,
    clock,
    redactor,
    projects: clients.deployment.config.projects,
    isLocal: local !== undefined,
    openTracker: (project) => openTracker(project, { stateFolder: local?.stateFolder, clock, connect }),
    async markets(market, signal) {
      const { researchServices } = await import("../agent/research/toolsets.ts");
      const at = researchServices({ proxyUrl: clients.endpoints.research, clock });
      const ask = marketResults({ polymarket: at("polymarket"), kalshi: at("kalshi"), manifold: at("manifold") });
      return ask(market, signal);
    },
  };
}
