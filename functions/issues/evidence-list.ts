import type { Repo } from "../adapters/repo/repo.ts";
import type { Store } from "../adapters/store/store.ts";
import { tryDecodeText } from "../base/text.ts";
import { keys } from "../engine/keys.ts";
import { OPS_PREFIX } from "./findings/verified.ts";

/** One evidence file: Goblin's own from the store, or another tool's from a repository's `evidence/` folder. */
export interface EvidenceItem {
  /** How a citation names it: `evidence/{category}/{name}`, behind `ops:` when it is in the ops repository. */
  ref: string;
  origin: "store" | "repository";
  category: string;
  /** `YYYY-MM-DD` from the file's name. Undefined when the name holds no date. */
  date: string | undefined;
  /** Undefined when the file cannot be read as text. */
  read(): Promise<string | undefined>;
}

const FOLDER = "evidence/";
/** The predictor's own records are not evidence about the project. */
const OWN_CATEGORY = "predictor";
const DATE_IN_NAME = /(?<!\d)(20\d\d)([-_.]?)(0[1-9]|1[0-2])\2(0[1-9]|[12]\d|3[01])(?!\d)/;

/** The project's evidence, newest first. Nothing is read until an item is asked for its text. */
export async function listEvidence(from: {
  store: Store;
  project: string;
  main: Repo;
  ops: Repo | undefined;
}): Promise<EvidenceItem[]> {
  const { store, project, main, ops } = from;
  const items = new Map<string, EvidenceItem>();
  const add = (path: string, source: Pick<EvidenceItem, "origin" | "read">, prefix = ""): void => {
    const [, category, ...rest] = path.split("/");
    if (!category || category === OWN_CATEGORY || rest.length === 0 || !/\.json$/i.test(path)) return;
    if (!items.has(path)) items.set(path, { ref: prefix + path, category, date: dateOf(rest.join("/")), ...source });
  };

  const stored = keys.evidence(project);
  for (const { key } of await store.list(stored)) {
    const read = async (): Promise<string | undefined> => {
      const object = await store.get(key);
      return object && tryDecodeText(object.body);
    };
    add(FOLDER + key.slice(stored.length), { origin: "store", read });
  }
  for (const repo of ops ? [main, ops] : [main]) {
    // Not `files`: a report too large to read still shows that its category is alive.
    for (const path of await repo.paths()) {
      if (!path.startsWith(FOLDER)) continue;
      const read = async (): Promise<string | undefined> => {
        const file = await repo.read(path);
        return file.status === "text" ? file.text : undefined;
      };
      add(path, { origin: "repository", read }, repo === main ? "" : OPS_PREFIX);
    }
  }

  // Without its extension, `2026-12-25` sorts before `2026-12-25-2`, and that before `2026-12-25-10`.
  const { compare } = new Intl.Collator("en", { numeric: true });
  const stem = (item: EvidenceItem): string => item.ref.slice(item.ref.indexOf(FOLDER), -".json".length);
  return [...items.values()].sort((a, b) => compare(b.date ?? "", a.date ?? "") || compare(stem(b), stem(a)));
}

function dateOf(name: string): string | undefined {
  const [, year, , month, day] = DATE_IN_NAME.exec(name) ?? [];
  return year && `${year}-${month}-${day}`;
}
