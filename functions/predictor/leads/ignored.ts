import { posix } from "node:path";
import ignore from "ignore";
import type { Repo } from "../../repo/repo.ts";
import { foldersAbove } from "./paths.ts";
import { textOf } from "./read.ts";

// Each rule becomes an expression that backtracks once for every `**`, and that cannot be compiled when it is long.
const MAX_IGNORE_RULES = 5000;
const MAX_IGNORE_RULE_LENGTH = 300;
const MAX_GLOBSTARS = 3;

/** Whether git ignores a path, or may: rules that are unread or past the limits count as ignoring all under them. */
export function ignoredIn(repo: Repo): (path: string) => Promise<boolean> {
  const byFolder = new Map<string, ignore.Ignore>();
  let room = MAX_IGNORE_RULES;

  async function rulesOf(folder: string): Promise<ignore.Ignore> {
    const text = room < 0 ? undefined : await textOf(repo, posix.join(folder, ".gitignore"));
    if (text === undefined) return ignore().add("*");
    const rules = text.split("\n").filter((line) => line !== "" && !line.startsWith("#"));
    room -= rules.length;
    const isTame = (rule: string): boolean =>
      rule.length <= MAX_IGNORE_RULE_LENGTH && rule.split("**").length - 1 <= MAX_GLOBSTARS;
    return ignore().add(room >= 0 && rules.every(isTame) ? rules : "*");
  }

  return async (path) => {
    for (const folder of foldersAbove(path)) {
      const rules = byFolder.get(folder) ?? (await rulesOf(folder));
      byFolder.set(folder, rules);
      const inside = folder === "" ? path : path.slice(folder.length + 1);
      if (!ignore.isPathValid(inside) || rules.ignores(inside) || rules.ignores(`${inside}/`)) return true;
    }
    return false;
  };
}
