import { cpSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Stage } from "aws-cdk-lib";
import { Code } from "aws-cdk-lib/aws-lambda";
import type { Construct } from "constructs";
import { InputError } from "../functions/base/errors.ts";
import { shortHash } from "../functions/base/hash.ts";
import { DEPLOYMENT_FILE, STARTS_FILE } from "../functions/host/aws/settings.ts";
import type { Blueprint } from "./blueprint.ts";

/** The folder of the bundle that every Lambda function shares, or of the one that a build runs. */
export function builtPath(bundle: "functions" | "runner"): string {
  const folder = new URL(import.meta.url.endsWith(".ts") ? "../dist/lambda" : "../lambda", import.meta.url);
  const path = join(fileURLToPath(folder), bundle);
  if (!existsSync(path)) throw new InputError(`${path} is not built. Run: npm run build`);
  return path;
}

/** The code of every function: the bundle, with the deployment and its schedules beside it as JSON. */
export function functionCode(scope: Construct, { deployment, starts }: Blueprint): Code {
  const folder = join(Stage.of(scope)?.outdir ?? "cdk.out", `.goblin-${shortHash(scope.node.path)}`);
  rmSync(folder, { recursive: true, force: true });
  cpSync(builtPath("functions"), folder, { recursive: true });
  for (const [file, content] of Object.entries({ [STARTS_FILE]: starts, [DEPLOYMENT_FILE]: deployment })) {
    writeFileSync(join(folder, file), JSON.stringify(content));
  }
  return Code.fromAsset(folder);
}
