import { z } from "zod";
import { defineTool, type Tool } from "../../agent/tool.ts";
import { InputError } from "../../base/errors.ts";
import { clip, plural } from "../../base/text.ts";
import { cleanPath, pathMatcher } from "../../repo/match.ts";
import { locateRef, type Sources } from "../sources.ts";
import { fromLine, page } from "./page.ts";

const MOST_PATHS = 400;
const MOST_MATCHES = 50;
const MOST_UNSEARCHED = 3;
const LONGEST_MATCH = 300;

/** The files and folders directly under `folder`, each folder with how many files it holds. */
export function outline(paths: readonly string[], folder = ""): string[] {
  const counts = new Map<string, number>();
  for (const path of paths) {
    const slash = path.indexOf("/", folder.length + 1);
    const name = slash < 0 ? path : path.slice(0, slash + 1);
    counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  return [...counts].map(([name, count]) => (name.endsWith("/") ? `${name} (${plural(count, "file")})` : name));
}

export function fileTools(sources: Sources): Tool[] {
  const { redactor } = sources;
  const ops = sources.ops ? " Put ops: before a path in the operations repository." : "";
  const under = z.string().optional().describe("A folder, file or glob such as src/**/*.ts. Everything by default.");

  const list = defineTool({
    name: "list_files",
    description: `List paths at the pinned commit. A large folder is shown one level deep.${ops}`,
    input: z.object({ path: under, from: fromLine }),
    async run({ path: ref = "", from }) {
      const { repo, path, prefix } = locateRef(sources, ref);
      const paths = (await repo.paths()).filter(pathMatcher(path));
      const [closed] = repo.unlisted(path);
      const note = closed === undefined ? "" : `\n[The files in ${prefix}${closed} are not known, so any may exist.]`;
      if (paths.length === 0) return `Nothing matches ${ref}.${note}`;
      const isFolder = !/[*?{]/.test(path);
      const names = isFolder && paths.length > MOST_PATHS ? outline(paths, cleanPath(path)) : paths;
      const refs = names.map((name) => prefix + name);
      return page(refs, { from }) + note;
    },
  });

  const read = defineTool({
    name: "read_file",
    description: "Read a file at the pinned commit. Each line follows its number and a tab, which are not part of it.",
    input: z.object({ path: z.string(), from: fromLine }),
    async run({ path: ref, from }) {
      const { repo, path } = locateRef(sources, ref);
      const file = await repo.read(path);
      if (file.status === "missing")
        throw new InputError(`There is no file ${ref}. Use list_files to see what exists.`);
      if (file.status === "withheld") throw new InputError(`${ref} exists but is never read: ${file.reason}.`);
      // Redacted whole, since a page could begin in the middle of a key.
      const text = redactor.redact(file.text).replace(/\n$/, "");
      return text === "" ? "The file is empty." : page(text.split("\n"), { from, numbered: true });
    },
  });

  const search = defineTool({
    name: "search_files",
    description:
      "Find the lines that match a regular expression (RE2: no look-around or back-references). Secrets are redacted first.",
    input: z.object({ pattern: z.string().min(1), path: under, ignore_case: z.boolean().optional() }),
    async run({ pattern, path: ref = "", ignore_case: ignoreCase }) {
      const { repo, path, prefix } = locateRef(sources, ref);
      const result = await repo.search({ pattern, under: path, ignoreCase, limit: MOST_MATCHES, redactor });
      const lines = result.matches.map(
        (match) => `${prefix}${match.path}:${match.line}: ${clip(match.text.trim(), LONGEST_MATCH)}`,
      );
      if (lines.length === 0) lines.push(`No match in ${plural(result.filesSearched, "file")}.`);
      if (result.truncated) lines.push(`[Cut after ${MOST_MATCHES} matches. Narrow the pattern or the path.]`);
      const { unsearched } = result;
      if (unsearched.length > 0) {
        const named = unsearched.slice(0, MOST_UNSEARCHED).map((each) => prefix + each);
        lines.push(
          `[${plural(unsearched.length, "file")} could not be searched, such as ${named.join(", ")}. ` +
            "Only a path that leaves them out can show that something is absent.]",
        );
      }
      return lines.join("\n");
    },
  });

  return [list, read, search];
}
