import * as z from "zod";
import { MINUTE, SECOND } from "../../../base/clock.ts";
import { InputError, PermanentError } from "../../../base/errors.ts";
import { time } from "../common/api.ts";
import { type Connection, cleanToken } from "../common/connection.ts";
import { isRefusal } from "../common/faults.ts";
import { type Bearer, type GithubApi, githubApi } from "./api.ts";
import { id } from "./replies.ts";

/** A token lasts an hour, and must outlast the waits of one request. */
const RENEW_BEFORE_MS = 10 * MINUTE;
const MAKE_TOKEN = "POST /app/installations/{installation_id}/access_tokens";
const APP_SECRET = /^([\w.]+)[\s:]+(-----BEGIN [\s\S]+)$/;

/** A repository, or with no `repo` an organisation. */
interface AppTarget {
  owner: string;
  repo?: string;
}

interface Grant {
  token: string;
  expiresAt: number;
  /** Known only when the installation has just been looked up. */
  login: string | undefined;
  mayWriteIssues: boolean;
}

export interface Credential extends Bearer {
  /** Whether it acts as an App, as the token of a workflow does, and not as a person. */
  isBot: boolean;
  /** Only a classic token is sure to be told who has access through a team. */
  seesTeams: boolean;
  /** Only where Goblin holds the App's key. */
  grant?(): Promise<Grant>;
}

const installationReply = z.object({ id, app_slug: z.string() });
/** Not the App's name, which may change, and then be taken by another. */
export const keptInstallationSchema = z.object({ schemaVersion: z.literal(1), of: z.string(), id: z.number() });
const tokenReply = z.object({
  token: z.string().regex(/^[!-~]+$/),
  expires_at: time,
  permissions: z.object({ issues: z.string().optional() }).optional(),
});
type Token = z.infer<typeof tokenReply>;

async function findInstallation(
  api: GithubApi,
  { owner, repo }: AppTarget,
): Promise<z.infer<typeof installationReply>> {
  const found = repo
    ? await api.find({ route: "GET /repos/{owner}/{repo}/installation", params: {} }, installationReply)
    : await api.find({ route: "GET /orgs/{org}/installation", params: { org: owner } }, installationReply);
  if (found) return found;
  const name = repo ? `${owner}/${repo}` : owner;
  throw new PermanentError(`The GitHub App is not installed on ${name}. Check the name, or install it there.`);
}

function appCredential(site: Connection, place: AppTarget, app: { id: string; privateKey: string }): Credential {
  const { clock, redactor, cache } = site;

  async function sign(): Promise<string> {
    const { default: appJwt } = await import("universal-github-app-jwt");
    try {
      return (await appJwt({ ...app, now: Math.floor(clock.now().getTime() / SECOND) })).token;
    } catch {
      throw new InputError("The GitHub App's private key cannot be read. Give the whole .pem file after the App's id.");
    }
  }
  const api = githubApi(site, { token: sign }, place);
  const subject = `App ${app.id} on ${api.webUrl}/${place.owner}/${place.repo}`;
  let installation: z.infer<typeof installationReply> | undefined;
  let held: Grant | undefined;
  let pending: Promise<Grant> | undefined;

  async function forRepository(installation_id: number, accept: number[]): Promise<Token | undefined> {
    if (!place.repo) return undefined;
    const params = { installation_id, repositories: [place.repo] };
    return api.find({ route: MAKE_TOKEN, params, repeatable: true, accept }, tokenReply);
  }

  async function makeToken(): Promise<Token> {
    const kept = installation ? undefined : await cache?.get("installation", keptInstallationSchema);
    const keptId = kept?.of === subject ? kept.id : undefined;
    // The App may have been installed anew since.
    const quick = keptId === undefined ? undefined : await forRepository(keptId, [401, 403, 422]);
    if (quick) return quick;
    installation ??= await findInstallation(api, place);
    const { id } = installation;
    const scoped = await forRepository(id, [422]);
    if (scoped && id !== keptId) await cache?.put("installation", { schemaVersion: 1, of: subject, id });
    // A token is for the one repository, unless that has been renamed: GitHub does not take the old name here.
    return scoped ?? api.json({ route: MAKE_TOKEN, params: { installation_id: id }, repeatable: true }, tokenReply);
  }

  async function obtain(): Promise<Grant> {
    const made = await makeToken();
    redactor?.add(made.token);
    const login = installation && `${installation.app_slug}[bot]`;
    const mayWriteIssues = made.permissions?.issues === "write";
    held = { token: made.token, expiresAt: Date.parse(made.expires_at), login, mayWriteIssues };
    return held;
  }

  async function grant(): Promise<Grant> {
    if (held && held.expiresAt - clock.now().getTime() > RENEW_BEFORE_MS) return held;
    try {
      pending ??= obtain();
      return await pending;
    } catch (error) {
      if (!isRefusal(error, 401)) throw error;
      throw new PermanentError(
        `${api.webUrl} rejected the GitHub App. Check its id, its key and this computer's clock.`,
      );
    } finally {
      pending = undefined;
    }
  }

  return {
    isBot: true,
    seesTeams: false,
    grant,
    token: async () => (await grant()).token,
    discard: (token) => {
      if (held?.token === token) held = undefined;
    },
  };
}

export function credentialFor(site: Connection, place: AppTarget): Credential {
  const secret = site.token.trim();
  const [, appId, privateKey] = APP_SECRET.exec(secret) ?? [];
  if (appId && privateKey) return appCredential(site, place, { id: appId, privateKey });
  if (secret.includes("PRIVATE KEY")) {
    throw new InputError("The forge token is a private key with no id. Put the GitHub App's id and a colon before it.");
  }
  const token = cleanToken(secret);
  return {
    isBot: token.startsWith("ghs_"),
    seesTeams: !/^(?:gh[su]|github_pat)_/.test(token),
    token: async () => token,
  };
}
