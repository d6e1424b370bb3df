import type { Repo } from "../../repo/repo.ts";
import { withheldUnread } from "../../repo/withheld.ts";

/** Each is a request to the forge, out of an allowance that the model and the gate need too. */
const MAX_LEFT_OUT = 30;

/** Empty for a file that is missing. Undefined for one that was not read, which may say anything. */
export async function textOf(repo: Repo, path: string): Promise<string | undefined> {
  const file = await repo.read(path);
  if (file.status === "withheld") return undefined;
  return file.status === "text" ? file.text : "";
}

export function pathsWhere(repo: Repo, wanted: (path: string) => boolean): string[] {
  return repo.files.filter((file) => wanted(file.path)).map((file) => file.path);
}

/** The files that `pathsWhere` cannot list and that may be readable, as those marked `export-ignore` are. */
export async function leftOutWhere(repo: Repo, wanted: (path: string) => boolean): Promise<string[]> {
  const listed = new Set(pathsWhere(repo, wanted));
  return (await repo.paths()).filter((path) => wanted(path) && !listed.has(path) && !withheldUnread(path));
}

/** Both kinds. Undefined when too many are left out to read them all. */
export async function allPathsWhere(repo: Repo, wanted: (path: string) => boolean): Promise<string[] | undefined> {
  const leftOut = await leftOutWhere(repo, wanted);
  return leftOut.length > MAX_LEFT_OUT ? undefined : [...pathsWhere(repo, wanted), ...leftOut].sort();
}

export function escapePattern(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
