import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { loadAwsDeployment } from "../../functions/host/aws/deployment.ts";
import { DEPLOYMENT_FILE, STARTS_FILE } from "../../functions/host/aws/settings.ts";
import { builtPath } from "../../infra/code.ts";
import { bundle } from "../../scripts/bundle.ts";
import { ROOT } from "../support/command.ts";
import { bestOf, type Measure, measureNode } from "./measure.ts";
import type { Row } from "./row.ts";

const SYNTHESIS_TIMES = 3;
const LOAD_TIMES = 3;

/** Nothing listens there, and nothing is sent. */
const ACCOUNT = {
  AWS_REGION: "us-east-1",
  AWS_ENDPOINT_URL: "http://127.0.0.1:9",
  AWS_ACCESS_KEY_ID: "testing",
  AWS_SECRET_ACCESS_KEY: "testing",
  AWS_EC2_METADATA_DISABLED: "true",
};

function writeFleet(folder: string, size: number): string {
  const project = (n: number) => `[projects.p${n}]\nforge = "codeberg"\nrepo = "acme/p${n}"\ntoken = "TOKEN_${n}"\n`;
  const defaults = '[defaults.formulas]\nrun-resources = {}\nrun-check.with.check.run = "npm test"\n';
  const file = join(folder, `${size}.toml`);
  writeFileSync(file, defaults + Array.from({ length: size }, (_, n) => project(n)).join(""));
  return file;
}

function row(work: string, { ms }: Measure, [baseline, name]: [Measure, string], times: number): Row {
  const ratio = ms / baseline.ms;
  const measured = `${Math.round(ms)} ms`;
  return {
    work,
    measured,
    baseline: `${Math.round(baseline.ms)} ms (${name})`,
    ratio,
    target: `${times}x`,
    met: ratio <= times,
  };
}

async function synthesisRow(folder: string): Promise<Row> {
  const { context } = JSON.parse(readFileSync(join(ROOT, "cdk.json"), "utf8"));
  const synthesis = (size: number) => () => {
    const CDK_CONTEXT_JSON = JSON.stringify({ ...context, config: writeFleet(folder, size) });
    const env = { CDK_OUTDIR: mkdtempSync(join(folder, "out-")), CDK_CONTEXT_JSON };
    return measureNode([join(ROOT, "dist/infra/app.js")], { cwd: folder, env });
  };
  const [one, fleet] = await bestOf(2, synthesis(1), synthesis(200));
  return row(
    "Synthesis of 200 projects, with a token and 4 formulas each",
    fleet,
    [one, "one project"],
    SYNTHESIS_TIMES,
  );
}

/** What Lambda does before the first invocation. Node's own start is left out. */
async function load(folder: string, name: string): Promise<Measure> {
  const entry = JSON.stringify(pathToFileURL(join(folder, `${name}.mjs`)));
  const code = `const start = performance.now(); await import(${entry}); console.log(performance.now() - start);`;
  const env = { ...ACCOUNT, GOBLIN_DEPLOYMENT: "goblin", GOBLIN_BUCKET: "store", LAMBDA_TASK_ROOT: folder };
  const measure = await measureNode(["--input-type=module", "-e", code], { env });
  return { ...measure, ms: Number(measure.stdout) };
}

async function loadRows(folder: string): Promise<Row[]> {
  const source = join(folder, "s3.mjs");
  const commands = "S3Client, GetObjectCommand, PutObjectCommand";
  writeFileSync(
    source,
    `import { ${commands} } from "@aws-sdk/client-s3";\nexport default [new S3Client(), ${commands}];`,
  );
  const code = join(folder, "code");
  const nodePaths = [join(ROOT, "node_modules")];
  await bundle({ entryPoints: { s3: source }, outdir: code, nodePaths });

  const { deployment } = loadAwsDeployment(writeFleet(folder, 1), {});
  const bundles = ["index", "finish", "upkeep"];
  cpSync(builtPath("functions"), code, { recursive: true });
  writeFileSync(join(code, DEPLOYMENT_FILE), JSON.stringify(deployment));
  writeFileSync(join(code, STARTS_FILE), "[]");
  const [s3, ...loads] = await bestOf(15, ...["s3", ...bundles].map((name) => () => load(code, name)));
  const slowest = loads.toSorted((a, b) => b.ms - a.ms)[0];
  const work = `Loading the slowest of ${bundles.length} Lambda entries, \`${bundles[loads.indexOf(slowest)]}\``;
  return [row(work, slowest, [s3, "the S3 client"], LOAD_TIMES)];
}

export async function awsRows(): Promise<Row[]> {
  const folder = mkdtempSync(join(tmpdir(), "goblin-bench-"));
  try {
    return [await synthesisRow(folder), ...(await loadRows(folder))];
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
