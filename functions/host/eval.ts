import type { EvalNeeds } from "../features/eval/runner.ts";
import { localClients } from "./local/clients.ts";
import { driveWithExperiments, newExecution } from "./local/run.ts";
import { type Kind, registry } from "./registry.ts";

/** A published suite's answers are on the web, so the model gets no web tools. */
function withoutWeb(kind: Kind): Kind {
  return {
    ...kind,
    async load() {
      const { run } = await kind.load();
      return {
        run: (context, ports) =>
          run(context, { ...ports, research: async () => ({ ...(await ports.research()), web: [] }) }),
      };
    },
  };
}

export const evalNeeds: EvalNeeds = {
  kinds: registry,
  dryRun({ formula, project, deployment, repoFolder, signal, ...options }) {
    const clients = localClients({ ...options, loaded: { deployment, repoFolder } });
    const execution = newExecution(clients, formula, { project, vars: {}, dryRun: true });
    return driveWithExperiments({ ...clients, registry: registry.map(withoutWeb) }, execution, signal);
  },
};
