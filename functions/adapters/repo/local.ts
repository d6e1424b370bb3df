import { existsSync } from "node:fs";
import { realpath, stat } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import { codeOf, InputError, messageOf } from "../../base/errors.ts";
import { type Checkout, checkoutSource, hasFolder, tipOf } from "./checkout.ts";
import { folderSource } from "./folder.ts";
import { Git } from "./git.ts";
import type { RepoSource } from "./repo.ts";

interface LocalSourceOptions {
  folder: string;
  /** HEAD by default. A plain folder has no branches, and ignores it. */
  branch?: string | undefined;
  scratchFolder: string;
}

/** A git checkout, a committed folder inside one, or a plain folder. */
export async function localSource({ folder, branch, scratchFolder }: LocalSourceOptions): Promise<RepoSource> {
  const real = await realFolder(folder);
  const checkout = await checkoutOf(real, branch);
  return checkout ? checkoutSource(checkout, scratchFolder) : folderSource(real, scratchFolder);
}

export async function realFolder(folder: string): Promise<string> {
  let fault = "is a file";
  try {
    if ((await stat(folder)).isDirectory()) return await realpath(folder);
  } catch (error) {
    fault = codeOf(error) === "ENOENT" ? "does not exist" : `cannot be read (${messageOf(error)})`;
  }
  throw new InputError(`The repository ${folder} ${fault}. Point --repo or PROJECT_REPO_ROOT at the project's folder.`);
}

export async function checkoutOf(folder: string, branch: string | undefined): Promise<Checkout | undefined> {
  const isBare = ["HEAD", "objects", "refs"].every((name) => existsSync(join(folder, name)));
  if (isBare) return { git: await Git.open(folder, folder), prefix: "", branch };
  let root = folder;
  while (!existsSync(join(root, ".git"))) {
    if (root === dirname(root)) return undefined;
    root = dirname(root);
  }
  const git = await Git.open(root);
  if (root === folder) return { git, prefix: "", branch };
  const checkout = { git, prefix: `${relative(root, folder).replaceAll(sep, "/")}/`, branch };
  const commit = (await tipOf(git, branch)) ?? (await tipOf(git));
  return commit && (await hasFolder(checkout, commit)) ? checkout : undefined;
}
