import { execFile } from "node:child_process";
import { lstat, stat, writeFile } from "node:fs/promises";
import { basename, resolve } from "node:path";
import { promisify } from "node:util";
import type { z } from "zod";
import { systemClock } from "../base/clock.ts";
import { codeOf, InputError, messageOf } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import { chooseFrom, explainIssue, quote } from "../base/problem.ts";
import { MAX_PROJECTS } from "../config/file-schema.ts";
import { FORGES, SUPPORTED_FORGES } from "../config/forges.ts";
import { secretFor } from "../config/secret-uses.ts";
import { forgeAddress, projectName, projectNameFrom, repoName, splitAddress } from "../config/values.ts";
import { guessForge, locateRepo, parseRemote, type Remote } from "../operate/remote.ts";
import { projectsOf, type Starter, type StarterForge, starterText } from "../operate/starter.ts";
import { acceptQuietly, offersOf } from "./deployment/acceptance.ts";
import { nameOfRepo } from "./deployment/all.ts";
import { type Environment, tokenVariable } from "./deployment/env.ts";
import { CONFIG_FILE, inspectSources, shortPath } from "./deployment/sources.ts";
import { checkOwners, checkRoutes, forgeRoutes } from "./destinations.ts";
import { listRepositories } from "./forge.ts";

export type InitFlags = Partial<Record<"org" | "forge" | "url" | "token" | "project" | "repo" | "config", string>>;
type InitOptions = InitFlags & { env: Environment; cwd: string; log: Log };

function checked(flag: string, value: string | undefined, schema: z.ZodType<string>): string | undefined {
  const [issue] = schema.optional().safeParse(value).error?.issues ?? [];
  if (!issue) return value;
  const { cause, fix } = explainIssue(issue, flag, value);
  throw new InputError(`${cause} ${fix}`);
}

/** `origin`, or else the first remote. Undefined outside a checkout, and without git. */
async function readRemote(folder: string, env: Environment): Promise<Remote | undefined> {
  const git = (...args: string[]): Promise<string> =>
    promisify(execFile)("git", args, { cwd: folder, env }).then(
      ({ stdout }) => stdout.trim(),
      () => "",
    );
  const names = (await git("remote")).split(/\s+/);
  const name = names.includes("origin") ? "origin" : names[0];
  return name ? parseRemote(await git("remote", "get-url", "--", name)) : undefined;
}

function chooseForge(options: InitOptions, remote: Remote | undefined): (StarterForge & { repo?: string }) | undefined {
  const named = options.forge?.trim().toLowerCase();
  if (named !== undefined && !FORGES.has(named)) {
    throw new InputError(`--forge ${quote(named)} is not a forge. ${chooseFrom(named, SUPPORTED_FORGES)}`);
  }
  const address = checked("--url", options.url, forgeAddress);
  const given = address && splitAddress(address).url;
  // The checkout that one happens to be in says nothing of an organisation on a public site.
  const site = given ?? (options.org !== undefined ? FORGES.get(named ?? "")?.url : undefined) ?? remote?.origin;
  if (site === undefined) return undefined;
  const guess = guessForge(site);
  const forge = named ?? guess.forge;
  if (!named && guess.isGuess) options.log.warn(`${site} is taken for ${forge}. If it is not, pass --forge.`);
  const place = remote && (given || site === remote.origin) ? locateRepo(remote, { forge, url: given }) : { url: site };
  if (!given && remote?.overSsh && guess.isGuess) {
    options.log.warn(
      `The remote uses SSH, so the forge's web address is a guess: ${place.url}. Correct it if need be.`,
    );
  }
  const usual = FORGES.get(forge)?.token ?? `${forge.toUpperCase()}_TOKEN`;
  return { forge, ...place, token: checked("--token", options.token, secretFor("forge")) ?? usual };
}

async function wholeOrganisation(
  org: string,
  forge: StarterForge | undefined,
  { env, log, project }: InitOptions,
): Promise<Starter> {
  const api = forge && FORGES.get(forge.forge)?.api;
  if (project !== undefined)
    throw new InputError("--project names one project, and --org adds many. Leave one of them out.");
  if (!api) throw new InputError(`Say where ${quote(org)} is: pass --forge github, gitlab or codeberg, or --url.`);
  async function secret(name: string): Promise<string> {
    const value = env[tokenVariable(name, env)]?.trim();
    if (!value)
      throw new InputError(`${name} is not set. Export a token that may read ${org}, or name another with --token.`);
    return value;
  }
  const token = tokenVariable(forge.token, env);
  checkOwners({ forge: [token] }, env);
  checkRoutes(forgeRoutes({ ...forge, api, token }), env);
  const found = projectsOf(await listRepositories({ ...forge, api }, org, { secret, clock: systemClock, log }));
  if (found.projects.length === 0) {
    throw new InputError(`The token sees no repository in ${org} with code and issues of its own. Check its rights.`);
  }
  if (found.projects.length > MAX_PROJECTS) {
    throw new InputError(
      `${org} has ${found.projects.length} repositories, and a goblin.toml holds ${MAX_PROJECTS}. Choose a smaller group.`,
    );
  }
  return { forge, ...found };
}

function oneProject(
  forge: (StarterForge & { repo?: string }) | undefined,
  folder: string,
  options: InitOptions,
): Starter {
  const repo = repoName.safeParse(forge?.repo).data;
  if (!repo && (options.forge ?? options.url ?? options.token) !== undefined) {
    throw new InputError(`${folder} has no git remote that names a repository. Add one, or pass --org.`);
  }
  if (!repo) options.log.warn("No git remote names a repository on a forge, so issues will be Markdown files.");
  const name =
    checked("--project", options.project, projectName) ?? (repo ? nameOfRepo(repo) : projectNameFrom(basename(folder)));
  return { forge: repo ? forge : undefined, projects: [{ name, ...(repo && { repo }) }], leftOut: [] };
}

/** Writes a new goblin.toml, and never over another file. */
export async function init(options: InitOptions): Promise<Starter & { file: string }> {
  const { cwd, env, org } = options;
  const path = resolve(cwd, options.config ?? CONFIG_FILE);
  const file = shortPath(path, cwd);
  const taken = new InputError(`${file} exists already, and is left as it is. To write another, pass --config FILE.`);
  if (await lstat(path).catch(() => undefined)) throw taken;
  const folder = resolve(cwd, options.repo ?? ".");
  if (!(await stat(folder).catch(() => undefined))?.isDirectory()) {
    throw new InputError(`${folder} is not a folder. Give --repo the path of a checkout.`);
  }
  const forge = chooseForge(options, await readRemote(folder, env));
  const starter = org === undefined ? oneProject(forge, folder, options) : await wholeOrganisation(org, forge, options);
  await writeFile(path, starterText(starter), { flag: "wx" }).catch((error: unknown) => {
    throw codeOf(error) === "EEXIST"
      ? taken
      : new InputError(`${file} cannot be written (${messageOf(error)}). Choose another place with --config.`);
  });
  acceptQuietly(offersOf(inspectSources({ configFile: path, cwd })), env);
  return { file, ...starter };
}
