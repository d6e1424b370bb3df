import { Pack } from "../../functions/adapters/repo/pack.ts";
import { packedRepo } from "../../functions/adapters/repo/packed-repo.ts";
import { readInventory } from "../../functions/features/dependencies/lock-files.ts";
import { passageOf } from "../../functions/features/dependencies/locked.ts";
import { findLeads } from "../../functions/features/leads/index.ts";

export type Texts = Record<string, string>;

export const times = (count: number, make: (nth: number) => string) =>
  Array.from({ length: count }, (_, nth) => make(nth)).join("");

export const filesOf = (count: number, path: (nth: number) => string, text: string): Texts =>
  Object.fromEntries(Array.from({ length: count }, (_, nth) => [path(nth), text]));

/** As pnpm 9 writes it, about 400 bytes a package. The first half is what production needs. */
export function pnpmLock(count: number): string {
  const id = (nth: number) => `'@shop/package-${nth}@1.0.0'`;
  const need = (nth: number) => `      '@shop/package-${nth}': 1.0.0\n`;
  const half = count / 2;
  return [
    "lockfileVersion: '9.0'\n\nimporters:\n\n  .:\n    dependencies:\n",
    times(
      half / 10,
      (nth) => `      '@shop/package-${nth * 10}':\n        specifier: ^1.0.0\n        version: 1.0.0\n`,
    ),
    "\npackages:\n\n",
    times(
      count,
      (nth) =>
        `  ${id(nth)}:\n    resolution: {integrity: sha512-${"a".repeat(86)}==}\n    engines: {node: '>=18'}\n\n`,
    ),
    "snapshots:\n\n",
    times(count, (nth) => `  ${id(nth)}:\n    dependencies:\n${times(4, (step) => need((nth + step + 1) % half))}\n`),
  ].join("");
}

/** What is made of some lock files, such as `2 packages`, and then each gap. */
export async function lockedIn(files: Texts): Promise<string> {
  const { dependencies, gaps } = await readInventory({
    paths: async () => Object.keys(files),
    read: async (path) => ({ status: "text", text: files[path] ?? "" }),
  });
  const [first] = dependencies;
  if (first && !passageOf(files[first.lockFile] ?? "", first)) gaps.push("The first has no passage.");
  return [`${dependencies.length} packages`, ...gaps].join(". ");
}

/** The keys of a project's leads. Every path has a history, in which it was removed. */
export async function leadsIn(files: Texts, scratch: string): Promise<string[]> {
  const repo = await Pack.build(scratch, async (pack) => {
    for (const [path, text] of Object.entries(files)) pack.add(path, Buffer.from(text));
    return packedRepo({ commit: "c", pack });
  });
  const removal = { sha: "a".repeat(40), date: "2026-01-01T00:00:00Z", author: "a", message: "Remove it" };
  const log = { list: async () => [removal], get: async () => undefined };
  const tree = files["prerequisite-tree.md"];
  const documents = tree ? [{ role: "tree" as const, ref: "prerequisite-tree.md", text: tree }] : [];
  const none = { issues: [], watches: [], evidence: [], wasRaised: async () => false };
  const leads = await findLeads({ repo, log, documents, ...none, now: new Date("2026-12-25") }).finally(() =>
    repo.close(),
  );
  return leads.map(({ key }) => key);
}

export const workflow = (...commands: string[]): Texts => ({
  ".github/workflows/ci.yml": `on: push\njobs:\n${commands.map((command) => `  - run: ${command}\n`).join("")}`,
});
