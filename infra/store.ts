import { Duration, RemovalPolicy } from "aws-cdk-lib";
import { Effect, type IGrantable, PolicyStatement } from "aws-cdk-lib/aws-iam";
import type { IKey } from "aws-cdk-lib/aws-kms";
import { BlockPublicAccess, Bucket, BucketEncryption, type IBucket } from "aws-cdk-lib/aws-s3";
import type { Construct } from "constructs";
import { keys, WORK_PREFIX } from "../functions/engine/keys.ts";

/** An execution can be redriven for 14 days after it ends, and needs its checkpoints then. */
const WORK_DAYS = 21;
const OLD_VERSION_DAYS = 30;

const DELETABLE = [`${WORK_PREFIX}*`, keys.lease("*", "*"), keys.intent("*", "*"), keys.cache("*", "*")];

/** IAM's `*` also matches slashes, so the patterns above would cover a category of evidence called "cache". */
const EVIDENCE = `${keys.evidence("*")}*/????-??-??*`;

/** CloudFormation names it: a fixed name would stop a second deploy while the first one's bucket is retained. */
export function createStore(scope: Construct, encryptionKey: IKey | undefined): Bucket {
  return new Bucket(scope, "Store", {
    removalPolicy: RemovalPolicy.RETAIN,
    ...(encryptionKey
      ? { encryption: BucketEncryption.KMS, encryptionKey, bucketKeyEnabled: true }
      : { encryption: BucketEncryption.S3_MANAGED }),
    versioned: true,
    enforceSSL: true,
    blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
    lifecycleRules: [
      {
        id: "work",
        prefix: WORK_PREFIX,
        expiration: Duration.days(WORK_DAYS),
        // Each turn of the model rewrites a checkpoint.
        noncurrentVersionExpiration: Duration.days(1),
      },
      {
        id: "old-versions",
        noncurrentVersionExpiration: Duration.days(OLD_VERSION_DAYS),
        expiredObjectDeleteMarker: true,
        abortIncompleteMultipartUploadAfter: Duration.days(1),
      },
    ],
  });
}

/** The keys of the bucket and the secrets, and only through those services, which check their own permissions first. */
export function useKeys(keys: readonly IKey[]): PolicyStatement[] {
  if (keys.length === 0) return [];
  const conditions = { StringLike: { "kms:ViaService": ["s3.*.amazonaws.com", "secretsmanager.*.amazonaws.com"] } };
  const resources = keys.map(({ keyArn }) => keyArn);
  return [new PolicyStatement({ actions: ["kms:Decrypt", "kms:GenerateDataKey"], resources, conditions })];
}

export function grantStore(bucket: IBucket, { grantPrincipal }: IGrantable): void {
  const statements = [
    // Without it, reading a missing key is "access denied".
    { actions: ["s3:ListBucket"], resources: [bucket.bucketArn] },
    { actions: ["s3:GetObject", "s3:PutObject"], resources: [bucket.arnForObjects("*")] },
    { actions: ["s3:DeleteObject"], resources: DELETABLE.map((pattern) => bucket.arnForObjects(pattern)) },
    { effect: Effect.DENY, actions: ["s3:DeleteObject"], resources: [bucket.arnForObjects(EVIDENCE)] },
  ];
  for (const statement of statements) grantPrincipal.addToPrincipalPolicy(new PolicyStatement(statement));
}
