import type { Tool } from "../../agent/tool.ts";
import type { VulnerabilityDatabase } from "../../research/osv.ts";
import { vulnerabilityTool } from "../dependencies/tool.ts";
import type { Sources } from "../sources.ts";
import { commitTools } from "./commits.ts";
import { fileTools } from "./files.ts";
import { issueTools } from "./issues.ts";
import { evidenceTools, logTools } from "./records.ts";

export interface Research {
  /** Served by the model's provider, and by services for which the operator has given a key. */
  web: Tool[];
  vulnerabilities: VulnerabilityDatabase;
}

/** Every way that a model can look at a project. None of them writes. */
export function projectTools(sources: Sources, database: VulnerabilityDatabase): Tool[] {
  return [
    ...fileTools(sources),
    ...commitTools(sources),
    ...issueTools(sources),
    ...evidenceTools(sources),
    ...logTools(sources),
    vulnerabilityTool({ repo: sources.main, database }),
  ];
}
