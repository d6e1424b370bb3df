import { forgeTokensOf } from "../host/aws/names.ts";
import { type Deployment, MODEL_KEY } from "../host/clients.ts";
import type { PortName } from "../host/ports.ts";
import { registry } from "../host/registry.ts";
import type { Formula } from "./formula/formula.ts";
import { RESEARCH_KEYS } from "./secrets.ts";

/** The ports whose secret each project names, and the setting of the step that names it. */
const SECRET_SETTINGS = { jobModel: "model_key", rpc: "rpc" } as const satisfies Partial<Record<PortName, string>>;
type NamingPort = keyof typeof SECRET_SETTINGS;

/** The `with` tables that a project gives a formula, by step. */
export interface FormulaSettings {
  formula: string;
  with: Record<string, Record<string, unknown>>;
}

export function settingsOf({ config }: Deployment): FormulaSettings[] {
  return config.projects.flatMap((project) =>
    Object.entries(project.formulas).map(([formula, use]) => ({ formula, with: use.with })),
  );
}

/** The names of the secrets that these uses of formulas have a port read. */
export function secretsNamedFor(
  port: NamingPort,
  formulas: readonly Formula[],
  uses: readonly FormulaSettings[],
): string[] {
  const setting = SECRET_SETTINGS[port];
  const names = uses.flatMap((use) =>
    (formulas.find(({ name }) => name === use.formula)?.steps ?? []).map((step): unknown => {
      const kind = registry.find(({ name, ports }) => name === step.uses && ports.includes(port));
      return kind?.settings.shape[setting].safeParse({ ...step.with, ...use.with[step.id] }[setting]).data;
    }),
  );
  return [...new Set(names.filter((name) => typeof name === "string"))];
}

/** What a local run loaded, with what goblin.toml says of the projects and formulas that it left out. */
export interface LoadedConfig {
  deployment: Deployment;
  otherTokens?: readonly string[] | undefined;
  otherSettings?: readonly FormulaSettings[] | undefined;
}

/** Every variable that goblin.toml names as a secret, for any project and any formula, by whose secret it is. */
export function namedSecrets(configured: LoadedConfig): { goblins: string[]; projects: string[] } {
  const { deployment, otherTokens = [], otherSettings = [] } = configured;
  const uses = [...settingsOf(deployment), ...otherSettings];
  const modelKeys = [MODEL_KEY, ...secretsNamedFor("jobModel", deployment.formulas, uses)];
  return {
    goblins: [...modelKeys, ...RESEARCH_KEYS, ...forgeTokensOf(deployment.config), ...otherTokens],
    projects: secretsNamedFor("rpc", deployment.formulas, uses),
  };
}
