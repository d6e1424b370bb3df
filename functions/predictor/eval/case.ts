import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { z } from "zod";
import { InputError } from "../../base/errors.ts";
import { warningsOrThrow } from "../../base/problem.ts";
import { readToml } from "../../base/toml.ts";
import { cleanPath } from "../../repo/match.ts";

export const MAX_CASES = 500;

const pathSchema = z
  .string()
  .refine(
    (path) => path !== "" && cleanPath(path) === path && !/(^|\/)\.git(\/|$)/i.test(path),
    "use a plain path inside the project",
  );

/** A path's text, or false to remove the file. */
const overlaySchema = z.record(pathSchema, z.union([z.string(), z.literal(false)]));

const placeSchema = z.strictObject({ file: pathSchema, quote: z.string().min(1).optional() });

const DAY_FORM = "write it as year-month-day, like 2026-12-31";

/** TOML has a time with no day too, which its parser gives as a date in the year 0. */
const daySchema = z
  .union([z.date(), z.iso.date(DAY_FORM), z.iso.datetime({ offset: true, error: DAY_FORM })], DAY_FORM)
  .transform((day) => new Date(day))
  .refine((day) => day.getUTCFullYear() > 0, DAY_FORM);

export const caseSchema = z.object({
  weakness: z.string().min(1),
  kind: z.enum(["challenge", "gap", "risk"]).optional(),
  places: z.array(placeSchema).min(1),
  today: daySchema.optional(),
  folder: z.string().optional(),
  files: overlaySchema.default({}),
  healthy: overlaySchema.refine((files) => Object.keys(files).length > 0, "give the files that remove the weakness"),
});

/** A project with one known weakness, and the files that turn it into its healthy twin. */
export interface EvalCase extends z.infer<typeof caseSchema> {
  name: string;
  path: string;
}

function readCase(path: string): EvalCase {
  const { root, problems } = readToml(path);
  const values = root?.read(caseSchema, { unknownKeys: "error" });
  const folder = values?.folder === undefined ? undefined : resolve(dirname(path), values.folder);
  if (folder && !statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    root?.error(["folder"], { cause: `${folder} is not a folder.`, fix: "Give its path from this file." });
  } else if (folder && !relative(folder, path).startsWith("..")) {
    root?.error(["folder"], { cause: "The project holds this file, and so its own answer.", fix: "Move one of them." });
  }
  warningsOrThrow(problems);
  return { ...caseSchema.parse(values), folder, name: basename(path).replace(/\.toml$/i, ""), path };
}

/** Every `.toml` file of a folder, or the one file named. */
export function readCases(path: string): EvalCase[] {
  if (!existsSync(path))
    throw new InputError(`There is no ${path}. Name a folder of cases, or leave it out for the packaged suite.`);
  if (!statSync(path).isDirectory()) return [readCase(path)];
  const names = readdirSync(path).filter((name) => /^(?!\.|goblin\.toml$).*\.toml$/i.test(name));
  if (names.length === 0) throw new InputError(`${path} has no cases. Each is a .toml file: see docs/eval.md.`);
  if (names.length > MAX_CASES) throw new InputError(`${path} has more than ${MAX_CASES} cases. Split it.`);
  return names.sort().map((name) => readCase(join(path, name)));
}
