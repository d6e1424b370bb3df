import type * as z from "zod";
import { chooseFrom, explainIssue, type Fault, type KeyPath, type Problem, quote } from "./problem.ts";

/** `explain` is not called once the file has more problems than are listed. */
export type ReportFault = (severity: Problem["severity"], path: KeyPath, explain: () => Fault) => void;

interface ReadOptions {
  unknownKeys: Problem["severity"];
  /** Keys that the caller reads itself. */
  nested?: readonly string[];
}

/** One table of a TOML file. It is read key by key, so that one fault does not hide the others. */
export class TomlTable {
  readonly data: Readonly<Record<string, unknown>>;
  readonly #path: KeyPath;
  readonly #report: ReportFault;

  constructor(data: Record<string, unknown>, path: KeyPath, report: ReportFault) {
    this.data = data;
    this.#path = path;
    this.#report = report;
  }

  error(at: KeyPath, fault: Fault): void {
    this.#report("error", [...this.#path, ...at], () => fault);
  }

  warn(at: KeyPath, fault: Fault): void {
    this.#report("warning", [...this.#path, ...at], () => fault);
  }

  has(...path: KeyPath): boolean {
    return valueAt(this.data, path) !== undefined;
  }

  /** The values that fit `schema`. The others are reported and left out. */
  read<Schema extends z.ZodObject>(
    schema: Schema,
    { unknownKeys, nested = [] }: ReadOptions,
  ): Partial<z.output<Schema>> {
    const known = [...Object.keys(schema.shape), ...nested];
    for (const key of Object.keys(this.data).filter((key) => !known.includes(key))) {
      const explain = (): Fault => ({ cause: `Unknown key ${quote(key)}.`, fix: chooseFrom(key, known) });
      this.#report(unknownKeys, [...this.#path, key], explain);
    }
    const values = Object.entries(schema.shape).map(([key, field]) => [key, this.value(key, field)]);
    return Object.fromEntries(values.filter(([, value]) => value !== undefined));
  }

  value<T>(key: string, schema: z.ZodType<T>): T | undefined {
    const result = schema.safeParse(valueAt(this.data, [key]));
    for (const issue of result.error?.issues ?? []) {
      const path = [key, ...issue.path.filter((part) => typeof part !== "symbol")];
      this.error(path, explainIssue(issue, path.join("."), valueAt(this.data, path)));
    }
    return result.data;
  }

  table(key: string): TomlTable | undefined {
    const value = valueAt(this.data, [key]);
    if (isTable(value)) return new TomlTable(value, [...this.#path, key], this.#report);
    if (value !== undefined) {
      const header = [...this.#path, key].filter((part) => typeof part === "string").join(".");
      this.error([key], {
        cause: `${quote(key)} must be a table.`,
        fix: `Write its keys under ${quote(`[${header}]`)}.`,
      });
    }
    return undefined;
  }

  /** The tables `[key.NAME]`, by name. */
  tables(key: string, limit: number): Map<string, TomlTable> {
    const parent = this.table(key);
    const names = Object.keys(parent?.data ?? {});
    const tables = new Map<string, TomlTable>();
    for (const name of this.#upToLimit(key, names, limit)) {
      const table = parent?.table(name);
      if (table) tables.set(name, table);
    }
    return tables;
  }

  /** The tables `[[key]]`. */
  list(key: string, limit: number): TomlTable[] {
    const items = valueAt(this.data, [key]) ?? [];
    if (Array.isArray(items) && items.every(isTable)) {
      const within = this.#upToLimit(key, items, limit);
      return within.map((item, index) => new TomlTable(item, [...this.#path, key, index], this.#report));
    }
    this.error([key], { cause: `${quote(key)} must be a list of tables.`, fix: `Start each one with [[${key}]].` });
    return [];
  }

  #upToLimit<T>(key: string, items: T[], limit: number): T[] {
    if (items.length <= limit) return items;
    this.error([key], { cause: `${quote(key)} has ${items.length} entries.`, fix: `Use at most ${limit}.` });
    return items.slice(0, limit);
  }
}

export function valueAt(data: unknown, path: KeyPath): unknown {
  return path.reduce<unknown>(
    (value, key) =>
      typeof value === "object" && value !== null && Object.hasOwn(value, key) ? Reflect.get(value, key) : undefined,
    data,
  );
}

function isTable(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);
}
