import pMap from "p-map";
import { ISSUES_AT_ONCE } from "../common/parts.ts";
import { encodePath, isPlainPath } from "../common/paths.ts";
import type { Forge, LineRange } from "../forge.ts";
import { giteaAccess } from "./access.ts";
import { addFiles } from "./add-files.ts";
import { giteaChecks } from "./checks.ts";
import { giteaCode } from "./code.ts";
import { giteaIssues } from "./issues.ts";
import { mergeLabelTwins } from "./label-twins.ts";
import { giteaPulls } from "./pulls.ts";
import { type GiteaOptions, openRepository } from "./repository.ts";
import { editors, handlingOf } from "./timeline.ts";

export type { GiteaOptions };

function anchor(path: string, lines: LineRange | undefined): string {
  if (!lines) return "";
  // A rendered document has no line anchors.
  const source = /\.(md|markdown|org|csv|tsv|svg)$/i.test(path) ? "?display=source" : "";
  return `${source}#L${lines.start}${lines.end > lines.start ? `-L${lines.end}` : ""}`;
}

/** Gitea, and Forgejo and Codeberg, which share its API. Make one per run: it remembers the repository's settings. */
export function giteaForge(options: GiteaOptions): Forge {
  const repository = openRepository(options);
  const home = `${repository.api.webUrl}/${repository.name}`;
  return {
    ...giteaAccess(repository),
    ...giteaIssues(repository),
    ...giteaCode(repository),
    ...giteaPulls(repository),
    ...giteaChecks(repository),
    defaultBranch: async () => (await repository.describe()).default_branch,
    mergeLabelTwins: (labels) => mergeLabelTwins(repository, labels),
    addFiles: (change) => addFiles(repository, change),
    handling: (issues) => pMap(issues, (issue) => handlingOf(repository, issue), { concurrency: ISSUES_AT_ONCE }),
    editors: (number) => editors(repository, number),
    // Issues and pull requests share one series of numbers.
    reference: (number) => `#${number}`,
    fileUrl: (commit, path, lines) =>
      isPlainPath(path) ? `${home}/src/commit/${commit}/${encodePath(path)}${anchor(path, lines)}` : undefined,
    commitUrl: (commit) => `${home}/commit/${commit}`,
  };
}
