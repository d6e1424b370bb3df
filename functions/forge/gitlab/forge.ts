import pMap from "p-map";
import { ISSUES_AT_ONCE } from "../common/parts.ts";
import { encodePath, isPlainPath } from "../common/paths.ts";
import type { Forge, LineRange } from "../forge.ts";
import { gitlabAccess } from "./access.ts";
import { addFiles } from "./add-files.ts";
import { bookmark } from "./all-comments.ts";
import { gitlabChecks } from "./checks.ts";
import { defaultBranch, gitlabCode } from "./code.ts";
import { reference } from "./comments.ts";
import { gitlabIssues } from "./issues.ts";
import { gitlabPulls } from "./pulls.ts";
import { type GitlabOptions, openProject } from "./repository.ts";
import { editors, handlingOf } from "./timeline.ts";

export type { GitlabOptions };

function anchor(path: string, lines: LineRange | undefined): string {
  if (!lines) return "";
  // A rendered document has no line anchors.
  const source = /\.(md|markdown|mdown|mkdn?|adoc|asciidoc|rst|org|textile|rdoc|csv|svg|ipynb)$/i.test(path);
  return `${source ? "?plain=1" : ""}#L${lines.start}${lines.end > lines.start ? `-${lines.end}` : ""}`;
}

/** GitLab.com or self-managed. Make one per run: it remembers the project's settings and members. */
export function gitlabForge(options: GitlabOptions): Forge {
  const project = openProject(options);
  const home = `${project.api.webUrl}/${project.name}/-`;
  return {
    hasConfidentialIssues: true,
    ...gitlabAccess(project),
    ...gitlabIssues(project),
    ...gitlabCode(project),
    ...gitlabPulls(project),
    ...gitlabChecks(project),
    defaultBranch: () => defaultBranch(project),
    addFiles: (change) => addFiles(project, change),
    bookmark: () => bookmark(project),
    handling: (issues) => pMap(issues, (issue) => handlingOf(project, issue), { concurrency: ISSUES_AT_ONCE }),
    editors: (number) => editors(project, number),
    reference: (number, kind) => reference({ kind, number }),
    fileUrl: (commit, path, lines) =>
      isPlainPath(path) ? `${home}/blob/${commit}/${encodePath(path)}${anchor(path, lines)}` : undefined,
    commitUrl: (commit) => `${home}/commit/${commit}`,
  };
}
