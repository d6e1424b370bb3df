import { generateKeyPairSync } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ForgeOptions } from "../../functions/adapters/forge/common/connection.ts";
import { githubForge } from "../../functions/adapters/forge/github/forge.ts";
import type { Clock } from "../../functions/base/clock.ts";
import { silentLog } from "../../functions/base/log.ts";
import { fakeClock } from "./clock.ts";
import { gitStore } from "./github-git.ts";
import { addIssue, labelNamed, record } from "./github-issues.ts";
import { type Account, type Closer, fullName, type StoredIssue, type StoredRepo } from "./github-model.ts";
import { APP, type Site, serveGithub } from "./github-server.ts";

type Closing = { by?: string; reason?: string; closer?: Closer };
type Files = Record<string, string | Uint8Array>;

export interface RepoSeed extends Partial<StoredRepo> {
  /** With neither `files` nor `folder` the repository is empty. */
  files?: Files;
  /** A local git folder, whose HEAD becomes `main`. */
  folder?: string;
}

export interface IssueSeed extends Partial<Omit<StoredIssue, "labels" | "closed">> {
  title: string;
  /** Who labels and closes it. The maintainer by default. */
  by?: string;
  labels?: string[];
  /** True, or GitHub's `state_reason`. */
  closed?: boolean | string;
}

/**
 * A stand-in for GitHub, with its documented paging, limits and errors. `maintainer` and `bot` may write to each
 * repository, `teammate` may through a team, `stranger` may not, and `actions` is the token of a workflow. What people
 * do is done to its data directly.
 */
export async function startGithub() {
  const folder = mkdtempSync(join(tmpdir(), "goblin-github-"));
  let [lastId, ahead] = [1000, 0];
  const site: Site = {
    git: gitStore(folder),
    repos: [],
    tokens: new Map(),
    app: { owners: new Set(["acme"]), issues: "write", installation: 77 },
    now: () => Date.now() + ahead,
    nextId: () => ++lastId,
  };
  const { git, now, nextId } = site;
  const server = await serveGithub(site);
  const { url } = server;
  const advance = (milliseconds: number) => {
    ahead += milliseconds;
  };
  /** The stand-in's own. Sleeping on it moves it on. */
  const clock: Clock = { now: () => new Date(now()), sleep: async (milliseconds) => advance(milliseconds) };

  function createAccount(login: string, rights: Partial<Account> = {}) {
    const token = `${rights.bot ? "ghs" : rights.fineGrained ? "github_pat" : "ghp"}_only-for-tests-${nextId()}`;
    site.tokens.set(token, { login, ...rights });
    return { login, token };
  }
  const [bot, stranger] = [createAccount("goblin-bot"), createAccount("stranger")];
  const actions = createAccount("github-actions[bot]", { bot: true });

  /** The App's id and key, as one secret. It is installed on `acme`. */
  function createApp() {
    const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    site.app.key = publicKey;
    return `${APP.id}:${privateKey.export({ type: "pkcs1", format: "pem" })}`;
  }

  function createRepo({ files, folder: checkout, ...settings }: RepoSeed = {}) {
    const id = nextId();
    const stored: StoredRepo = {
      id,
      owner: "acme",
      name: `repo-${id}`,
      formerNames: [],
      git,
      treeLimit: 100_000,
      lastNumber: 0,
      private: false,
      archived: false,
      hasIssues: true,
      fork: false,
      writers: new Set(["maintainer", bot.login]),
      team: new Set(["teammate"]),
      readers: new Set(["triager"]),
      protectedBranches: new Set(),
      protection: "Repository rule violations found\n\nChanges must be made through a pull request.",
      branches: new Map(),
      issues: new Map(),
      transferred: new Map(),
      labels: [],
      comments: [],
      statuses: [],
      runs: [],
      ...settings,
    };
    site.repos.push(stored);
    const repo = fullName(stored);
    const labelsNamed = (names: string[]) => names.flatMap((name) => labelNamed(stored, name, nextId));
    const commit = (added: Files) => {
      stored.branches.set("main", git.commitFiles(stored.branches.get("main"), added));
    };
    if (files) commit(files);
    if (checkout) stored.branches.set("main", git.copyFrom(checkout));

    function change(number: number, what: (issue: StoredIssue) => unknown, by = "maintainer") {
      const issue = stored.issues.get(number);
      if (!issue) throw new Error(`${repo} has no #${number}.`);
      const before = { labels: [...issue.labels], closed: issue.closed };
      what(issue);
      record(issue, before, { by, at: now() });
      issue.updated = now();
    }
    function createIssue({ labels = [], closed, author = "maintainer", by = "maintainer", ...seed }: IssueSeed) {
      const ending = closed ? { at: now(), reason: closed === true ? "completed" : closed } : undefined;
      const issue = addIssue(stored, now(), { ...seed, author, labels: labelsNamed(labels), closed: ending });
      record(issue, { labels: [] }, { by, at: now() });
      return issue.number;
    }
    const connect = (options: Partial<ForgeOptions> = {}) =>
      githubForge({ url, repo, token: bot.token, clock: fakeClock(), log: silentLog, ...options });

    return {
      url,
      repo,
      stored,
      token: bot.token,
      forge: connect(),
      connect,
      commit,
      change,
      createIssue,
      labelsNamed,
      close(number: number, { by = "maintainer", reason = "completed", closer }: Closing = {}) {
        change(number, (issue) => Object.assign(issue, { closed: { at: now(), reason } }), by);
        Object.assign(stored.issues.get(number)?.events.at(-1) ?? {}, { closer });
      },
      comment(issue: number, body: string, author = "maintainer") {
        change(issue, () =>
          stored.comments.push({ id: nextId(), issue, body, author, created: now(), updated: now() }),
        );
      },
      /** From a fork, adding `theirs.txt`. */
      createPull(seed: IssueSeed) {
        const sha = git.commitFiles(stored.branches.get("main"), { "theirs.txt": "x" });
        return createIssue({ ...seed, pull: { branch: "main", base: "main", sha, repoId: nextId() } });
      },
      edit(number: number, what: "title" | "body", by = "maintainer") {
        change(number, (issue) => {
          issue[what] += " (edited)";
          issue.edits.push({ what, by, at: now() });
        });
        return by;
      },
    };
  }

  async function stop() {
    await server.stop();
    rmSync(folder, { recursive: true, force: true });
  }

  return { ...server, site, clock, advance, bot, stranger, actions, createAccount, createApp, createRepo, stop };
}
