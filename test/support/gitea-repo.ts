import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import type { ForgeOptions } from "../../functions/adapters/forge/common/connection.ts";
import { giteaForge } from "../../functions/adapters/forge/gitea/forge.ts";
import { silentLog } from "../../functions/base/log.ts";
import { fakeClock } from "./clock.ts";
import { type Api, basicAuth, type User } from "./gitea-api.ts";
import { waitUntil } from "./server.ts";

/** Null removes a file. */
export type FileChanges = Record<string, string | Uint8Array | null>;

export interface IssueSeed {
  title: string;
  body?: string;
  /** Names. A missing label is made first. */
  labels?: string[];
  closed?: boolean;
  /** The maintainer by default. */
  as?: User;
}

export interface RepoContext {
  url: string;
  api: Api;
  /** `owner/name` */
  repo: string;
  maintainer: User;
  bot: User;
  scratch: string;
}

export function repoHelpers({ url, api: siteApi, repo, maintainer, bot, scratch }: RepoContext) {
  const api: Api = (method, path, body, as = maintainer) => siteApi(method, `/repos/${repo}${path}`, body, as);
  const remote = `${url}/${repo}.git`;

  async function git(cwd: string, ...args: string[]) {
    const settings = ["user.name=test", "user.email=test@example.invalid"];
    settings.push(`http.extraHeader=Authorization: ${basicAuth(maintainer.login)}`);
    const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: "/dev/null", GIT_TERMINAL_PROMPT: "0" };
    const flags = settings.flatMap((setting) => ["-c", setting]);
    return (await promisify(execFile)("git", [...flags, ...args], { cwd, env })).stdout.trim();
  }

  /** Pushes the HEAD of a local git folder, and returns its commit once the API shows it. */
  async function push(folder: string, branch = "main"): Promise<string> {
    await git(folder, "push", "-q", remote, `HEAD:refs/heads/${branch}`);
    const commit = await git(folder, "rev-parse", "HEAD");
    await waitUntil(`Gitea shows ${branch}`, async () => {
      const tip = await api("GET", `/branches/${branch}`).catch(() => undefined);
      return tip?.commit.id === commit && !(await api("GET", "")).empty;
    });
    return commit;
  }

  /** Commits on top of `branch`, or of main where that branch is new. Returns the commit. */
  async function commit(files: FileChanges, { message = "Change", branch = "main" } = {}) {
    const folder = mkdtempSync(join(scratch, "work-"));
    await git(folder, "init", "-q");
    if (!(await api("GET", "")).empty) {
      await git(folder, "pull", "-q", remote, branch).catch(() => git(folder, "pull", "-q", remote, "main"));
    }
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      if (content === null) rmSync(join(folder, path), { recursive: true });
      else writeFileSync(join(folder, path), content);
    }
    await git(folder, "add", "-A", "-f");
    await git(folder, "commit", "-q", "--allow-empty", "-m", message);
    return push(folder, branch);
  }

  const createLabel = (name: string): Promise<{ id: number; name: string }> =>
    api("POST", "/labels", { name, color: "#cccccc" });

  async function labelIds(names: string[]) {
    const known: { id: number; name: string }[] = names.length > 0 ? await api("GET", "/labels") : [];
    const ids = [];
    for (const name of names) ids.push((known.find((label) => label.name === name) ?? (await createLabel(name))).id);
    return ids;
  }

  return {
    url,
    repo,
    /** The bot's. */
    token: bot.token,
    /** For the `goblin` command. */
    env: { FORGE_API: `${url}/api/v1`, FORGE_REPO: repo, FORGE_TOKEN: bot.token },
    api,
    push,
    commit,
    createLabel,
    /** A Forge for the bot. Each one remembers the repository's description, as one run does. */
    connect: (options: Partial<ForgeOptions> = {}) =>
      giteaForge({ url, repo, token: bot.token, clock: fakeClock(), log: silentLog, ...options }),
    addCollaborator: (user: User, permission: "read" | "write" | "admin" = "write") =>
      api("PUT", `/collaborators/${user.login}`, { permission }),
    /** Returns its number. */
    async createIssue({ labels = [], as, ...issue }: IssueSeed): Promise<number> {
      return (await api("POST", "/issues", { ...issue, labels: await labelIds(labels) }, as)).number;
    },
    /** Returns its id. */
    async comment(number: number, body: string, as?: User): Promise<number> {
      return (await api("POST", `/issues/${number}/comments`, { body }, as)).id;
    },
    setLabels: async (number: number, names: string[], as?: User) =>
      api("PUT", `/issues/${number}/labels`, { labels: await labelIds(names) }, as),
    close: (number: number) => api("PATCH", `/issues/${number}`, { state: "closed" }),
  };
}
