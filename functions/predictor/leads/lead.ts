import type { Issue } from "../../forge/forge.ts";
import type { CommitLog, Repo } from "../../repo/repo.ts";
import type { EvidenceItem } from "../evidence-item.ts";
import type { Citation, Finding } from "../plan.ts";

/** A planning document, found in the project or in its ops repository. */
export interface ContextDocument {
  role: "agents" | "resources" | "vision" | "tree" | "readme" | "extra";
  /** How a citation names it: its path, behind `ops:` when it is in the ops repository. */
  ref: string;
  text: string;
}

/** An open prediction of Goblin's that people chose to watch. A reminder of anyone else's would be its duplicate. */
export interface Watch {
  issue: Issue;
  /** When it was filed or last commented on by a trusted person, whichever is later. */
  lastNewsAt: string;
}

export interface LeadInput {
  repo: Repo;
  /** The repository's history, capped and cached. Undefined for a plain folder. */
  log: CommitLog | undefined;
  documents: readonly ContextDocument[];
  /** Every issue on the project's forge. Empty when the tracker is a local folder, whose numbers mean other things. */
  issues: readonly Issue[];
  watches: readonly Watch[];
  /** The project's evidence, without the predictor's own records, newest first. */
  evidence: readonly EvidenceItem[];
  /** Whether a closed prediction with this key has dealt with the cited case. */
  wasRaised(key: string, citation: Citation): Promise<boolean>;
  /** Whether this check's failure has confirmed a prediction that is still open. */
  isKnownToFail(check: string): boolean;
  now: Date;
}

/** One cheap, certain check. Its findings go through the same gate as a model's. */
export type LeadRule = (input: LeadInput) => Promise<Finding[]>;

/** Thrown by the capped log when the run's commit look-ups are used up. */
export class LookupsSpentError extends Error {
  override readonly name: string = "LookupsSpentError";
}
