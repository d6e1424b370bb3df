import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { LAZY_LISTS } from "../../scripts/build/lazy-imports.ts";
import { PROJECT, ROOT } from "./installed.ts";

type Family = "command" | "aws";

const RECORDS = join(PROJECT, "loaded");

/** The Node option with which a bundle's process notes what it loaded. */
export const recordLoads = (family: Family, records = RECORDS) =>
  `--import=${new URL(`record-loads.mjs?into=${encodeURIComponent(join(records, family))}`, import.meta.url)}`;

export const forgetLoads = () => rmSync(RECORDS, { recursive: true, force: true });

/** Shared code names these, but they serve only a folder on this machine, `init --org`, or a score that asks a market. */
const UNREACHABLE_ON_AWS =
  /^aws: functions\/(?:forge\/folder\/tracker|repo\/(?:local|copy)|logs\/folder|forge\/\w+\/organisation|wiring\/score\/markets)\.ts$/;

const filesIn = (folder: string) => (existsSync(folder) ? readdirSync(folder) : []);

/** The lazy imports that no recorded process has loaded. */
export function neverLoaded({ lists = join(ROOT, "dist", LAZY_LISTS), records = RECORDS } = {}) {
  return (["command", "aws"] as const).flatMap((family) => {
    const folder = join(records, family);
    const loaded = new Set(filesIn(folder).flatMap((name) => readFileSync(join(folder, name), "utf8").split("\n")));
    const chunks = readdirSync(lists)
      .filter((name) => name.endsWith(".json") && (name === "command.json") === (family === "command"))
      .flatMap((name) => Object.entries<string>(JSON.parse(readFileSync(join(lists, name), "utf8"))));
    const sources = new Set(chunks.map(([source]) => source));
    for (const [source, chunk] of chunks) if (loaded.has(chunk)) sources.delete(source);
    return [...sources]
      .sort()
      .map((source) => `${family}: ${source}`)
      .filter((name) => !UNREACHABLE_ON_AWS.test(name));
  });
}

/** After the whole suite. A module can work from source and not from a bundle, so each must have run from one. */
export function checkLoads(places: Parameters<typeof neverLoaded>[0] = {}) {
  const missed = neverLoaded(places);
  if (missed.length === 0) return;
  throw new Error(
    `No test loaded these lazy imports from a bundle. Use each in test/e2e/bundles.test.ts.\n${missed.join("\n")}`,
  );
}
