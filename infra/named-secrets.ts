import type { Stack } from "aws-cdk-lib";
import type { IRole } from "aws-cdk-lib/aws-iam";
import { InputError } from "../functions/base/errors.ts";
import { secretIdOf } from "../functions/host/aws/names.ts";
import type { PortName } from "../functions/host/ports.ts";
import type { Blueprint, MachinePlan } from "./blueprint.ts";
import { readSecrets } from "./grants.ts";

/** Ports whose secret each project names in a setting of the step, and who reads that secret. */
const NAMED: Partial<Record<PortName, { setting: string; reader: "function" | "build" }>> = {
  rpc: { setting: "rpc", reader: "function" },
  jobModel: { setting: "model_key", reader: "build" },
};

function namedBy({ formula, steps, projects }: MachinePlan): { name: string; place: number; byBuild: boolean }[] {
  return steps.flatMap(({ step, kind }, place) =>
    kind.ports
      .flatMap((port) => NAMED[port] ?? [])
      .flatMap(({ setting, reader }) =>
        projects.map((project) => {
          const written = { ...step.with, ...project.formulas[formula.name]?.with[step.id] }[setting];
          return { name: String(kind.settings.shape[setting].parse(written)), place, byBuild: reader === "build" };
        }),
      ),
  );
}

/** The names, as configuration gives them, of every such secret in a deployment. */
export function namedSecrets({ machines }: Blueprint): string[] {
  return [...new Set(machines.flatMap(namedBy).map(({ name }) => name))];
}

export interface NamedSecretReaders {
  blueprint: Blueprint;
  plan: MachinePlan;
  /** The role of each step's function, in order. */
  functions: readonly (IRole | undefined)[];
  build: IRole | undefined;
}

/** Lets only their readers read a formula's named secrets. */
export function grantNamedSecrets(stack: Stack, { blueprint, plan, functions, build }: NamedSecretReaders): void {
  const named = namedBy(plan);
  if (named.some(({ byBuild }) => byBuild) && "pr" in plan.formula.vars) {
    throw new InputError(
      `The build of ${plan.formula.name} may read the model key, so it must never run a pull request. Remove its pr variable.`,
    );
  }
  const ids = new Map<IRole | undefined, Set<string>>();
  for (const { name, place, byBuild } of named) {
    const id = secretIdOf(name, { deployment: blueprint.name, config: blueprint.deployment.config });
    const role = byBuild ? build : functions[place];
    ids.set(role, (ids.get(role) ?? new Set<string>()).add(id));
  }
  for (const [role, own] of ids) {
    for (const statement of readSecrets(stack, [...own])) role?.addToPrincipalPolicy(statement);
  }
}
