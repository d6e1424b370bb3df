import * as z from "zod";
import { PermanentError } from "../base/errors.ts";
import { plural } from "../base/text.ts";
import type { Evidence } from "../engine/evidence.ts";
import type { Entry, History } from "./history.ts";

// The one rule on what may be said where. Secrets are not in it: nobody may read those, so they are redacted on the
// way in.

/** What a text rests on, besides what anyone can read. */
export const basisSchema = z.enum([
  /** The code or the issues of a repository that is not open to all. */
  "repository",
  /** The ops repository, agents' logs, a script's output, and Goblin's own account of a fault. */
  "internal",
  /** A weakness that would help an attacker. */
  "sensitive",
  /** A confidential issue, and whatever was run for one. */
  "confidential",
  /** Hidden scenarios, which are worthless once the project's developers have seen them. */
  "hidden",
]);
export type Basis = z.infer<typeof basisSchema>;

/** Who can read a destination. */
export type Audience =
  | "public"
  /** A confidential issue of a public repository that a stranger opened, and so can read. */
  | "reporter"
  /** A closed chat room, a topic, or the job log of a private repository. */
  | "team"
  /** A private repository. */
  | "members"
  /** A confidential issue that only members can read. */
  | "confidential"
  /** The store, the page and a terminal. */
  | "operator";

const MAY_READ: Readonly<Record<Audience, readonly Basis[]>> = {
  public: [],
  reporter: ["confidential"],
  team: ["repository", "internal"],
  members: ["repository", "internal", "sensitive"],
  confidential: ["repository", "internal", "sensitive", "confidential"],
  operator: basisSchema.options,
};

/** A destination whose readers are not known is public. */
export function mayDisclose(basis: readonly Basis[], audience: Audience | undefined): boolean {
  return basis.every((each) => MAY_READ[audience ?? "public"].includes(each));
}

/** Stands in front of every write to a forge. Callers choose their words by the rule, so only a bug trips this. */
export function assertDisclosable(basis: readonly Basis[], audience: Audience, what: string): void {
  if (mayDisclose(basis, audience)) return;
  throw new PermanentError(`Goblin did not post ${what}, which holds more than its readers may see.`);
}

/** Of a repository's code, statuses, pull requests and ordinary issues. */
export function repositoryAudience(isPublic: boolean | undefined): Audience {
  return isPublic === false ? "members" : "public";
}

/** Of a run's reason and of piped output, which a job's log shows to whoever can see the repository. */
export function logAudience(isPublic: boolean | undefined): Audience {
  return isPublic === false ? "team" : "public";
}

export function issueAudience(entry: Entry | undefined, history: Pick<History, "isPublic" | "trusts">): Audience {
  if (!entry?.issue.confidential) return repositoryAudience(history.isPublic);
  return history.isPublic && !history.trusts(entry.issue.author) ? "reporter" : "confidential";
}

/** Where a finding is filed: in an ordinary issue, in a confidential one, or nowhere. */
export function placeFor(
  basis: readonly Basis[],
  { isPublic, canConceal }: { isPublic: boolean; canConceal?: boolean | undefined },
): "issue" | "confidential issue" | "withheld" {
  const isAllowed = mayDisclose(basis, repositoryAudience(isPublic));
  if (isAllowed && !(canConceal && basis.includes("sensitive"))) return "issue";
  return canConceal && mayDisclose(basis, "confidential") ? "confidential issue" : "withheld";
}

/** What a step may say in its evidence's `data`. A flag that cannot be read is set. */
const flagsSchema = z
  .object({ hidden: z.boolean().optional().catch(true), sensitive: z.boolean().optional().catch(true) })
  .catch({});

/** The checks' names and results tell less than the details: the summary, the messages and the data. */
export function basisOfEvidence(evidence: Pick<Evidence, "data" | "public">): { results: Basis[]; details: Basis[] } {
  const { hidden, sensitive } = flagsSchema.parse(evidence.data);
  const results: Basis[] = sensitive ? ["sensitive"] : [];
  const source: Basis[] = hidden ? ["hidden"] : evidence.public ? [] : ["internal"];
  return { results, details: [...results, ...source] };
}

/** As much of the evidence as these readers may see, with what that rests on. Undefined when they may see none. */
export function evidenceFor<E extends Pick<Evidence, "verdict" | "checks" | "data" | "public">>(
  evidence: E,
  audience: Audience,
): { evidence: E; basis: Basis[]; isWhole: boolean } | undefined {
  const { results, details } = basisOfEvidence(evidence);
  if (mayDisclose(details, audience)) return { evidence, basis: details, isWhole: true };
  if (!mayDisclose(results, audience)) return undefined;
  const checks = evidence.checks.map((check) => ({ ...check, detail: "" }));
  const failed = checks.filter(({ passed }) => !passed).length;
  const count =
    failed > 0 ? `${failed} of ${plural(checks.length, "check")} failed.` : `${plural(checks.length, "check")} passed.`;
  const summary = evidence.verdict === "error" || checks.length === 0 ? "" : count;
  return { evidence: { ...evidence, summary, checks, data: null }, basis: results, isWhole: false };
}
