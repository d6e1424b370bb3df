import { readdirSync } from "node:fs";
import { basename, extname, join } from "node:path";
import { codeOf, InputError } from "../../base/errors.ts";
import { type Problem, quote } from "../../base/problem.ts";
import { readToml, type TomlDocument } from "../../base/toml.ts";
import type { Formula, KindSpec } from "./formula.ts";
import { readFormula } from "./read.ts";

const MAX_FORMULAS_PER_FOLDER = 200;

export interface FormulaEntry {
  /** Known even for a broken file, so that it still replaces the shipped formula of that name. */
  name: string;
  file: string;
  /** Undefined when one of the problems is an error. */
  formula: Formula | undefined;
  problems: Problem[];
  /** For one that is not shipped: its file, and the text that was read from it. */
  own?: { path: string; text: string };
}

interface CatalogueOptions {
  shipped: readonly string[];
  own: readonly string[];
  kinds: readonly KindSpec[];
  /** A path as messages give it. */
  show(path: string): string;
}

/** Every formula in these files, by name. One of the user's own replaces a shipped one. */
export function readCatalogue({ shipped, own, kinds, show }: CatalogueOptions): Map<string, FormulaEntry> {
  const read = (path: string): FormulaEntry => formulaEntry(readToml(path, show(path)), kinds);
  const readOwn = (path: string): FormulaEntry => {
    const document = readToml(path, show(path));
    return { ...formulaEntry(document, kinds), own: { path, text: document.text } };
  };
  const owned = new Map<string, FormulaEntry>();
  for (const entry of [...new Set(own)].map(readOwn)) {
    const first = owned.get(entry.name.toLowerCase());
    if (!first) {
      owned.set(entry.name.toLowerCase(), entry);
      continue;
    }
    const cause = `The name ${quote(entry.name)} is taken by ${first.file}.`;
    const fix = "Rename or remove one of them.";
    first.problems.push(...entry.problems, { severity: "error", file: entry.file, line: 1, cause, fix });
    first.formula = undefined;
  }
  const kept = shipped.map(read).filter(({ name }) => !owned.has(name.toLowerCase()));
  return new Map([...kept, ...owned.values()].map((entry) => [entry.name, entry]));
}

export function formulaEntry(document: TomlDocument, kinds: readonly KindSpec[]): FormulaEntry {
  const { file, text, problems } = document;
  const formula = readFormula(document, kinds);
  const name =
    formula?.name ??
    /^[ \t]*(?:name|formula)[ \t]*=[ \t]*["']([\w-]+)["']/m.exec(text)?.[1] ??
    basename(file, extname(file));
  return { name, file, formula, problems };
}

/** The TOML files directly in a folder, apart from hidden ones (editors' locks) and goblin.toml. */
export function formulaFiles(folder: string): string[] {
  let names: string[];
  try {
    names = readdirSync(folder);
  } catch (error) {
    const reason = codeOf(error) === "ENOENT" ? "does not exist" : `cannot be read (${codeOf(error)})`;
    throw new InputError(`The formula folder ${folder} ${reason}.`, { cause: error });
  }
  const files = names.filter((name) => /^[^.].*\.toml$/i.test(name) && name.toLowerCase() !== "goblin.toml");
  if (files.length > MAX_FORMULAS_PER_FOLDER) {
    throw new InputError(`The folder ${folder} has more than ${MAX_FORMULAS_PER_FOLDER} formulas.`);
  }
  return files.sort().map((name) => join(folder, name));
}
