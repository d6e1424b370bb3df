import pMap from "p-map";
import type { PackageVersion, VulnerabilityDatabase } from "../../agent/research/osv.ts";
import { type Advisory, SEVERITIES } from "../../agent/research/osv-record.ts";
import { groupBy } from "../../base/lists.ts";
import type { Dependency } from "./lock-files.ts";
import { pypiName } from "./python.ts";

const MAX_RELEASES = 20_000;
/** Each takes a request of its own. */
export const MAX_ADVISORIES = 400;
const REQUESTS_AT_ONCE = 10;

/** A locked release that has advisories. */
export interface Exposure {
  /** Where it is locked, production first. */
  places: [Dependency, ...Dependency[]];
  /** Worst first, each flaw once, with the first later release that mends it. */
  flaws: { advisory: Advisory; fixedIn: string | undefined }[];
}

/** Worst first; among equals, what production needs. `gaps` says what a limit left out. */
export async function findExposures(
  dependencies: Dependency[],
  database: VulnerabilityDatabase,
  signal: AbortSignal,
): Promise<{ exposures: Exposure[]; checked: number; gaps: string[] }> {
  const devLast = dependencies.toSorted((a, b) => Number(a.dev === true) - Number(b.dev === true));
  const all = [...groupBy(devLast, ({ ecosystem, name, version }) => `${ecosystem} ${name} ${version}`).values()];
  const releases = all.slice(0, MAX_RELEASES);
  const packages = releases.map(([first]) => first);
  const ids = await database.affecting(packages, signal);
  const wanted = inTurns(ids);
  const fetched = await pMap(wanted.slice(0, MAX_ADVISORIES), (id) => database.advisory(id, signal), {
    concurrency: REQUESTS_AT_ONCE,
  });
  const advisories = new Map(fetched.map((advisory, index) => [wanted[index], advisory]));
  const exposures = releases
    .map((places, index) => {
      const own = (ids[index] ?? []).flatMap((id) => advisories.get(id) ?? []);
      return { places, flaws: distinct(own).map((advisory) => ({ advisory, fixedIn: fixOf(advisory, places[0]) })) };
    })
    .filter(({ flaws }) => flaws.length > 0)
    .sort((a, b) => rank(a.flaws[0]?.advisory) - rank(b.flaws[0]?.advisory));

  const gaps: string[] = [];
  if (all.length > releases.length) gaps.push(`${all.length - releases.length} more packages were not checked.`);
  if (wanted.length > fetched.length) {
    gaps.push(`${wanted.length - fetched.length} more advisories were not fetched, and may be worse.`);
  }
  return { exposures, checked: releases.length, gaps };
}

/** Every package's first id, then every second one, so that one package with hundreds cannot crowd out the rest. */
function inTurns(ids: string[][]): string[] {
  const numbered = ids.flatMap((own) => own.toSorted().map((id, turn) => ({ id, turn })));
  return [...new Set(numbered.sort((a, b) => a.turn - b.turn).map(({ id }) => id))];
}

/** Several databases publish the same flaw. A rated record of it is kept before an unrated one. */
function distinct(advisories: Advisory[]): Advisory[] {
  const seen = new Set<string>();
  const isUnrated = (advisory: Advisory): number => Number(advisory.severity === "unrated");
  return advisories
    .filter(({ withdrawn }) => !withdrawn)
    .sort((a, b) => isUnrated(a) - isUnrated(b) || rank(a) - rank(b))
    .filter(({ id, aliases }) => {
      const isNew = ![id, ...aliases].some((name) => seen.has(name));
      for (const name of [id, ...aliases]) seen.add(name);
      return isNew;
    })
    .sort((a, b) => rank(a) - rank(b));
}

function rank(advisory: Advisory | undefined): number {
  return SEVERITIES.indexOf(advisory?.severity ?? "unrated");
}

function fixOf(advisory: Advisory, { ecosystem, name, version }: PackageVersion): string | undefined {
  const spelling = (written: string): string => (ecosystem === "PyPI" ? pypiName(written) : written.toLowerCase());
  return advisory.fixes
    .filter((fix) => fix.ecosystem === ecosystem && spelling(fix.name) === spelling(name))
    .map((fix) => fix.version)
    .sort(compareVersions)
    .find((fixed) => compareVersions(fixed, version) > 0);
}

/**
 * Orders releases as semver, PEP 440, RubyGems and Composer agree to: numbers by value, a pre-release before its
 * release, a post-release after it. It only picks which fix to name; the database decides what is affected.
 */
export function compareVersions(a: string, b: string): number {
  const [left, right] = [partsOf(a), partsOf(b)];
  for (let index = 0; index < Math.max(left.length, right.length); index++) {
    const [x = 0, y = 0] = [left[index], right[index]];
    if (x === y) continue;
    if (typeof x === "number") return typeof y === "number" ? x - y : 1;
    return typeof y === "number" || x < y ? -1 : 1;
  }
  return 0;
}

function partsOf(version: string): (number | string)[] {
  const [, release = "", rest = ""] = /^v?([\d.]*)([^+]*)/.exec(version.toLowerCase()) ?? [];
  const numbers = (release.match(/\d+/g) ?? []).map(Number);
  while (numbers.length < 5) numbers.push(0);
  const tail = (rest.match(/\d+|[a-z]+/g) ?? []).map((part) => (/^\d/.test(part) ? Number(part) : part));
  if (tail.length === 0) return numbers;
  return [...numbers, /^(?:post|patch|pl?)$/.test(String(tail[0])) ? 1 : -1, ...tail];
}
