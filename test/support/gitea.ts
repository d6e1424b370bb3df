import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { giteaApi, type User } from "./gitea-api.ts";
import { type FileChanges, repoHelpers } from "./gitea-repo.ts";
import { PASSWORD, startGiteaServer } from "./gitea-server.ts";

export type { User };

/** The least that the predictor needs. */
export const BOT_SCOPES = ["write:issue", "read:repository"];

export interface RepoSeed {
  /** With neither `files` nor `folder` the repository is empty, which is much quicker to make. */
  files?: FileChanges;
  /** A local git folder, whose HEAD becomes `main`. */
  folder?: string;
  name?: string;
  /** An organisation from `createOrg`. Otherwise the maintainer owns it. */
  org?: string;
  private?: boolean;
}

/**
 * A real Gitea with three accounts: `maintainer` owns the repositories, `bot` may write to them, `stranger` may not.
 *
 *     const gitea = await startGitea();
 *     afterAll(gitea.stop);
 *     const { forge, createIssue } = await gitea.createRepo({ files: { "README.md": "# Shop" } });
 */
export async function startGitea() {
  const server = await startGiteaServer();
  const { url } = server;
  const api = giteaApi(url);
  const scratch = mkdtempSync(join(tmpdir(), "goblin-pushes-"));
  let made = 0;

  async function createToken(login: string, scopes: string[]): Promise<string> {
    return (await api("POST", `/users/${login}/tokens`, { name: `token-${++made}`, scopes })).sha1;
  }

  async function createUser(login = `user-${++made}`, scopes = BOT_SCOPES): Promise<User> {
    const account = { username: login, email: `${login}@example.invalid`, password: PASSWORD };
    await api("POST", "/admin/users", { ...account, must_change_password: false });
    return { login, token: await createToken(login, scopes) };
  }

  const maintainer = await createUser("maintainer", ["all"]);
  const bot = await createUser("goblin-bot");
  const stranger = await createUser("stranger");

  /** Owned by the maintainer. Returns its name. */
  async function createOrg(name = `org-${++made}`, visibility: "public" | "limited" | "private" = "public") {
    await api("POST", "/orgs", { username: name, visibility }, maintainer);
    return name;
  }

  /** With those rights in every repository of the organisation. */
  async function createTeam(org: string, units: Record<string, string>, ...members: User[]) {
    const team = { name: `team-${++made}`, permission: "read", includes_all_repositories: true, units_map: units };
    const { id } = await api("POST", `/orgs/${org}/teams`, team);
    for (const { login } of members) await api("PUT", `/teams/${id}/members/${login}`);
  }

  async function createRepo({ files, folder, org, name = `repo-${++made}`, ...rest }: RepoSeed = {}) {
    await api(
      "POST",
      org ? `/orgs/${org}/repos` : "/user/repos",
      { name, default_branch: "main", ...rest },
      maintainer,
    );
    const helpers = repoHelpers({ url, api, repo: `${org ?? maintainer.login}/${name}`, maintainer, bot, scratch });
    await helpers.addCollaborator(bot);
    const head = folder ? await helpers.push(folder) : files ? await helpers.commit(files) : "";
    return { ...helpers, head, forge: helpers.connect() };
  }

  /** As the maintainer does in a browser, for a setting that the API lacks. */
  async function submitForm(path: string, fields: Record<string, string>) {
    const cookies = new Map<string, string>();
    async function visit(page: string, form?: Record<string, string>) {
      const cookie = [...cookies].map(([name, value]) => `${name}=${value}`).join("; ");
      const body = form && new URLSearchParams({ ...form, _csrf: cookies.get("_csrf") ?? "" });
      const reply = await fetch(url + page, {
        method: form ? "POST" : "GET",
        headers: { cookie },
        body,
        redirect: "manual",
      });
      if (reply.status >= 400) throw new Error(`Gitea answered ${page} with ${reply.status}.`);
      for (const [, name, value] of reply.headers
        .getSetCookie()
        .flatMap((line) => [...line.matchAll(/^([^=]+)=([^;]*)/g)]))
        cookies.set(name, value);
    }
    await visit("/user/login", { user_name: maintainer.login, password: PASSWORD });
    await visit(path);
    await visit(path, fields);
  }

  async function stop() {
    await server.stop();
    rmSync(scratch, { recursive: true, force: true });
  }

  return {
    ...server,
    api,
    maintainer,
    bot,
    stranger,
    createUser,
    createToken,
    createOrg,
    createTeam,
    createRepo,
    submitForm,
    stop,
  };
}

export type Gitea = Awaited<ReturnType<typeof startGitea>>;
export type GiteaRepo = Awaited<ReturnType<Gitea["createRepo"]>>;
