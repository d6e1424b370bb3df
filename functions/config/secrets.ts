import type * as z from "zod";
import { tokenName } from "./values.ts";

/** Variables locally, secrets on AWS. Each is optional: a tool with no key is not offered. */
export const RESEARCH_KEYS = ["EXA_API_KEY", "X_BEARER_TOKEN", "COINGECKO_API_KEY"] as const;

export type ResearchKey = (typeof RESEARCH_KEYS)[number];

export type SecretUse = "forge" | "model" | "node";

/** The secrets that Goblin knows by name, and who each is for. */
const KNOWN: readonly [name: RegExp, use: SecretUse | undefined, owner: string][] = [
  [/^(?:ANTHROPIC|CLAUDE_CODE)_/i, "model", "the model"],
  [/^(?:CODEBERG|FORGE|FORGEJO|GITEA|GITHUB|GH|GITLAB)_TOKEN$/i, "forge", "a forge"],
  [/^RPC_URL$/i, "node", "a chain's node"],
  [/^(?:EXA_API_KEY|X_BEARER_TOKEN|COINGECKO_API_KEY)$/i, undefined, "a research service"],
  [/^MATRIX_TOKEN$/i, undefined, "Matrix"],
  [/^WOODPECKER_TOKEN$/i, undefined, "Woodpecker"],
  [/^AWS_(?:ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN)$/i, undefined, "AWS"],
  [/^GOBLIN_STATE_KEY$/i, undefined, "the sealed state"],
];

export const OWNERS: Readonly<Record<SecretUse, string>> = {
  forge: "a forge",
  model: "the model",
  node: "a chain's node",
};

/** Who the secret of this name is for, when that is someone other than `use`. */
export function otherOwner(name: string, use: SecretUse): string | undefined {
  return KNOWN.find(([known, its]) => its !== use && known.test(name))?.[2];
}

/** The name of a secret that is to be sent to `use`. */
export function secretFor(use: SecretUse): z.ZodString {
  return tokenName.superRefine((name, context) => {
    const owner = otherOwner(name, use);
    if (owner) context.addIssue(`that secret is for ${owner}, and is never sent to ${OWNERS[use]}. Name another`);
  });
}
