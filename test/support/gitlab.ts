import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ForgeOptions } from "../../functions/adapters/forge/common/connection.ts";
import { gitlabForge } from "../../functions/adapters/forge/gitlab/forge.ts";
import { silentLog } from "../../functions/base/log.ts";
import { fakeClock } from "./clock.ts";
import { git, tipOf, writeCommit } from "./gitlab-git.ts";
import { type Exchange, listener } from "./gitlab-http.ts";
import { type Group, Instance, must, type Note, type Project, ROLE, type Source, type User } from "./gitlab-state.ts";
import { serve } from "./server.ts";

export { ROLE };

export interface ProjectSeed {
  /** A new subgroup's `shop` by default. */
  path?: string;
  visibility?: Project["visibility"];
  /** Committed to main. */
  files?: Record<string, string | Uint8Array>;
  /** A git checkout whose HEAD becomes main. */
  folder?: string;
}

export interface IssueSeed {
  title: string;
  body?: string;
  labels?: string[];
  closed?: boolean;
  confidential?: boolean;
  as?: User;
}

/** A stand-in for GitLab's REST and GraphQL APIs over real git repositories. Seeding makes no requests. */
export async function startGitlab({ observe }: { observe?: (exchange: Exchange) => void } = {}) {
  const gitlab = new Instance();
  const server = await serve(listener(gitlab, observe));
  gitlab.url = server.url;
  const root = mkdtempSync(join(tmpdir(), "goblin-gitlab-"));

  function createToken(user: User, scopes = ["api"]) {
    const token = `glpat-standin-${gitlab.nextId()}-only`;
    gitlab.tokens.set(token, { user, scopes });
    return token;
  }

  function createUser(login = `user${gitlab.nextId()}`) {
    const user: User = { id: gitlab.nextId(), login, token: "" };
    user.token = createToken(user);
    return user;
  }

  function group(path: string): Group {
    const found = gitlab.groups.get(path) ?? { path, members: new Map(), labels: [] };
    gitlab.groups.set(path, found);
    return found;
  }

  const [bot, maintainer, stranger] = ["goblin", "maintainer", "stranger"].map((login) => createUser(login));

  function addProject({
    path = `acme/team${gitlab.nextId()}/shop`,
    visibility = "public",
    files,
    folder,
  }: ProjectSeed) {
    const project: Project = {
      id: gitlab.nextId(),
      path,
      visibility,
      lastIssue: 0,
      protectedBranches: new Set(),
      invited: new Map(),
      labels: [],
      issues: [],
      mergeRequests: [],
      statuses: [],
      jobs: [],
      archiveTimes: [],
      members: new Map([
        [bot, ROLE.developer],
        [maintainer, ROLE.maintainer],
      ]),
    };
    for (const { index } of path.matchAll(/\//g)) group(path.slice(0, index));
    gitlab.projects.push(project);
    if (files || folder) project.gitDir = join(root, `${project.id}.git`);
    git(project, ["init", "-q", "--bare", "--template=", "-b", "main"]);
    if (folder) must(git(project, ["fetch", "-q", "--keep", folder, "HEAD:refs/heads/main"]), "Checkout");
    else if (files) writeCommit(project, { ref: "refs/heads/main", message: "First", files });
    return project;
  }

  function createRepo(seed: ProjectSeed = {}) {
    const project = addProject(seed);
    const issue = (iid: number) =>
      must(
        project.issues.findLast((one) => one.iid === iid),
        "Issue",
      );
    const connect = (options: Partial<ForgeOptions> = {}) =>
      gitlabForge({
        url: server.url,
        repo: project.path,
        token: bot.token,
        clock: fakeClock(),
        log: silentLog,
        ...options,
      });
    return {
      project,
      repo: project.path,
      token: bot.token,
      forge: connect(),
      connect,
      issue,
      /** A goblin.toml for it, whose token is GITLAB_TOKEN. */
      config: (url = server.url) => `[projects.shop]\nforge = "gitlab"\nurl = "${url}"\nrepo = "${project.path}"\n`,
      createIssue({ title, body = "", labels = [], closed, confidential, as = maintainer }: IssueSeed) {
        const made = { ...gitlab.thread(++project.lastIssue, title, as), description: body, confidential };
        gitlab.addLabels(project, made, labels, as);
        if (closed) gitlab.close(made, as);
        project.issues.push(made);
        return made.iid;
      },
      comment: (iid: number, body: string, more: Partial<Note> = {}) =>
        gitlab.addNote(issue(iid), { body, author: maintainer, ...more }),
      setLabels(iid: number, names: string[], as = maintainer) {
        gitlab.removeLabels(issue(iid), as);
        gitlab.touch(issue(iid));
        gitlab.addLabels(project, issue(iid), names, as);
      },
      close: (iid: number, as = maintainer, source: Source = {}) => gitlab.close(issue(iid), as, source),
      reopen: (iid: number, as = maintainer) => gitlab.reopen(issue(iid), as),
      createLabel: (name: string) => gitlab.label(project, name),
      /** From a fork, so its commit is on no branch. */
      createMergeRequest({ title = "Theirs", labels = [], as = stranger }: Partial<IssueSeed> = {}) {
        const iid = project.mergeRequests.length + 1;
        const change = { parent: tipOf(project, "main"), message: title, files: { "theirs.txt": "x" } };
        const sha = writeCommit(project, { ref: `refs/merge-requests/${iid}/head`, ...change });
        const made = { ...gitlab.thread(iid, title, as), source: "main", target: "main", sourceProject: 1, sha };
        gitlab.addLabels(project, made, labels, maintainer);
        project.mergeRequests.push(made);
        return made;
      },
    };
  }

  const stop = async () => {
    await server.stop();
    rmSync(root, { recursive: true, force: true });
  };
  const { advance, now, quickActions } = gitlab;
  const makers = { createToken, createUser, group, createRepo };
  return { url: server.url, stop, bot, maintainer, stranger, advance, now, quickActions, ...makers };
}
