import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { FILE_LIMITS, LOG_HEAD_BYTES, LOG_TAIL_BYTES } from "../../functions/adapters/sandbox/job.ts";
import { DAY, MINUTE, SECOND } from "../../functions/base/clock.ts";
import { ROOT } from "../support/command.ts";

const read = (path: string) => readFileSync(join(ROOT, path), "utf8");

// Read from the source, since importing every module would take longer than all else here.
const CONSTANTS = ["functions", "infra"]
  .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true }).map((name) => `${folder}/${name}`))
  .filter((path) => path.endsWith(".ts"))
  .flatMap((path) =>
    Array.from(read(path).matchAll(/^(export )?const ([A-Z_]+) = (\d.*);$/gm), ([, exported, name, sum]) => {
      return { path, exported, name, sum };
    }),
  );

const SIZES = { KB: 1000, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 };
const TIMES = { s: SECOND, minutes: MINUTE, hours: 60 * MINUTE, days: DAY };
const TIME_IN_NAME = { SECONDS: SECOND, MINUTES: MINUTE, HOURS: 60 * MINUTE, DAYS: DAY };

/** `4 MiB<!-- MAX_FILE_BYTES -->`. A name that two files use has a folder or a file before it. */
const STATED = Array.from(
  read("docs/limits.md").matchAll(/(\d[\d,]*)(?: (\w+))?<!-- (?:([\w-]+)\/)?(\w+) -->/g),
  ([, digits, unit, place, name]) => {
    const scale = unit in TIMES ? TIMES[unit] / (TIME_IN_NAME[name.split("_").at(-1)] ?? 1) : (SIZES[unit] ?? 1);
    const named = CONSTANTS.filter((it) => it.name === name && (!place || it.path.split(/[/.]/).includes(place)));
    return { name, named, value: Number(digits.replaceAll(",", "")) * scale };
  },
);

test("every value in docs/limits.md is that of the one constant it names", () => {
  expect(STATED).toHaveLength(read("docs/limits.md").split("<!--").length - 1);
  const scope = { SECOND, MINUTE, DAY, MB: SIZES.MiB };
  expect(STATED.map(({ name, named }) => [name, named.map(({ sum }) => runInNewContext(sum, scope))])).toEqual(
    STATED.map(({ name, value }) => [name, [value]]),
  );
});

/** Those that shorten a display or size a request, and so leave nothing undone. An exported one is never excused. */
const UNMET = {
  "base/http": ["MAX_REFUSAL_BYTES"],
  "cli/doctor": ["MAX_LISTED", "MAX_NAMED"],
  "cli/run-view": ["MAX_PLACES"],
  "forge/github": ["MAX_LABEL_DESCRIPTION_LENGTH", "MAX_REMEMBERED_PAGES"],
  "predictor/dependencies": ["MAX_QUOTE_LINES", "MAX_QUOTE_LENGTH", "MAX_SUMMARY_LENGTH"],
  "predictor/leads": ["MAX_QUOTED_LINE", "MAX_NAMED", "MAX_SLUG", "MAX_OLD_TITLE", "MAX_CITED_TESTS", "MAX_DESCRIBED"],
  "research/web": ["MAX_REQUESTS"],
  "sandbox/codebuild": ["MAX_PAGES"],
  "wiring/aws": ["MAX_QUERIES"],
};

test("no limit is missing from it, exported or not", () => {
  const isUnmet = ({ path, name }) =>
    Object.entries(UNMET).some(([place, names]) => path.includes(place) && names.includes(name));
  const limits = CONSTANTS.filter((it) => /^(?:MAX|MOST)_/.test(it.name) && (it.exported || !isUnmet(it)));
  const missing = limits.filter((it) => !STATED.some(({ named }) => named.includes(it)));
  expect(limits).not.toEqual([]);
  expect(missing).toEqual([]);
});

test("the sandbox's limits, which are not plain numbers, are stated too", () => {
  const page = read("docs/limits.md");
  expect(page).toContain(`The first ${LOG_HEAD_BYTES / SIZES.KiB} KiB and the last ${LOG_TAIL_BYTES / SIZES.KiB} KiB`);
  for (const [role, { files, bytes }] of Object.entries(FILE_LIMITS)) {
    expect(page).toContain(`${role.slice(1)}s | ${files.toLocaleString("en-US")} files, ${bytes / SIZES.MiB} MiB`);
  }
});
