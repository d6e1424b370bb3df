import { posix } from "node:path";
import type { Repo } from "../../repo/repo.ts";
import { isAboutAnotherRepository } from "./another-repository.ts";
import { byEnding } from "./endings.ts";
import { type Doc, type DocLine, isAboutAnotherTime, livingDocs } from "./living-docs.ts";
import { folderOf, foldersAbove, isExamined, nameOf } from "./paths.ts";

const MAX_MENTIONS = 2000;
const LONGEST_FOLDER = 1024;
const PATH = /^[\w.@-]+(\/[\w.@-]+)*\/?$/;
const NOT_SOURCE =
  /(^|\/)(dist|build|out|target|coverage|node_modules|tmp|temp|logs?|path\/to|your[-_\w]*|my[-_]\w+)(\/|$)/i;
const NOT_A_CLAIM =
  /\b(creat\w+|generat\w+|writes?|written|outputs?|sav(e|es|ed)|cop(y|ies|ied)|your|e\.g|for example|such as|if|optional\w*|never|don'?t|do not|not)\b/i;

export interface Mention {
  doc: string;
  line: string;
  /** From the repository's root. */
  path: string;
  /** How likely a look-up is to show that it once existed: 0 is most likely. */
  rank: number;
}

/** Paths that the docs name and the commit does not hold. Most never existed, so these are only candidates. */
export async function missingMentions(repo: Repo): Promise<Mention[]> {
  const tree = treeOf(await repo.paths());
  const mentions: Mention[] = [];
  for await (const doc of livingDocs(repo)) {
    for (const [index, line] of doc.lines.entries()) {
      const missing = missingIn(line, doc, tree).filter(({ path }) => !NOT_SOURCE.test(path));
      if (missing.length === 0 || isAboutAnotherTime(line)) continue;
      const isElsewhere = isAboutAnotherRepository(doc.lines, index);
      // A link leads into this repository whatever the words beside it say.
      for (const { path, link } of missing.filter(({ link }) => link || !isElsewhere)) {
        const likely = link || (folderOf(path) !== "" && tree.has(folderOf(path)));
        mentions.push({ doc: doc.path, line: line.text, path, rank: (likely ? 0 : 2) + (doc.internal ? 0 : 1) });
      }
    }
    if (mentions.length >= MAX_MENTIONS) return mentions.slice(0, MAX_MENTIONS);
  }
  return mentions;
}

interface Tree {
  has(path: string): boolean;
  /** Some path ends this way, as when a doc leaves out the leading folders. */
  hasEnding(path: string): boolean;
}

function missingIn({ text, fenced }: DocLine, doc: Doc, tree: Tree): { path: string; link: boolean }[] {
  const folder = folderOf(doc.path);
  const linked = fenced ? [] : [...text.replace(/`[^`]*`/g, "").matchAll(/\]\(([^()\s#?]+)(?:[\s#?][^()]*)?\)/g)];
  const links = linked
    .map((match) => match[1] ?? "")
    .filter((target) => isPath(target) && !tree.has(join("", target)) && !tree.has(join(folder, target)))
    // A site generator serves `guide` from `guide.md`, and finds pages and pictures in folders of its own.
    .filter((target) => doc.internal || /^readme/i.test(nameOf(doc.path)) || /\.mdx?$|^\.\.\//.test(target))
    .filter((target) => !tree.has(`${join(folder, target)}.md`))
    .map((target) => ({ path: join(folder, target), link: true }));

  const words = fenced
    ? (/^\s*(?:\$ )?(?:(?:bash|sh|node|python3?|ruby|source) |(?=\.\/))(\S+)/.exec(text)?.slice(1) ?? [])
    : [...text.matchAll(/`([^`]+)`(?!\]\()/g)].map((match) => (match[1] ?? "").replace(/:\d+(-\d+)?$/, ""));
  const spans = (words.length === 0 || NOT_A_CLAIM.test(text.replace(/`[^`]*`/g, " ")) ? [] : words)
    .filter((word) => isPath(word) && /\w\/[\w.]/.test(word) && !word.startsWith("../"))
    .filter(
      (word) => !word.startsWith("@") && (/\.[a-z]\w*$|\/$/.test(word) || tree.hasEnding(folderOf(join("", word)))),
    )
    .map((word) => join("", word))
    // In a manual, a path in a dot folder is the tool's state in the reader's project.
    .filter((path) => (doc.internal || !path.startsWith(".")) && !tree.hasEnding(path))
    .map((path) => {
      const first = path.split("/")[0] ?? "";
      const base = foldersAbove(doc.path).find((above) => tree.has(join(above, first)));
      return { path: join(base ?? "", path), link: false };
    });
  // A line that gives both the old place and the new one records the move.
  const moved = new Set(words.filter((word) => tree.hasEnding(join("", word))).map(nameOf));
  return [...links, ...spans].filter(
    ({ path }) => !path.startsWith("..") && !tree.has(path) && !moved.has(nameOf(path)),
  );
}

function isPath(word: string): boolean {
  return isExamined(word) && PATH.test(word);
}

function join(folder: string, path: string): string {
  return posix.join(folder, path).replace(/\/$/, "");
}

function treeOf(paths: readonly string[]): Tree {
  const files = new Set(paths);
  const folders = new Set(["", "."]);
  for (const path of paths) {
    // No doc that is read can name what lies deeper.
    const top = folderOf(path.slice(0, LONGEST_FOLDER));
    for (let folder = top; !folders.has(folder); folder = folderOf(folder)) folders.add(folder);
  }
  const endingIn = byEnding([...files, ...folders]);
  return {
    // What lies behind a link or in a submodule cannot be seen, so it counts as there.
    has: (path) => files.has(path) || folders.has(path) || foldersAbove(path).some((above) => files.has(above)),
    hasEnding: (path) => endingIn(path).longer.length > 0,
  };
}
