import { existsSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative } from "node:path";
import { InputError, messageOf } from "../base/errors.ts";
import { shortHash } from "../base/hash.ts";
import { listNames } from "../base/problem.ts";
import type { Environment } from "./environment.ts";
import { configPowers, formulaPowers, isInside, linksOut, spendingPowers } from "./powers.ts";
import { checkoutAround, isOwnFile, stagedText } from "./provenance.ts";
import type { ConfigSources } from "./sources.ts";

/** A file, or a link, as the user accepts it: in this place, with this content. */
export interface FileToAccept {
  path: string;
  /** A file's text, or where a link leads. */
  content: string;
  isLink: boolean;
  /** What it would have Goblin do. */
  powers: string[];
}

/** How much of goblin.toml a command uses. */
export type Reliance = "all" | "spending";

const SHA256_LENGTH = 64;

/** What needs accepting, unless it is the user's own. A harmless file is not among them. */
export function filesToAccept(sources: ConfigSources, reliance: Reliance = "all"): FileToAccept[] {
  const { config, configText, configPath, catalogue } = sources;
  if (configText === undefined) return [];
  const folder = realpathSync(sources.folder);
  const powers = reliance === "all" ? configPowers(sources, folder) : spendingPowers(config);
  const main = { path: join(folder, basename(configPath)), content: configText, isLink: false, powers };
  const files = powers.length > 0 ? [main] : [];
  if (reliance === "spending") return files;
  for (const { own, formula } of catalogue.values()) {
    if (!own || !formula) continue;
    const path = join(folder, relative(sources.folder, own.path));
    files.push({ path, content: own.text, isLink: false, powers: formulaPowers(formula, sources.kinds) });
  }
  for (const { path, target } of linksOut(config, folder)) {
    files.push({ path, content: target, isLink: true, powers: [`Read the folder ${JSON.stringify(target)}`] });
  }
  return files;
}

function recordFolder({ XDG_STATE_HOME, HOME, LOCALAPPDATA }: Environment): string | undefined {
  const base = [XDG_STATE_HOME, HOME && join(HOME, ".local", "state"), LOCALAPPDATA].find(
    (folder) => folder && isAbsolute(folder),
  );
  return base && join(base, "goblin", "accepted");
}

function recordName({ path, content }: Pick<FileToAccept, "path" | "content">): string {
  return `${shortHash(`${path}\0${content}`, SHA256_LENGTH)}.json`;
}

function isRecorded(file: Pick<FileToAccept, "path" | "content">, env: Environment): boolean {
  const folder = recordFolder(env);
  if (!folder || !existsSync(join(folder, recordName(file)))) return false;
  const record = realpathSync(join(folder, recordName(file)));
  // Some CI jobs and containers have their home folder in the checkout, where a commit could put a record.
  const reach = checkoutAround(dirname(file.path)) ?? dirname(file.path);
  return !isInside(reach, record) || isOwnFile(record);
}

/** Remembers the files for this user, outside any checkout and state folder. */
export function accept(files: readonly FileToAccept[], env: Environment): void {
  const folder = recordFolder(env);
  const instead = "To use the file without a record, pass --config goblin.toml.";
  if (!folder)
    throw new InputError(`Goblin keeps what you accept in your home folder, and HOME is not set. ${instead}`);
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    for (const file of files) {
      writeFileSync(join(folder, recordName(file)), `${JSON.stringify({ schemaVersion: 1, path: file.path })}\n`);
    }
  } catch (error) {
    throw new InputError(`What you accept cannot be kept in ${folder} (${messageOf(error)}). ${instead}`);
  }
}

/** For what the user wrote or named. It may be used either way: the record saves a question once it is committed. */
export function acceptQuietly(files: readonly FileToAccept[], env: Environment): void {
  try {
    const fresh = files.filter((file) => !isRecorded(file, env));
    if (fresh.length > 0) accept(fresh, env);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
  }
}

/** Written here from nothing, or edited here from a version that was accepted. */
function isUsersWork({ path, isLink }: FileToAccept, env: Environment): boolean {
  if (isLink) return false;
  if (isOwnFile(path)) return true;
  const content = stagedText(path);
  return content !== undefined && isRecorded({ path, content }, env);
}

/** The files that the user has neither accepted nor written. */
export function unaccepted(files: readonly FileToAccept[], env: Environment): FileToAccept[] {
  const fresh = files.filter((file) => !isRecorded(file, env));
  const own = fresh.filter((file) => isUsersWork(file, env));
  acceptQuietly(own, env);
  return fresh.filter((file) => !own.includes(file));
}

export function refusal(files: readonly FileToAccept[], folder: string): InputError {
  const names = listNames(files.map(({ path }) => relative(realpathSync(folder), path)));
  const [it, is] = files.length === 1 ? ["it", "it is"] : ["them", "they are"];
  return new InputError(
    `${names} may have come with a clone or a download, and you have not accepted ${it} as ${is} now. ` +
      `Such a file gets no secret and runs no command. Read ${it}, then run "goblin accept" or pass --config goblin.toml.`,
  );
}
