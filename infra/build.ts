import { Duration, RemovalPolicy, Stack } from "aws-cdk-lib";
import { BuildSpec, CfnProject, ComputeType, LinuxBuildImage } from "aws-cdk-lib/aws-codebuild";
import { PolicyStatement, Role, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import { LogGroup, RetentionDays } from "aws-cdk-lib/aws-logs";
import { Asset } from "aws-cdk-lib/aws-s3-assets";
import { Construct } from "constructs";
import { buildKeys } from "../functions/adapters/sandbox/codebuild/protocol.ts";
import { awsNames } from "../functions/host/aws/names.ts";
import type { Blueprint, MachinePlan } from "./blueprint.ts";
import { builtPath } from "./code.ts";
import type { Shared } from "./worker.ts";

const BUILDSPEC = {
  version: "0.2",
  phases: {
    install: { "runtime-versions": { nodejs: 22 } },
    build: { commands: ["node index.mjs"] },
  },
};

const QUEUED_TIMEOUT = Duration.hours(1);

export function hasBuild({ steps }: MachinePlan): boolean {
  return steps.some(({ kind }) => kind.ports.includes("sandbox"));
}

/**
 * What a function may do with builds. A run first finishes a dead predecessor of its formula or its group, and stops
 * that one's build. `formula` is undefined for the function that finishes every run.
 */
export function useBuilds(
  stack: Stack,
  { name, machines }: Blueprint,
  { formula, starts }: { formula: MachinePlan["formula"] | undefined; starts: boolean },
): PolicyStatement[] {
  const arnOf = (each: string): string =>
    stack.formatArn({ service: "codebuild", resource: "project", resourceName: awsNames.build(name, each) });
  const inReach = machines
    .filter(hasBuild)
    .map((plan) => plan.formula)
    .filter(
      (other) => !formula || other.name === formula.name || (other.exclusive && other.exclusive === formula.exclusive),
    );
  const statements = [
    { actions: ["codebuild:StartBuild"], resources: starts && formula ? [arnOf(formula.name)] : [] },
    {
      actions: ["codebuild:BatchGetBuilds", "codebuild:StopBuild"],
      resources: inReach.map((other) => arnOf(other.name)),
    },
  ];
  return statements.filter(({ resources }) => resources.length > 0).map((statement) => new PolicyStatement(statement));
}

/** Where one formula's scripts run. Each formula has its own, so that what one role is given reaches no other. */
export class FormulaBuild extends Construct {
  /** The project's code can act as this role, so it reads no secret and lists nothing. */
  readonly role: Role;

  constructor(scope: Construct, id: string, { shared, formula }: { shared: Shared; formula: string }) {
    super(scope, id);
    const name = awsNames.build(shared.blueprint.name, formula);
    const runner = new Asset(this, "Runner", { path: builtPath("runner") });
    const logGroup = new LogGroup(this, "Logs", {
      logGroupName: `/aws/codebuild/${name}`,
      retention: RetentionDays.THREE_MONTHS,
      removalPolicy: RemovalPolicy.DESTROY,
    });

    const conditions = { StringEquals: { "aws:SourceAccount": Stack.of(this).account } };
    this.role = new Role(this, "Role", { assumedBy: new ServicePrincipal("codebuild.amazonaws.com", { conditions }) });
    logGroup.grantWrite(this.role);
    const statements = [
      {
        actions: ["s3:GetObject", "s3:GetObjectVersion"],
        resources: [runner.bucket.arnForObjects(runner.s3ObjectKey)],
      },
      { actions: ["s3:GetBucketAcl", "s3:GetBucketLocation"], resources: [runner.bucket.bucketArn] },
      { actions: ["s3:GetObject"], resources: [shared.bucket.arnForObjects(buildKeys.job("*", "*"))] },
      { actions: ["s3:PutObject"], resources: [shared.bucket.arnForObjects(buildKeys.inbox("*", "*"))] },
    ];
    for (const statement of statements) this.role.addToPolicy(new PolicyStatement(statement));

    // Not `Project`, which would let the role list and read its source's bucket.
    const project = new CfnProject(this, "Project", {
      name,
      description: `Goblin: the scripts of ${formula}`,
      serviceRole: this.role.roleArn,
      source: {
        type: "S3",
        location: `${runner.s3BucketName}/${runner.s3ObjectKey}`,
        buildSpec: BuildSpec.fromObject(BUILDSPEC).toBuildSpec(),
      },
      artifacts: { type: "NO_ARTIFACTS" },
      environment: {
        type: LinuxBuildImage.STANDARD_7_0.type,
        image: LinuxBuildImage.STANDARD_7_0.imageId,
        computeType: ComputeType.MEDIUM,
        // For Docker.
        privilegedMode: true,
      },
      logsConfig: { cloudWatchLogs: { status: "ENABLED", groupName: logGroup.logGroupName } },
      queuedTimeoutInMinutes: QUEUED_TIMEOUT.toMinutes(),
    });
    project.node.addDependency(this.role);
  }
}
