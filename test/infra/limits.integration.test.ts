import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { type Stack, Validations } from "aws-cdk-lib";
import { Vpc } from "aws-cdk-lib/aws-ec2";
import { ManagedPolicy } from "aws-cdk-lib/aws-iam";
import { Key } from "aws-cdk-lib/aws-kms";
import { Bucket } from "aws-cdk-lib/aws-s3";
import { AwsSolutionsChecks } from "cdk-nag";
import { afterAll, describe, expect, test } from "vitest";
import { condaEnv, MOTO_ENV } from "../support/conda.ts";
import { ACCOUNT, allows, REGION, synthesise } from "../support/synth.ts";

// Both stacks pass cdk-nag, whose findings fail a synthesis.

const { context } = JSON.parse(readFileSync("cdk.json", "utf8"));
const withNag = (stack: Stack) => Validations.of(stack.node.root).addPlugins(new AwsSolutionsChecks(stack.node.root));

const EVERY_FORMULA = `
[defaults.formulas]
run-resources = {}
run-forecast.vars.question = "Will it ship?"
run-check = { schedule = "0 4 * * *", with.check.run = "npm test" }
run-holdout = {}
run-red-team.with.attack = { deploy = "sh deploy.sh", invariants = [{ name = "solvent", balance = "Vault", min = "1" }] }
run-protocol.with.snapshot.chain_id = 1
run-protocol.with.snapshot.metrics = [{ name = "tvl", balance = "0x9fE46736679d2D9a65F0992F2272dE9f3c7fa6e0" }]
`;
const project = (n: number) =>
  `[projects.p${n}]\nforge = "codeberg"\nrepo = "acme/p${n}"\ntoken = "TOKEN_${n}"\nlogs = "cloudwatch:/acme/p${n}"\n`;
const fleet = synthesise({
  files: { "goblin.toml": EVERY_FORMULA + Array.from({ length: 200 }, (_, n) => project(n)).join("") },
  context,
  within: (stack) => withNag(stack) ?? {},
});

const KEY = `arn:aws:kms:${REGION}:${ACCOUNT}:key/1234abcd-12ab-34cd-56ef-1234567890ab`;
const BOUNDARY = `arn:aws:iam::${ACCOUNT}:policy/boundary`;
const SUBNET = "subnet-0123456789abcdef0";
const housed = synthesise({
  files: { "goblin.toml": `${project(0)}formulas.run-check.with.check.run = "npm test"` },
  context,
  within(stack) {
    withNag(stack);
    const network = {
      vpcId: "vpc-0123456789abcdef0",
      availabilityZones: ["us-east-1a"],
      privateSubnetIds: [SUBNET],
      privateSubnetRouteTableIds: ["rtb-0123456789abcdef0"],
    };
    return {
      vpc: Vpc.fromVpcAttributes(stack, "Vpc", network),
      bucket: Bucket.fromBucketName(stack, "Bucket", "acme-goblin"),
      encryptionKey: Key.fromKeyArn(stack, "Key", KEY),
      permissionsBoundary: ManagedPolicy.fromManagedPolicyArn(stack, "Boundary", BOUNDARY),
    };
  },
});
afterAll(() => [fleet, housed].forEach(({ remove }) => void remove()));

describe("200 projects, each with its own token and logs and every shipped formula", () => {
  const schedules = fleet.all("AWS::Scheduler::Schedule");

  test("fit the limits of CloudFormation", () => {
    expect(fleet.machines.map(({ name }) => `${name.replace("goblin--", "")}.toml`).sort()).toEqual(
      readdirSync("formulas").sort(),
    );
    expect(new Set(schedules.map(({ Name }) => Name)).size).toBe(4 * 200 + 1);
    expect(fleet.idsOf("AWS::Scheduler::Schedule")).toEqual([]);
    for (const { Resources } of [{ Resources: fleet.resources }, ...fleet.nested]) {
      expect(Object.keys(Resources).length).toBeLessThan(400);
    }
    expect(Buffer.byteLength(fleet.text)).toBeLessThan(1_000_000);
    expect(fleet.idsOf("AWS::S3::Bucket")).toEqual(["GoblinStoreBA88C3AC"]);
  });

  test("fit the limits of IAM", () => {
    const sizes = (type: string) => fleet.all(type).map((policy) => JSON.stringify(policy.PolicyDocument).length);
    const finder = fleet.functions.find(({ name }) => name.endsWith("find-weakness-and-act"));
    const logs = `arn:aws:logs:${REGION}:${ACCOUNT}:log-group:/acme/p199:log-stream:a`;

    expect(Math.max(...sizes("AWS::IAM::Policy"))).toBeLessThan(10_240);
    expect(Math.max(...sizes("AWS::IAM::ManagedPolicy"))).toBeLessThan(6144);
    expect(sizes("AWS::IAM::ManagedPolicy").length).toBeLessThanOrEqual(10);
    expect(allows(finder?.statements ?? [], "logs:GetLogEvents", logs)).toBe(true);
  });

  test("start their predictors between 06:00 and 06:47", () => {
    const predictors = schedules.filter(({ Name }) => Name.includes("--run-predictor"));
    const times = new Set(predictors.map(({ ScheduleExpression }) => ScheduleExpression));
    expect(times.size).toBeGreaterThan(40);
    for (const time of times) expect(time).toMatch(/^cron\((?:[1-3]?\d|4[0-7]) 6 \* \* \? \*\)$/);
  });

  test("have no wildcard action, and every resource only for metrics, as the suppression says", () => {
    const statements = fleet.all("AWS::IAM::Policy").flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
    const broad = statements.filter(({ Resource }) => [Resource].flat().includes("*"));
    expect(statements.flatMap(({ Action }) => Action).join()).not.toContain("*");
    expect(broad.map(({ Action }) => Action)).toEqual(["cloudwatch:GetMetricData"]);
  });

  test("give each step of the shipped formulas only the services and secrets that it uses", () => {
    const reach = [...fleet.functions, ...fleet.builds].map(({ name, statements }) => {
      const granted = statements.flatMap(({ Action, Resource }) =>
        Action.includes("secretsmanager:GetSecretValue")
          ? Resource.map((arn) => arn.replace(/^.*:goblin\/|-\?+$/g, ""))
          : Action.filter((action) => !/^(?:s3:|logs:(?:Create|Put))/.test(action)),
      );
      return `${name.replace("goblin--", "")}: ${[...new Set(granted)].sort().join(" ")}`.trim();
    });
    expect(reach.sort()).toMatchInlineSnapshot(`
      [
        "finish: codebuild:BatchGetBuilds codebuild:StopBuild forge/* sns:Publish sqs:SendMessage states:DescribeExecution",
        "run-actions--dispatch: forge/* states:DescribeExecution states:StartExecution",
        "run-check--check: codebuild:BatchGetBuilds codebuild:StartBuild codebuild:StopBuild forge/*",
        "run-check--deliver: codebuild:BatchGetBuilds codebuild:StopBuild forge/*",
        "run-check:",
        "run-forecast--forecast: ANTHROPIC_API_KEY COINGECKO_API_KEY EXA_API_KEY X_BEARER_TOKEN",
        "run-holdout--deliver: codebuild:BatchGetBuilds codebuild:StopBuild forge/*",
        "run-holdout--holdout: codebuild:BatchGetBuilds codebuild:StartBuild codebuild:StopBuild forge/*",
        "run-holdout:",
        "run-predictor--find-weakness-and-act: ANTHROPIC_API_KEY COINGECKO_API_KEY EXA_API_KEY X_BEARER_TOKEN forge/* logs:DescribeLogStreams logs:GetLogEvents states:DescribeExecution states:StartExecution",
        "run-predictor--preflight: forge/*",
        "run-protocol--deliver: forge/*",
        "run-protocol--snapshot: RPC_URL",
        "run-red-team--attack: codebuild:BatchGetBuilds codebuild:StartBuild codebuild:StopBuild forge/*",
        "run-red-team--deliver: codebuild:BatchGetBuilds codebuild:StopBuild forge/*",
        "run-red-team--promote: codebuild:BatchGetBuilds codebuild:StopBuild forge/*",
        "run-red-team: ANTHROPIC_API_KEY",
        "run-resources--deliver: forge/*",
        "run-resources--snapshot: WOODPECKER_TOKEN cloudwatch:GetMetricData forge/*",
        "upkeep: sqs:SendMessage",
      ]
    `);
  });
});

describe("in a platform team's own surroundings", () => {
  test("every function is in the VPC, and no build is", () => {
    for (const { VpcConfig } of housed.all("AWS::Lambda::Function")) {
      expect(VpcConfig).toEqual({ SubnetIds: [SUBNET], SecurityGroupIds: housed.idsOf("AWS::EC2::SecurityGroup") });
    }
    expect(housed.all("AWS::CodeBuild::Project").map(({ VpcConfig }) => VpcConfig)).toEqual([undefined]);
  });

  test("their bucket is the store, and their key is the secrets' and open to all that use the store", () => {
    expect(housed.idsOf("AWS::S3::Bucket")).toEqual([]);
    expect(new Set(housed.functions.map(({ environment }) => environment.GOBLIN_BUCKET))).toEqual(
      new Set(["acme-goblin"]),
    );
    expect(housed.all("AWS::SecretsManager::Secret").map(({ KmsKeyId }) => KmsKeyId)).toEqual([KEY, KEY]);
    for (const { statements } of [...housed.functions, ...housed.builds]) {
      expect(allows(statements, "kms:GenerateDataKey", KEY)).toBe(true);
    }
  });

  test("every role has the boundary", () => {
    expect(new Set(housed.all("AWS::IAM::Role").map((role) => role.PermissionsBoundary))).toEqual(new Set([BOUNDARY]));
  });
});

test("cfn-lint finds nothing", { timeout: 180_000 }, async () => {
  const shard = readdirSync(fleet.outdir).find((file) => file.endsWith(".nested.template.json")) ?? "";
  const templates = [
    join(fleet.outdir, shard),
    ...[fleet, housed].map(({ outdir }) => join(outdir, "Goblin.template.json")),
  ];
  // The CDK writes a DependsOn also where a reference implies it.
  const ignored = ["W3005"];
  const args = [
    "-c",
    "from cfnlint.runner import main; main()",
    "--format",
    "parseable",
    "-i",
    ...ignored,
    "-t",
    ...templates,
  ];
  const python = join(await condaEnv(MOTO_ENV), "bin/python");
  const ended = await promisify(execFile)(python, args, { env: { AWS_DEFAULT_REGION: REGION } }).catch(
    (error) => error,
  );
  expect([ended.stdout.trim(), ended.code]).toEqual(["", undefined]);
});

const shopWith = (line: string) => ({ "goblin.toml": `[projects.shop]\nforge = "codeberg"\nrepo = "a/b"\n${line}` });

test.each([
  [{ name: "Goblin Prod" }, /"Goblin Prod" cannot name a deployment/],
  [{ startWindowMinutes: 0.5 }, /startWindowMinutes must be a whole number/],
  [{ spendAlarmUsd: Number.NaN }, /spendAlarmUsd must be/],
  [{ variables: { MATRIX_ROOM_ID: "!ops:matrix.example" } }, /Set MATRIX_HOMESERVER/],
  [{ name: "goblin--x" }, /cannot name a deployment/],
  [{ files: { "goblin.toml": "[projects.shop]\n" } }, /shop has no repository on a forge/],
  [{ files: shopWith('logs = "logs"') }, /shop keeps its agent logs in a folder/],
  [{ files: shopWith('ops_repo = "./ops"') }, /shop has a folder as its ops_repo/],
  [
    { files: shopWith('formulas.run-predictor.schedule = "0 6 1 * 1"') },
    /^The project shop, formula run-predictor: AWS cannot run the schedule/,
  ],
  [
    { variables: { ANTHROPIC_BASE_URL: "https://me:hunter2@gateway.example" } },
    /^ANTHROPIC_BASE_URL goes into(?!.*hunter2)/,
  ],
])("%j is refused at synthesis", (props, message) => {
  expect(() => synthesise(props)).toThrow(message);
});
