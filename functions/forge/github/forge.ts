import { encodePath, isPlainPath } from "../common/paths.ts";
import type { Forge, LineRange } from "../forge.ts";
import { githubAccess } from "./access.ts";
import { addFiles } from "./add-files.ts";
import { githubChecks } from "./checks.ts";
import { githubCode } from "./code.ts";
import { githubIssues } from "./issues.ts";
import { githubOverview } from "./overview.ts";
import { githubPulls } from "./pulls.ts";
import { type GithubOptions, openRepository } from "./repository.ts";
import { editors, handling } from "./timeline.ts";

export type { GithubOptions };

const RENDERED = /\.(md|markdown|mdx|rst|adoc|asciidoc|org|textile|rdoc|pod|creole|(media)?wiki|csv|tsv|svg|ipynb)$/i;

function anchor(path: string, lines: LineRange | undefined): string {
  if (!lines) return "";
  // A rendered document has no line anchors.
  return `${RENDERED.test(path) ? "?plain=1" : ""}#L${lines.start}${lines.end > lines.start ? `-L${lines.end}` : ""}`;
}

/** GitHub, hosted or Enterprise Server. Make one per run: it remembers the repository's settings. */
export function githubForge(options: GithubOptions): Forge {
  const repository = openRepository(options);
  const overview = githubOverview(repository);
  const home = `${repository.api.webUrl}/${repository.name}`;
  return {
    ...githubAccess(repository, overview),
    ...githubIssues(repository, overview),
    ...githubCode(repository),
    ...githubPulls(repository),
    ...githubChecks(repository),
    defaultBranch: async () => (await repository.describe()).default_branch,
    addFiles: (change) => addFiles(repository, change),
    handling: (issues) => handling(repository, issues),
    editors: (number) => editors(repository, number),
    // Issues and pull requests share one series of numbers.
    reference: (number) => `#${number}`,
    fileUrl: (commit, path, lines) =>
      isPlainPath(path) ? `${home}/blob/${commit}/${encodePath(path)}${anchor(path, lines)}` : undefined,
    commitUrl: (commit) => `${home}/commit/${commit}`,
  };
}
